"""Which bands of an image are shown, and between which values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_COLOURS = ("red", "green", "blue")
_SENTINEL_2_BANDS = 13
_SENTINEL_2_COLOURS = (3, 2, 1)


@dataclass(frozen=True)
class BandDisplay:
    names: tuple[str, ...] = _COLOURS
    shown: tuple[int, ...] = (0, 1, 2)
    """One band is shown as grey, and three as red, green and blue."""
    low: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Each band's value that is shown as black."""
    high: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Each band's value that is shown at full brightness."""
    radar: bool = False
    """The bands are a radar's magnitude and phase."""


def numbered_bands(count: int) -> tuple[str, ...]:
    return tuple(f"band {number + 1}" for number in range(count))


def first_bands(count: int) -> tuple[int, ...]:
    """Return the bands to show when nothing is known about them."""
    return (0, 1, 2) if count >= 3 else (0,)


def from_normalisation(mean: Sequence[float], std: Sequence[float], sensor: bool) -> BandDisplay:
    """Choose the display for a model whose images are known only by its normalisation."""
    bands = len(mean)
    shown = _SENTINEL_2_COLOURS if bands == _SENTINEL_2_BANDS else first_bands(bands)
    if not sensor:
        names = _COLOURS if bands == 3 else numbered_bands(bands)
        return BandDisplay(names=names, shown=shown, low=(0.0,) * bands, high=(1.0,) * bands)
    low = np.array(mean) - 2 * np.array(std)
    high = np.array(mean) + 2 * np.array(std)
    return BandDisplay(names=numbered_bands(bands), shown=shown, low=tuple(low.tolist()), high=tuple(high.tolist()))
