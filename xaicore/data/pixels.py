"""Scaling and normalising the pixels of an H×W×C image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image


def as_float(pixels: np.ndarray) -> np.ndarray:
    """Bring an 8-bit picture to the range from 0 to 1. Other images hold floats already."""
    return pixels.astype(np.float32) / 255 if pixels.dtype == np.uint8 else pixels


def normalise(pixels: np.ndarray, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """Return C×H×W float32, in which pixels that have no data are blank."""
    bands_first = as_float(np.ascontiguousarray(pixels.transpose(2, 0, 1)))
    values = (bands_first - np.array(mean, np.float32)[:, None, None]) / np.array(std, np.float32)[:, None, None]
    return values if pixels.dtype == np.uint8 else np.nan_to_num(values, nan=0.0)


def resize(values: np.ndarray, size: tuple[int, int], how: str = "bicubic") -> np.ndarray:
    """Scale an image to a height and width, band by band and with antialiasing."""
    if values.shape[:2] == size:
        return np.ascontiguousarray(values)
    if values.dtype == np.uint8 and values.shape[2] == 3:  # Pillow gives the same for all three at once, and faster
        return _resize_band(values, size, how).copy()
    bands = [_resize_with_gaps(values[..., band], size, how) for band in range(values.shape[2])]
    return np.stack(bands, axis=2)


def _resize_band(band: np.ndarray, size: tuple[int, int], how: str) -> np.ndarray:
    height, width = size
    return np.asarray(Image.fromarray(band).resize((width, height), Image.Resampling[how.upper()]))


def _resize_with_gaps(band: np.ndarray, size: tuple[int, int], how: str) -> np.ndarray:
    """Scale one band so that a pixel without data does not spread into its neighbours."""
    if band.dtype == np.uint8:
        return _resize_band(band, size, how)
    gaps = np.isnan(band)
    if not gaps.any():
        return _resize_band(band, size, how)
    known_share = _resize_band((~gaps).astype(np.float32), size, how)
    sums = _resize_band(np.nan_to_num(band), size, how)
    return sums / np.where(known_share < 0.5, np.float32("nan"), known_share)
