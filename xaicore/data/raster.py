"""A decoded image, and the steps of decoding that do not depend on the file's format."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from xaicore.data.encoding import NO_FILE, Encoding
from xaicore.errors import UserError

MAX_PIXELS = 100_000_000
MAX_VALUES = 400_000_000
MAX_BANDS = 512
_LARGE = 75_000_000
_THINNED = 30_000_000
"""A lone image of more than ``_LARGE`` values is scaled down to about this many while it is decoded."""
_SHORTEST_THINNED_SIDE = 512
_OVERSHOOT = 0.05
"""How far a picture's values may lie below black or above white, as a share of white."""


@dataclass(frozen=True, eq=False)
class Raster:
    values: np.ndarray
    """H×W×C in the file's own units; float32 with NaN where it marks pixels as having no data."""
    white: float
    """What white would be in a picture of this bit depth."""
    radar: bool = False
    """The bands are a radar's magnitude and phase."""
    sides: tuple[int, ...] = ()
    """The file's own height and width, in any order, if ``values`` were scaled down from them."""
    encoding: Encoding = NO_FILE

    @cached_property
    def eight_bit(self) -> np.ndarray | None:
        """The same image as uint8, if that loses nothing: an 8-bit picture saved at any depth."""
        if self.values.dtype == np.uint8:
            return self.values
        middle_row = self.values[len(self.values) // 2]
        for scale in (255 / self.white, 1.0):
            # One row rejects most images before any full-size copy is made.
            if _fits_eight_bits(middle_row, scale) and _fits_eight_bits(self.values, scale):
                return np.rint(self.values * np.float32(scale)).astype(np.uint8)
        return None

    @cached_property
    def kind(self) -> Literal["picture", "dim", "sensor"]:
        """What the values look like.

        ``dim`` is 16-bit data that stays far below white. That may be a dark picture, but is more often a sensor's.
        """
        if self.radar:
            return "sensor"
        if self.eight_bit is not None:
            return "picture"
        known = self.values[np.isfinite(self.values)]
        if not known.size:
            return "dim"
        if known.min() < -_OVERSHOOT * self.white or known.max() > (1 + _OVERSHOOT) * self.white:
            return "sensor"
        if self.white > 255 and np.percentile(known, 99) < self.white / 2:
            return "dim"
        return "picture"

    def digest(self) -> str:
        """Return a hash that is equal for the same image in any lossless format, mode or bit depth."""
        values = self.values.astype(np.float32) if self.eight_bit is None else self.eight_bit
        if _is_grey_as_colour(values):
            values = values[..., :1]
        return hashlib.sha256(repr(values.shape).encode() + values.tobytes()).hexdigest()[:20]


def _is_grey_as_colour(values: np.ndarray) -> bool:
    if values.shape[2] != 3:
        return False
    red, green, blue = np.moveaxis(values, 2, 0)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def _fits_eight_bits(values: np.ndarray, scale: float) -> bool:
    """Tell whether the scaled values are all whole numbers from 0 to 255."""
    scaled = values * np.float32(scale)
    in_range = (scaled > -0.5) & (scaled < 255.5)
    is_whole = np.abs(scaled - np.rint(scaled)) < 1e-4
    return bool((in_range & is_whole).all())


def check_size(height: int, width: int, bands: int) -> None:
    """Refuse an image that is too large or empty. Call it on the header's figures, before any pixel is decoded."""
    if height * width > MAX_PIXELS:
        raise UserError(f"it is {width}×{height} pixels, past the limit of 100 megapixels. Scale it down")
    if bands > MAX_BANDS or height * width * bands > MAX_VALUES:
        raise UserError(
            f"it has {bands} bands of {width}×{height} pixels, past the limit of {MAX_BANDS} bands "
            "or 400 million values. Scale it down"
        )
    if 0 in (height, width, bands):
        raise UserError("it has no pixels")


def thinning(height: int, width: int, bands: int) -> int:
    """Return the whole number by which the sides of a very large image are divided, and 1 for any other image."""
    values = height * width * bands
    if values <= _LARGE:
        return 1
    needed = math.ceil((values / _THINNED) ** 0.5)
    allowed = min(height, width) // _SHORTEST_THINNED_SIDE
    return max(1, min(needed, allowed))


def with_alpha(values: np.ndarray, alpha: np.ndarray, white: float, premultiplied: bool = False) -> np.ndarray:
    """Apply an H×W×1 alpha band.

    What is transparent in a picture becomes white, as a viewer shows it. In sensor data it is marked as having no data.
    """
    if not _shows_a_picture(values, alpha, white):
        return with_gaps(values, alpha == 0)
    opaque = 255 if alpha.max() == 255 else white
    if (alpha >= opaque).all():
        return values
    cover = alpha.astype(np.float32) / opaque
    foreground = values if premultiplied else values * cover
    mixed = foreground + white * (1 - cover)
    if values.dtype.kind == "f":
        return mixed
    return np.rint(mixed).clip(0, white).astype(values.dtype)


def _shows_a_picture(values: np.ndarray, alpha: np.ndarray, white: float) -> bool:
    """Tell whether the pixels that are not transparent look like those of a picture."""
    if values.shape[2] not in (1, 3):
        return False
    if values.dtype == np.uint8:
        return True
    visible = values[alpha[..., 0] > 0]
    return visible.size > 0 and Raster(visible[None], white).kind == "picture"


def with_gaps(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return float32 with NaN where values are missing or infinite. Integers with none missing stay as they are."""
    if values.dtype.kind != "f" and not missing.any():
        return values
    with np.errstate(over="ignore"):
        floats = values.astype(np.float32)
    np.copyto(floats, np.nan, where=missing | np.isinf(floats))
    return floats


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values
