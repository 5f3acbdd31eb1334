"""Cutting a piece from one image and pasting it on another. Images are H×W×C, with any number of bands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xaicore.data import pixels
from xaicore.sizes import Size


@dataclass(frozen=True)
class Rectangle:
    top: int
    left: int
    size: Size

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.size.height), slice(self.left, self.left + self.size.width)

    def within(self, image: Size) -> "Rectangle":
        """Move the rectangle the least that brings it wholly into an image of that size."""
        top = min(max(0, self.top), image.height - self.size.height)
        left = min(max(0, self.left), image.width - self.size.width)
        return Rectangle(top, left, self.size)

    def touches(self, other: "Rectangle") -> bool:
        apart = (a.stop < b.start or b.stop < a.start for a, b in zip(self.window, other.window, strict=True))
        return not any(apart)


@dataclass(frozen=True, eq=False)
class Region:
    """The place where a piece goes."""

    rectangle: Rectangle
    outline: np.ndarray
    """A bool for each pixel of the rectangle, which says whether the piece takes it."""


def random_outline(size: Size, rng: np.random.Generator) -> np.ndarray:
    """Draw anything from a disc to a rounded box, turned and dented, so that it follows no method's grid."""
    rows, columns = (np.indices(size) + 0.5) / np.reshape(size, (2, 1, 1)) * 2 - 1
    angle = np.arctan2(rows, columns) + rng.uniform(0, 2 * np.pi)
    power = rng.uniform(2, 6)
    radius = (np.abs(np.cos(angle)) ** power + np.abs(np.sin(angle)) ** power) ** (-1 / power)
    for waves in (2, 3, 5):
        radius *= 1 + rng.uniform(0, 0.07) * np.cos(waves * angle + rng.uniform(0, 2 * np.pi))
    return np.hypot(rows, columns) <= radius


def cut(image: np.ndarray, rectangle: Rectangle, size: Size) -> np.ndarray:
    """Return that rectangle of the image, scaled to ``size``."""
    return pixels.resize(image[rectangle.window], size)


def overlay(host: np.ndarray, source: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a copy of the host that has the source's pixels where the H×W or H×W×C mask is true.

    The source may also be one value for each band, which then covers those pixels.
    """
    if host.dtype != source.dtype:  # a folder may mix 8-bit pictures with deeper ones
        host = pixels.as_float(host)
        source = pixels.as_float(source)
    return np.where(np.atleast_3d(mask), source, host)


def paste(host: np.ndarray, piece: np.ndarray, region: Region) -> np.ndarray:
    """Return a copy of the host with a piece, which is as large as the region's rectangle, inside the outline."""
    placed = np.zeros(host.shape, piece.dtype)
    placed[region.rectangle.window] = piece
    mask = np.zeros(host.shape[:2], bool)
    mask[region.rectangle.window] = region.outline
    return overlay(host, placed, mask)


def box_mask(box: Sequence[float], size: Size) -> np.ndarray:
    """Draw an H×W mask from a box's left, top, right and bottom, which are shares of the width and the height."""
    left, top, right, bottom = np.clip(box, 0, 1).tolist()
    rows = slice(round(top * size.height), round(bottom * size.height))
    columns = slice(round(left * size.width), round(right * size.width))
    mask = np.zeros(size, bool)
    mask[rows, columns] = True
    return mask
