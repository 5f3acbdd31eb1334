"""Framing: where in the image the detail lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from xaicore.audit import foreground
from xaicore.audit.interventions.property import Property
from xaicore.audit.interventions.zoom import detail, moved
from xaicore.audit.pictures import Searched
from xaicore.sizes import size_of


def _centre(image: np.ndarray) -> np.ndarray:
    """Return the centre of the detail, as shares of the height and the width."""
    return np.array(ndimage.center_of_mass(detail(image))) / size_of(image)


@dataclass(frozen=True, eq=False, kw_only=True)
class Framing(Property):
    kind = "framing"
    strengths = (-0.6, 0.6)
    """The shift, as a share of the image."""

    direction: np.ndarray
    """A vector of length 1, down and across, from the others' centre of detail to the class's."""
    is_plain: bool
    """The images show one object on a plain surround."""

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        own = np.mean([_centre(picture.pixels) for picture in searched.own], axis=0)
        others = np.mean([_centre(picture.pixels) for picture in searched.others], axis=0)
        return cls(
            is_sensor_data=searched.is_sensor_data,
            direction=(own - others) / (np.linalg.norm(own - others) or 1),
            is_plain=foreground.show_one_object([*searched.own, *searched.others]),
        )

    @property
    def comparative(self) -> str:
        down, across = self.direction
        if abs(down) > abs(across):
            return "framed with the subject lower" if down > 0 else "framed with the subject higher"
        return "framed with the subject further right" if across > 0 else "framed with the subject further left"

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """The direction points to the class."""
        return (1,)

    def measure(self, image: np.ndarray) -> float:
        return float(_centre(image) @ self.direction)

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        return moved(image, shift=strength * self.direction, is_plain=self.is_plain)

    def matched(self, image: np.ndarray, value: float, turn: int) -> np.ndarray:
        """Shift by the difference. A search would fail, since what leaves the image takes its detail along."""
        return self.edit(image, float(np.clip(value - self.measure(image), *self.strengths)), turn)
