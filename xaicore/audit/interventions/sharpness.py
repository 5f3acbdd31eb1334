"""Sharpness: how strong the finest detail is beside coarser detail.

A smooth scene has little of either, so it does not count as blurred.
"""

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched, blurred, grey

_FINE, _COARSE = 1.0, 3.0
"""The standard deviations, in pixels, of the blurs that part the detail."""
_UNSHARP_RADIUS = 1.5


def _detail(image: np.ndarray) -> tuple[float, float]:
    """Return the standard deviations of the fine detail and of the coarser detail."""
    values = grey(image)
    smooth = blurred(values, _FINE)
    return float((values - smooth).std()), float((smooth - blurred(smooth, _COARSE)).std())


class Sharpness(Property):
    kind = "sharpness"
    depends_on_content = True
    words = ("blurrier", "sharper")
    strengths = (-5.0, 5.0)
    """Below 0 it is the standard deviation of a blur, and above 0 the amount of an unsharp mask."""

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """Calm water measures high, since all that it shows is the sensor's noise. A sharp class has more detail."""
        own = np.median([_detail(picture.pixels)[0] for picture in searched.own])
        others = np.median([_detail(picture.pixels)[0] for picture in searched.others])
        return (1, -1) if own > others else (-1,)

    def measure(self, image: np.ndarray) -> float:
        fine, coarse = _detail(image)
        return float(np.log((fine + 1e-4) / (coarse + 1e-4)))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        if strength < 0:
            return blurred(image, -strength)
        return image + strength * (image - blurred(image, _UNSHARP_RADIUS))
