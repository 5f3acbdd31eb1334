"""Whether two images are copies: one is laid over the other, and their fine detail must then agree everywhere.

Distinct images of one kind, such as two radar chips of a tank, share their coarse shapes but not their grain.
"""

from typing import NamedTuple

import numpy as np

from xaicore.checks.copies import sketch
from xaicore.checks.copies.sketch import SIDE

_COARSE_STEPS, _FINE_STEPS = 6, 2
_ROUGHLY_ALIKE = 0.75
"""Pairs whose coarse shapes correlate less than this are dropped before the costly part."""
_LEAST_OVERLAP = 0.5
_FAINT, _VERY_FAINT = 0.5, 0.05
"""Shares of an image's mean energy of detail. Places that have less count little in the worst and the mean mismatch."""
_ALLOWED = 0.08
"""The mismatch of copies, beyond what noise explains. Neighbouring slices of one scan have 0.2 or more."""
_ALLOWED_WITH_NOISE = 0.6
"""In a nearly flat image noise explains any mismatch, so the mean must also stay below this."""
_ALIKE = 0.15


class Likeness(NamedTuple):
    """Each field has a bool for each pair."""

    are_copies: np.ndarray
    are_alike: np.ndarray
    """They are copies, or differ only in places, as two frames of a fixed camera do."""


def _interpolation(scales: np.ndarray, shifts: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return N matrices that scale an axis about its middle and shift it, and the N×side places that stay inside."""
    middle = (side - 1) / 2
    grid = np.arange(side, dtype=np.float32)
    sources = (middle + scales[:, None] * (grid - middle) + shifts[:, None] * side).astype(np.float32)
    weights = np.maximum(0, 1 - np.abs(sources[:, :, None] - grid))
    margin = side / 32  # near an edge, the detail depends on what was cut off
    is_inside = np.maximum(np.abs(sources - middle), np.abs(grid - middle)) <= middle - margin
    return weights, is_inside


def _warped(images: np.ndarray, warps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the warped images, and where they have pixels. A warp is the scale and shift down, and then across."""
    side = images.shape[-1]
    down, rows = _interpolation(warps[:, 0], warps[:, 1], side)
    across, columns = _interpolation(warps[:, 2], warps[:, 3], side)
    return down @ images @ across.swapaxes(1, 2), rows[:, :, None] & columns[:, None, :]


def _unit(images: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    rows = (images * overlap).reshape(len(images), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _refined(fixed: np.ndarray, moving: np.ndarray, warps: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Improve the warps of ``moving`` by Lucas and Kanade's method. Also return the correlations that they give."""
    count, side, _ = fixed.shape
    offsets = np.arange(side, dtype=np.float32) - (side - 1) / 2
    down, across = np.gradient(fixed, axis=(1, 2))
    slopes = np.stack([down * offsets[:, None], down * side, across * offsets, across * side], axis=1)
    slopes = slopes.reshape(count, 4, -1)
    for _ in range(steps):
        warped, overlap = _warped(moving, warps)
        norms = np.linalg.norm((fixed * overlap).reshape(count, -1), axis=1) + 1e-6
        seen = slopes * overlap.reshape(count, 1, -1) / norms[:, None, None]
        errors = _unit(fixed, overlap) - _unit(warped, overlap)
        curvature = seen @ seen.swapaxes(1, 2) + np.eye(4, dtype=np.float32)
        warps = warps + np.linalg.solve(curvature, seen @ errors[..., None])[..., 0]
    warped, overlap = _warped(moving, warps)
    return warps, (_unit(fixed, overlap) * _unit(warped, overlap)).sum(axis=1)


def _coarse(images: np.ndarray) -> np.ndarray:
    shapes = sketch.detail(images, 1.5, 5)
    return shapes[:, ::2, ::2] + shapes[:, 1::2, ::2] + shapes[:, ::2, 1::2] + shapes[:, 1::2, 1::2]


def _compared(first: np.ndarray, second: np.ndarray, warps: np.ndarray, noises: np.ndarray) -> Likeness:
    """Measure the mismatch of the fine detail around each pixel. It is 0 for the same detail, and 1 for unrelated."""
    warped, overlap = _warped(second, warps)
    is_covered = _warped(np.ones_like(second), warps)[0] > 0.99
    warped = np.where(is_covered, warped, first)  # or the edge of the overlap would count as detail
    details = [sketch.detail(images, 0.8, 2) for images in (first, warped)]
    one, other = (SIDE * _unit(each, overlap).reshape(each.shape) for each in details)
    energy = sketch.blurred((one**2 + other**2) / 2, 3)
    difference = sketch.blurred((one - other) ** 2 / 2, 3)
    weights = 1 / (energy + _VERY_FAINT)
    weights /= (energy * weights).sum(axis=(1, 2), keepdims=True) + 1e-6
    mean = (difference * weights).sum(axis=(1, 2))

    strengths = np.sqrt(np.mean((details[0] * overlap) ** 2, axis=(1, 2)))
    unexplained = np.maximum(0, difference - ((noises / (strengths + 1e-6)) ** 2)[:, None, None])
    worst = (unexplained / (energy + _FAINT)).max(axis=(1, 2))
    usual = (unexplained * weights).sum(axis=(1, 2))
    overlaps = overlap.mean(axis=(1, 2)) >= _LEAST_OVERLAP
    are_copies = overlaps & (np.maximum(worst, usual) <= _ALLOWED) & (mean <= _ALLOWED_WITH_NOISE)
    return Likeness(are_copies, are_alike=are_copies | (overlaps & (mean <= _ALIKE)))


def likeness(first: np.ndarray, second: np.ndarray, shifts: np.ndarray, noises: np.ndarray) -> Likeness:
    """Judge N pairs of sketches that are oriented alike.

    ``shifts`` is a first guess of how far down and across the second lies, in pixels. ``noises`` are as in a sketch.
    """
    first, second = first.astype(np.float32), second.astype(np.float32)
    warps = np.ones((len(first), 4))
    warps[:, 1::2] = shifts / SIDE
    warps, correlations = _refined(_coarse(first), _coarse(second), warps, _COARSE_STEPS)
    found = Likeness(np.zeros(len(first), bool), np.zeros(len(first), bool))
    kept = correlations > _ROUGHLY_ALIKE
    if kept.any():
        first, second = first[kept], second[kept]
        fine = [sketch.detail(images, 0.8, 2.5) for images in (first, second)]
        warps, _ = _refined(fine[0], fine[1], warps[kept], _FINE_STEPS)
        found.are_copies[kept], found.are_alike[kept] = _compared(first, second, warps, noises[kept])
    return found
