"""Brightness: the mean of all pixels."""

import numpy as np

from xaicore.audit.interventions.property import Property


class Brightness(Property):
    kind = "brightness"
    words = ("darker", "brighter")
    strengths = (-3.0, 2.0)
    """In stops, as a camera's exposure is."""

    def measure(self, image: np.ndarray) -> float:
        return float(image.mean())

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        black = min(0.0, float(image.min()))
        return black + (image - black) * 2**strength
