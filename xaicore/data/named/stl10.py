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
_BYTES = 3 * 96 * 96


def _read(path: Path, index: int) -> Raster:
    # Stored band by band and column by column.
    values = np.fromfile(path, np.uint8, _BYTES, offset=index * _BYTES).reshape(3, 96, 96)
    return Raster(values.transpose(2, 1, 0), 255)


def source(name: str, folder: Path) -> Source:
    files = {path.name.lower(): path for path in files_below(folder)}
    items = []
    for split, prefix in (("train", ""), ("test", "test/")):
        if (images := files.get(f"{split}_x.bin")) is None:
            continue
        labels = files[f"{split}_y.bin"].read_bytes() if f"{split}_y.bin" in files else b""
        if images.stat().st_size != len(labels) * _BYTES or not set(labels) <= set(range(1, 11)):
            raise UserError(f"{images} does not match its labels. Remove {folder} and fetch it again.")
        mark = stamp(images)
        for index, number in enumerate(labels):
            label = _CLASSES[number - 1]
            load = partial(_read, images, index)
            items.append(Item(f"{prefix}{label}/{index:05}", label, load, f"{mark} {index}", split))
    return Source(name, items or by_parent_folder(images_below(folder)))
