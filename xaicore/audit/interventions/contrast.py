"""Contrast: the standard deviation of the grey values."""

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import grey


class Contrast(Property):
    kind = "contrast"
    words = ("lower in contrast", "higher in contrast")
    strengths = (-4.0, 2.5)
    """The base 2 logarithm of the factor."""

    def measure(self, image: np.ndarray) -> float:
        return float(np.log(grey(image).std() + 1e-4))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        middle = image.mean()
        return middle + (image - middle) * 2**strength
