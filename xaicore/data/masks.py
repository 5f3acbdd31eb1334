"""Regions of interest that the user supplies: mask images and boxes."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from xaicore.data.folders import files_below, is_image
from xaicore.data.labels import read_labels
from xaicore.data.source import Item, Source, stamp
from xaicore.errors import UserError
from xaicore.identity.names import composed


def read_mask(path: Path, shape: tuple[int, int]) -> np.ndarray:
    """Read a mask as H×W bool, and check that it has its image's height and width."""
    values = read_labels(path)
    if values.shape != shape:
        raise UserError(
            f"The mask {path} is {values.shape[1]}×{values.shape[0]} pixels, and its image is "
            f"{shape[1]}×{shape[0]}. Save it at the image's size."
        )
    return values


def draw_box(box: tuple[float, ...], name: str, shape: tuple[int, int]) -> np.ndarray:
    """Turn (xmin, ymin, xmax, ymax) in pixels into an H×W bool mask."""
    left, top, right, bottom = (max(0, round(value)) for value in box)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    given_as_shares = max(box) <= 1
    if given_as_shares or not mask.any():
        raise UserError(f"The box of {name} is empty. Give xmin, ymin, xmax and ymax in the image's pixels.")
    return mask


def with_mask(item: Item, path: Path) -> Item:
    return replace(item, region=partial(read_mask, path), region_stamp=stamp(path), region_cells=(("mask", str(path)),))


def attach_masks(source: Source, folder: Path) -> Source:
    """Match each image to the mask whose path ends most like its own, whatever the extension."""
    if not folder.is_dir():
        raise UserError(f"The masks folder {folder} does not exist.")
    index = _MaskIndex(folder)
    items = []
    owners: dict[Path, str] = {}
    for item in source.items:
        matches = index.matches(item.name)
        if not matches:
            items.append(item)
            continue
        if len(matches) > 1:
            raise UserError(f"Both {matches[0]} and {matches[1]} could be the mask of {item.name}. Remove one.")
        mask = matches[0]
        owner = owners.setdefault(mask, item.name)
        if owner != item.name:
            raise UserError(
                f"{mask} could be the mask of {owner} or of {item.name}. Give the masks the same folders as the images."
            )
        items.append(with_mask(item, mask))
    if not owners:
        raise UserError(f"No mask in {folder} is named like an image. Use the images' folders and names.")
    return replace(source, items=items, region="masks")


class _MaskIndex:
    """Finds masks by path. One path must end with the whole of the other: dog/1.png is no mask for cat/1.png."""

    def __init__(self, folder: Path) -> None:
        self._by_whole_path: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for path in filter(is_image, files_below(folder)):
            parts = _parts(path.relative_to(folder).as_posix())
            self._by_whole_path[parts].append(path)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(path)

    def matches(self, image_name: str) -> list[Path]:
        """Return the masks whose path ends with the image's, or else those whose path is its longest ending."""
        parts = _parts(image_name)
        if parts in self._by_ending:
            return self._by_ending[parts]
        for start in range(1, len(parts)):
            if parts[start:] in self._by_whole_path:
                return self._by_whole_path[parts[start:]]
        return []


def _parts(name: str) -> tuple[str, ...]:
    """Split a path into folders and a name, in lower case, and without the extension or a closing ``_mask``."""
    path = PurePosixPath(composed(name).casefold())
    return (*path.parent.parts, path.stem.removesuffix("_mask"))
