"""Zoom: how large things appear."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from skimage import transform

from xaicore.audit import foreground
from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched, blurred, grey, side_of
from xaicore.sizes import size_of


def moved(image: np.ndarray, *, factor: float = 1, shift: np.ndarray | None = None, is_plain: bool) -> np.ndarray:
    """Enlarge an image about its middle, and shift it down and across by shares of its sides.

    What comes into view continues a plain surround, and mirrors any other.
    """
    size = np.array(size_of(image))
    middle = (size - 1) / 2
    top, left = middle - middle / factor - (0 if shift is None else shift * size)
    source = transform.AffineTransform(scale=1 / factor, translation=(left, top))
    if is_plain:
        surround = foreground.surround_colour(image)
        return transform.warp(image - surround, source, order=3, clip=False) + surround
    return transform.warp(image, source, order=3, mode="symmetric", clip=False)


def detail(image: np.ndarray) -> np.ndarray:
    """Return the H×W energy of the edges, as shares that add up to 1."""
    down, across = np.gradient(blurred(grey(image), side_of(image) / 64))
    energy = down**2 + across**2 + 1e-12
    return energy / energy.sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class Zoom(Property):
    kind = "zoom"
    words = ("more zoomed out", "more zoomed in")
    strengths = (-1.0, 1.3)
    """The base 2 logarithm of the enlargement."""

    is_plain: bool
    """The images show one object on a plain surround."""

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        is_plain = foreground.show_one_object([*searched.own, *searched.others])
        return cls(is_sensor_data=searched.is_sensor_data, is_plain=is_plain)

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """What lies beyond the edges of a scene is not known, so a scene can only be enlarged."""
        return (1, -1) if self.is_plain else (1,)

    def measure(self, image: np.ndarray) -> float:
        """Return the logarithm of a length: the radius of a lone object, or else the size of a scene's features."""
        if self.is_plain:
            weights = detail(image)
            places = np.indices(weights.shape).reshape(2, -1)
            return float(np.log(np.trace(np.cov(places, aweights=weights.ravel(), ddof=0)) + 1) / 2)
        values = blurred(grey(image), side_of(image) / 64)
        features = values - blurred(values, side_of(image) / 6)
        return float(np.log((features.std() + 1e-5) / (np.hypot(*np.gradient(values)).mean() + 1e-5)))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        return moved(image, factor=2**strength, is_plain=self.is_plain)
