"""What a TIFF file's tags leave open: which axis holds the bands, and whether a band is really alpha."""

from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE

from xaicore.errors import UserError

_MOST_MULTISPECTRAL_BANDS = 16
_UNEXPLAINED = "Q"
"""tifffile's name for an axis that the file does not explain."""


def band_axis(shape: tuple[int, ...], axes: str) -> int | None:
    """Find the axis of the bands, given tifffile's letter for each axis. An image of two axes has none."""
    if len(shape) == 2:
        return None
    if len(shape) != 3:
        raise UserError(f"it holds a stack of images (shape {shape}). Save one image a file")
    if _UNEXPLAINED not in axes:
        return next(index for index, letter in enumerate(axes) if letter not in "YX")
    if 1 in shape:
        return shape.index(1)

    # Two neighbouring axes of one length are a square image.
    first, middle, last = shape
    if first == middle != last:
        return 2
    if first != middle == last:
        return 0
    if _could_be_bands(first, shorter_side=min(middle, last)):
        return 0
    if _could_be_bands(last, shorter_side=min(first, middle)):
        return 2
    raise UserError(
        f"it holds a {first}×{middle}×{last} array, and does not say which axis is the bands. Save it as a GeoTIFF, "
        "or with tifffile's metadata={'axes': 'YXC'}"
    )


def _could_be_bands(length: int, shorter_side: int) -> bool:
    return length < shorter_side and length <= max(_MOST_MULTISPECTRAL_BANDS, shorter_side / 3)


def alpha_bands(values: np.ndarray, page: Any, on_a_map: bool, from_array: bool) -> list[int]:
    """Return the bands of an H×W×C image that are alpha.

    Unless told otherwise, GDAL and tifffile tag the last of four bands as alpha, even if it is near-infrared. In their
    files that band must look like alpha too.
    """
    bands = values.shape[2]
    extras = enumerate(page.extrasamples, start=bands - len(page.extrasamples))
    tagged = [band for band, kind in extras if kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)]
    has_default_tag = bands == 4 and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and (on_a_map or from_array)
    if has_default_tag and not _last_looks_like_alpha(values, page.bitspersample, on_a_map):
        return []
    return tagged


def _last_looks_like_alpha(values: np.ndarray, bits: int, on_a_map: bool) -> bool:
    last = values[..., -1]
    highest = last.max()
    if highest == 0:  # as alpha, it would hide whatever the other bands hold
        return not values.any()
    if last.min() == highest:
        is_opaque = highest in (1, 255, 32767, 2**bits - 1)
        return is_opaque or not on_a_map
    opaque_pixels = (last == highest).sum()
    visible_pixels = (last > 0).sum()
    return opaque_pixels >= visible_pixels / 2
