"""Noise: how much pixels differ from their neighbours where the image has no edges."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched, blurred, grey
from xaicore.identity.seeds import generator

_STRONGEST = 0.3


def _residual(image: np.ndarray) -> np.ndarray:
    """Return Immerkær's filter of the image, which cancels most structure and keeps the deviation of white noise."""
    return np.diff(np.diff(image, 2, axis=0), 2, axis=1) / 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Noise(Property):
    kind = "noise"
    words = ("less noisy", "noisier")
    strengths = (-_STRONGEST, _STRONGEST)
    """Above 0 it is the standard deviation of added noise. Below 0 the image is smoothed."""

    shared: float
    """The share of the noise's variance that all bands have in common."""

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        residuals = [_residual(picture.pixels) for picture in searched.own]
        kept_by_mean = np.median([grey(residual).var() / (residual.var() or 1) for residual in residuals])
        by_chance = 1 / searched.bands
        shared = (kept_by_mean - by_chance) / (1 - by_chance) if searched.bands > 1 else 1
        return cls(is_sensor_data=searched.is_sensor_data, shared=float(np.clip(shared, 0, 1)))

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """Noise cannot be taken out of other images."""
        return (1,)

    def measure(self, image: np.ndarray) -> float:
        return float(np.median(np.abs(_residual(image))))

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        if strength < 0:
            return blurred(image, -strength / _STRONGEST)
        rng = generator("noise", turn)
        common = rng.standard_normal((*image.shape[:2], 1), np.float32)
        apart = rng.standard_normal(image.shape, np.float32)
        return image + strength * (self.shared**0.5 * common + (1 - self.shared) ** 0.5 * apart)
