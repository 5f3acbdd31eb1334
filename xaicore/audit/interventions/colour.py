"""A colour cast: some bands are stronger than others, all over the image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched

_HUES = {
    "redder": (2, -1, -1),
    "yellower": (1, 1, -2),
    "greener": (-1, 2, -1),
    "more turquoise": (-2, 1, 1),
    "bluer": (-1, -1, 2),
    "more purple": (1, -2, 1),
}


def _usual_colour(image: np.ndarray) -> np.ndarray:
    """A median, since a small object of a strong colour is no cast."""
    return np.median(image, axis=(0, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Colour(Property):
    kind = "colour"
    strengths = (-1.0, 1.0)

    direction: np.ndarray
    """A vector of length 1 over the bands: how the class's usual colour differs from the others', brightness aside."""
    hue: str

    @classmethod
    def applies(cls, searched: Searched) -> bool:
        return searched.bands > 1

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        own = np.mean([_usual_colour(picture.pixels) for picture in searched.own], axis=0)
        others = np.mean([_usual_colour(picture.pixels) for picture in searched.others], axis=0)
        direction = (own - others) - (own - others).mean()
        length = np.linalg.norm(direction)
        direction = direction / length if length > 1e-4 else 0 * direction  # grey images differ only by rounding
        if searched.bands == 3 and not searched.is_sensor_data:
            hue = max(_HUES, key=lambda name: direction @ _HUES[name])
        else:
            hue = f"stronger in {searched.band_names[direction.argmax()]}"
        return cls(is_sensor_data=searched.is_sensor_data, direction=direction, hue=hue)

    @property
    def comparative(self) -> str:
        return self.hue

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """The direction points to the class."""
        return (1,)

    def measure(self, image: np.ndarray) -> float:
        return float(np.median(image @ self.direction))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        return image + strength * self.direction
