"""Saturation: how far each pixel's bands lie apart."""

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched, grey


class Saturation(Property):
    kind = "saturation"
    words = ("greyer", "more vivid in colour")
    strengths = (-1.0, 3.0)

    @classmethod
    def applies(cls, searched: Searched) -> bool:
        return searched.bands > 1

    def measure(self, image: np.ndarray) -> float:
        return round(float(np.abs(image - grey(image)[..., None]).mean()), 5)  # grey images differ only by rounding

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        return image + strength * (image - grey(image)[..., None])
