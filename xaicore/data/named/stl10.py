"""STL-10 (Coates, Lee and Ng 2011): the official binary files, or pictures named by training index."""

from functools import partial
from pathlib import Path

import numpy as np

from xaicore.data.folders import files_below
from xaicore.data.named.common import by_parent_folder, images_below
from xaicore.data.raster import Raster
from xaicore.data.source import Item, Source, stamp
from xaicore.errors import UserError

_CLASSES = ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck")
_SIDE = 96
_BYTES_PER_IMAGE = 3 * _SIDE * _SIDE
_NAME_PREFIXES = {"train": "", "test": "test/"}


def source(name: str, folder: Path) -> Source:
    files = {path.name.lower(): path for path in files_below(folder)}
    items = []
    for split in ("train", "test"):
        images = files.get(f"{split}_x.bin")
        if images is None:
            continue
        labels_file = files.get(f"{split}_y.bin")
        labels = labels_file.read_bytes() if labels_file else b""  # one byte an image, counting from 1
        labels_are_known = all(1 <= number <= len(_CLASSES) for number in labels)
        if images.stat().st_size != len(labels) * _BYTES_PER_IMAGE or not labels_are_known:
            raise UserError(f"{images} does not match its labels. Remove {folder} and fetch it again.")
        items += _items(images, labels, split)
    return Source(name, items or by_parent_folder(images_below(folder)))


def _items(images: Path, labels: bytes, split: str) -> list[Item]:
    file_stamp = stamp(images)
    items = []
    for index, number in enumerate(labels):
        label = _CLASSES[number - 1]
        item = Item(
            name=f"{_NAME_PREFIXES[split]}{label}/{index:05}",
            label=label,
            load=partial(_read, images, index),
            stamp=f"{file_stamp} {index}",
            split=split,
        )
        items.append(item)
    return items


def _read(path: Path, index: int) -> Raster:
    values = np.fromfile(path, np.uint8, _BYTES_PER_IMAGE, offset=index * _BYTES_PER_IMAGE)
    # An image is stored band by band, and each band column by column.
    return Raster(values.reshape(3, _SIDE, _SIDE).transpose(2, 1, 0), white=255)
