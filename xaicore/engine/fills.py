"""What may stand in for hidden pixels, in place of blank."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from xaicore.data.preprocessing import Preprocessing
from xaicore.data.smoothing import smoothed
from xaicore.engine.masks import Fill, Shared

NAMES = ("blank", "black", "white", "blur", "neighbours")
_SWEEPS = 6
"""The Jacobi iterations at each scale."""
_VALUES_AT_ONCE = 2 << 20
"""Bands are filled in groups of about so many values, which bounds the memory."""


def named(name: str, framed: np.ndarray, preprocessor: Preprocessing) -> Fill:
    """Return one of ``NAMES``, for an H×W×C image. Blank is the mean of the images that the model was trained on."""
    if name == "blur":
        return Shared(np.stack([smoothed(band) for band in preprocessor.normalise(framed)]).astype(np.float32))
    if name in ("black", "white"):
        ends = preprocessor.display.low if name == "black" else preprocessor.display.high
        return Shared(preprocessor.normalise(np.broadcast_to(np.array(ends, np.float32), framed.shape)))
    return from_neighbours if name == "neighbours" else None


def from_neighbours(x: Tensor, keep: Tensor) -> Tensor:
    """Return N copies of a C×H×W image, in which each pixel that N×1×H×W masks hide is the mean of its neighbours.

    This is the fill of ROAD (Rong et al. 2022), which solves that system exactly, one mask at a time. Here it is
    relaxed from coarse to fine, a batch at once.
    """
    filled = x.new_empty(len(keep), *x.shape)
    bands_at_once = max(1, _VALUES_AT_ONCE // keep.numel())
    for first in range(0, len(x), bands_at_once):
        bands = slice(first, first + bands_at_once)
        filled[:, bands] = _relaxed(x[bands] * keep, keep)
    return filled


def _relaxed(weighted: Tensor, weights: Tensor) -> Tensor:
    """Fill the pixels whose weight is 0. ``weighted`` is the N×C×H×W values times their N×1×H×W ``weights``."""
    known = weighted / weights.clamp(min=1e-12)
    height, width = weighted.shape[2:]
    if height == width == 1:
        return known
    coarse = _relaxed(_halved(weighted), _halved(weights))
    values = functional.interpolate(coarse, scale_factor=2, mode="bilinear")[..., :height, :width]
    is_known = weights > 0
    for _ in range(_SWEEPS):
        values = _mean_of_neighbours(torch.where(is_known, known, values))
    return torch.where(is_known, known, values)


def _halved(values: Tensor) -> Tensor:
    height, width = values.shape[2:]
    with_even_sides = functional.pad(values, (0, width % 2, 0, height % 2))
    return functional.avg_pool2d(with_even_sides, 2)


def _mean_of_neighbours(values: Tensor) -> Tensor:
    padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
    above = padded[..., :-2, 1:-1]
    below = padded[..., 2:, 1:-1]
    left = padded[..., 1:-1, :-2]
    right = padded[..., 1:-1, 2:]
    return (above + below + left + right) / 4
