"""Images as the audit handles them, and masks on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from xaicore.data.pasting import overlay
from xaicore.engine.fills import from_neighbours
from xaicore.sizes import Size, size_of

REGION_AREA = 0.1
"""The share of an image that the hottest region of its map takes."""


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    label: int
    pixels: np.ndarray
    """H×W×C float32, in which 0 is shown as black and 1 at full brightness. Sensor values may lie outside that."""
    region: np.ndarray | None = None
    """H×W bool: the object, where the dataset marks it."""
    heat: np.ndarray | None = None
    """The smoothed map of its own class, where one was made."""

    @property
    def is_marked(self) -> bool:
        return self.region is not None and bool(self.region.any())


class Piece(NamedTuple):
    """A part of an image."""

    donor: Picture
    mask: np.ndarray
    """H×W×C, or H×W×1 for all bands."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Searched:
    """The images in which cues are sought, and what is known about them."""

    own: Sequence[Picture]
    others: Sequence[Picture]
    band_names: Sequence[str]
    is_sensor_data: bool
    magnification: tuple[float, float] = (1.0, 1.0)
    """The pixels that one pixel of the class's files has become, down and across."""
    is_centred: bool = False
    """The dataset says that its objects lie in the middle."""

    @property
    def size(self) -> Size:
        return size_of(self.own[0].pixels)

    @property
    def bands(self) -> int:
        return len(self.band_names)

    @cached_property
    def band_spreads(self) -> np.ndarray:
        some_pixels = np.concatenate([picture.pixels[::3, ::3] for picture in (*self.own, *self.others)])
        return np.maximum(some_pixels.std(axis=(0, 1)), 1e-9)


def grey(image: np.ndarray) -> np.ndarray:
    """Return the H×W mean of the bands."""
    bands = image.shape[2]
    return image @ np.full(bands, 1 / bands, np.float32)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(image, sigma, axes=(0, 1))


def side_of(image: np.ndarray) -> int:
    """Return the side of a square as large as the image, by which margins and blurs are measured."""
    return round(size_of(image).area ** 0.5)


def distance_from_middle(size: Size) -> np.ndarray:
    """Return H×W distances, which are 0.5 at the middle of each edge."""
    rows, columns = (np.indices(size, np.float32) + 0.5) / np.reshape(size, (2, 1, 1)).astype(np.float32) - 0.5
    return np.hypot(rows, columns)


def plane(mask: np.ndarray) -> np.ndarray:
    """Return where any band of an H×W×C mask is true."""
    return np.asarray(mask.any(axis=2))


def lone_band(mask: np.ndarray) -> list[int]:
    """Return the band of an H×W×C mask if it lies in only one of several, and otherwise none."""
    bands = np.flatnonzero(mask.any(axis=(0, 1))).tolist()
    return bands if len(bands) == 1 < mask.shape[2] else []


def widened(mask: np.ndarray, by: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * by + 1, axes=(0, 1))


def bounding_box(mask: np.ndarray) -> np.ndarray:
    """Return the smallest rectangle around an H×W mask, as a mask."""
    box = np.zeros_like(mask)
    for window in ndimage.find_objects(mask.astype(np.int8)):
        box[window] = True
    return box


def covered(image: np.ndarray, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
    """Return the image with a mask filled by blank, and filled from the neighbouring pixels."""
    x = torch.tensor(np.moveaxis(image - blank, 2, 0), dtype=torch.float32)
    keep = torch.tensor(np.moveaxis(~mask, 2, 0), dtype=torch.float32)
    nearby = from_neighbours(x, keep[None])[0].permute(1, 2, 0).numpy() + blank
    return [overlay(image, blank, mask), overlay(image, nearby, mask)]


def hottest(heat: np.ndarray, area: float, outside: np.ndarray | None = None) -> np.ndarray:
    """Return the H×W×1 rectangle of that share of a map which is hottest, less what lies in the mask ``outside``."""
    free = np.ones(heat.shape, bool) if outside is None else ~widened(plane(outside), 1)
    if not free.any():  # a cue that lies over everything has no outside
        free = ~free
    height, width = (min(side, max(2, round(side * area**0.5))) for side in heat.shape)
    sums = np.pad(np.where(free, heat, min(0, heat.min())).cumsum(axis=0).cumsum(axis=1), (1, 0))
    inside = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    top, left = np.unravel_index(inside.argmax(), inside.shape)
    mask = np.zeros_like(free)
    mask[top : top + height, left : left + width] = True
    if (mask & free).any():
        mask &= free
    return mask[..., None]


def hottest_piece(picture: Picture, area: float, outside: np.ndarray | None = None) -> Piece:
    assert picture.heat is not None
    return Piece(picture, hottest(picture.heat, area, outside))


def place_of(mask: np.ndarray) -> str:
    """Say where a mask lies, in words that follow a noun."""
    flat = plane(mask)
    height, width = flat.shape
    rows = np.flatnonzero(flat.any(axis=1)) / height
    columns = np.flatnonzero(flat.any(axis=0)) / width
    if min(np.ptp(rows), np.ptp(columns)) > 0.8:
        middle = flat[height // 4 : -(height // 4), width // 4 : -(width // 4)]
        return "all over" if middle.any() else "around the edge"
    down = ("top", "", "bottom")[int(3 * (rows[0] + rows[-1]) / 2)]
    across = ("left", "", "right")[int(3 * (columns[0] + columns[-1]) / 2)]
    words = f"{down} {across}".strip()
    return f"at the {words}" if words else "in the middle"
