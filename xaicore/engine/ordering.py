"""Ranking an image's pixels by a map."""

import numpy as np

from xaicore.data.smoothing import smoothed

_ROUNDING = 1e-12
"""Values that differ by no more than this share of the largest count as equal."""
_SMOOTHED_LEVELS = 1e9
"""A smoothed map is rounded to so many levels, so that the transform's rounding errors break no ties."""


def is_flat(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())


def places(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each pixel's rank from 0, highest value first. Ties are shuffled, since coarse maps are mostly ties."""
    count = values.size
    shuffle = rng.permutation(count)
    # This is a stable argsort of the shuffled values, done as a plain sort of integers that hold both the value's level
    # and its position. scipy's rankdata gives the same ranks, but takes about twice as long at 224 pixels.
    _, levels = np.unique(-values.ravel()[shuffle], return_inverse=True)
    sorted_positions = np.sort(levels * count + np.arange(count)) % count
    return _ranks_from(shuffle[sorted_positions], values.shape)


def smoothed_places(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each pixel's rank in the smoothed map. Smooth noise breaks ties, so that a flat area is not speckled."""
    smooth = smoothed(values)
    largest = np.abs(smooth).max() or 1
    levels = np.rint(smooth / largest * _SMOOTHED_LEVELS)
    tie_breaker = smoothed(rng.standard_normal(values.shape))
    order = np.lexsort((tie_breaker.ravel(), -levels.ravel()))
    return _ranks_from(order, values.shape)


def _ranks_from(order: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Turn the flat indices of the pixels, listed from first to last, into each pixel's rank."""
    ranks = np.empty(order.size, np.int32)
    ranks[order] = np.arange(order.size)
    return ranks.reshape(shape)


def equal_steps(pixels: int, steps: int) -> np.ndarray:
    """Return the count of pixels after each of so many equal steps. The last count is ``pixels``."""
    return np.rint(np.arange(1, steps + 1) * pixels / steps).astype(int)
