"""Padding: margins of one flat colour along the edges."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched
from xaicore.data import pixels
from xaicore.sizes import size_of

_FLAT = 0.02
"""A line is flat if its pixels lie this near the edge's colour, on average."""
_LEAST_STEP = 0.01
"""An image that is flat all over, as calm water is, has no margins."""
_MOST = 0.4


def _from_each_edge(image: np.ndarray) -> list[np.ndarray]:
    """Return views whose first row is the top, the bottom, the left and the right edge."""
    turned = image.swapaxes(0, 1)
    return [image, image[::-1], turned, turned[::-1]]


def _margin(view: np.ndarray) -> float:
    """Return the share of the rows, from the first on, that have one flat colour."""
    rows = view[: int(_MOST * len(view)) + 1]
    distances = np.abs(rows - np.median(rows[0], axis=0)).mean(axis=(1, 2))
    flat = int(np.argmax(distances > _FLAT))
    if flat == 0 or distances[flat : flat + 3].max() - distances[:flat].mean() < _LEAST_STEP + _FLAT:
        return 0.0
    return flat / len(view)


def _margins(image: np.ndarray) -> np.ndarray:
    return np.array([_margin(view) for view in _from_each_edge(image)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Padding(Property):
    kind = "padding"
    words = ("less padded with a plain margin", "more padded with a plain margin")

    sides: np.ndarray
    """How the padding is shared among the top, the bottom, the left and the right."""
    colour: np.ndarray

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        """Take the sides and the colour from the class or from the others, whichever have more padding."""
        margins = {picture: _margins(picture.pixels) for picture in (*searched.own, *searched.others)}
        padded = max(searched.own, searched.others, key=lambda some: np.mean([margins[each] for each in some]))
        sides = np.sum([margins[picture] for picture in padded], axis=0) + 1e-6
        widest = int(sides.argmax())
        edges = [_from_each_edge(picture.pixels)[widest][0] for picture in padded if margins[picture][widest]]
        colour = np.median(np.concatenate(edges), axis=0) if edges else np.zeros(searched.bands, np.float32)
        return cls(is_sensor_data=searched.is_sensor_data, sides=sides / sides.sum(), colour=colour)

    def measure(self, image: np.ndarray) -> float:
        return float(_margins(image).sum())

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        """Cut off the image's own margins, and fit the rest between margins that measure ``strength``."""
        content = image[_inside(image, _margins(image))]
        padded = np.empty_like(image)
        padded[:] = self.colour
        window = _inside(image, np.minimum(strength * self.sides, _MOST))
        padded[window] = pixels.resize(content, size_of(padded[window]))
        return padded

    def matched(self, image: np.ndarray, value: float, turn: int) -> np.ndarray:
        return self.edit(image, value, turn)


def _inside(image: np.ndarray, margins: np.ndarray) -> tuple[slice, slice]:
    height, width = size_of(image)
    top, bottom, left, right = np.rint(margins * (height, height, width, width)).astype(int).tolist()
    return slice(top, height - bottom), slice(left, width - right)
