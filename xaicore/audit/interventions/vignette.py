"""A vignette: corners that are darker, or lighter, than the middle."""

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import distance_from_middle, grey
from xaicore.sizes import size_of

_MIDDLE, _CORNERS = 0.3, 0.55
"""The distances from the middle within and beyond which brightness is compared."""


class Vignette(Property):
    kind = "vignette"
    words = ("darker in the corners", "lighter in the corners")
    strengths = (-1.4, 2.0)
    """The share by which the very corners are lightened."""

    def measure(self, image: np.ndarray) -> float:
        values = grey(image).clip(0, None)
        distance = distance_from_middle(size_of(image))
        return float(np.log((values[distance > _CORNERS].mean() + 0.02) / (values[distance < _MIDDLE].mean() + 0.02)))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        light = 1 + 2 * strength * distance_from_middle(size_of(image)) ** 2
        return image * light.clip(0, None)[..., None]
