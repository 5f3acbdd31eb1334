"""An image as a small grey square, in which its copies can still be recognised."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xaicore.data import pixels
from xaicore.data.raster import Raster

SIDE = 64
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""JPEG keeps this mix of red, green and blue far better than it keeps the colours."""
_JPEG_NOISE = 0.9
"""In grey levels, for an image as large as a sketch."""


class Sketch(NamedTuple):
    square: np.ndarray
    """SIDE×SIDE uint8. The values are stretched to that range, so that a nearly flat image keeps its detail."""
    noise: float
    """About how much noise saving the image as a JPEG would add to its fine detail, in those stretched units."""


def of(raster: Raster) -> Sketch:
    is_picture = raster.kind == "picture"
    values, white = (raster.values, raster.white) if raster.eight_bit is None else (raster.eight_bit, 255)
    if raster.radar:
        values = values[..., :1]  # its phase is noise
    bands = values.shape[2]
    weights = _LUMA if bands == 3 else np.full(bands, 1 / bands, np.float32)
    grey = (values @ weights).astype(np.float32, copy=False)
    small = pixels.resize(grey[..., None], (SIDE, SIDE))[..., 0]
    small = np.nan_to_num(small, nan=np.nanmean(small) if np.isfinite(small).any() else 0)
    spread = float(np.ptp(small))
    square = np.rint((small - small.min()) * (255 / (spread or 1))).astype(np.uint8)
    noise = _JPEG_NOISE * SIDE / math.sqrt(grey.size) * white / (spread or 1)  # scaling down averages it out
    return Sketch(square, noise if is_picture else 0.0)


def oriented(squares: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Flip and transpose each of N×side×side. The bits 1, 2 and 4 of its orientation ask for those three steps."""
    down, across, transposed = ((orientations & bit > 0)[:, None, None] for bit in (1, 2, 4))
    squares = np.where(down, squares[:, ::-1], squares)
    squares = np.where(across, squares[:, :, ::-1], squares)
    return np.where(transposed, squares.swapaxes(1, 2), squares)


def blurred(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Blur each of N×side×side with a Gaussian. At this size, two matrix products are the fastest way."""
    matrix = ndimage.gaussian_filter1d(np.eye(squares.shape[-1], dtype=np.float32), sigma, axis=0)
    return matrix @ squares.astype(np.float32, copy=False) @ matrix.T


def detail(squares: np.ndarray, finest: float, coarsest: float) -> np.ndarray:
    """Keep the structure between two scales, in pixels, by a difference of Gaussians."""
    return blurred(squares, finest) - blurred(squares, coarsest)
