"""A mask file as labels, which is not how it looks: 0, transparent and no-data are outside, and the rest inside."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags
from tifffile import PHOTOMETRIC

from xaicore.data import images, tiff
from xaicore.data.raster import upright
from xaicore.errors import UserError

_FEW_LABELS = 8
_MOST_OF_THE_BORDER = 0.75


def read_labels(path: Path) -> np.ndarray:
    """H×W bool."""
    with images.opened(path) as (file, start):
        if start[:4] in tiff.SIGNATURES:
            return _of_tiff(tiff.contents(file, images.sidecar(path)))
        return _of_picture(file, start)


def _of_tiff(found: tiff.Contents) -> np.ndarray:
    values = np.where(found.missing, 0, found.values)
    if found.palette is not None:
        inside = _of_palette(values[..., 0], found.palette, found.alpha)
    elif found.photometric == PHOTOMETRIC.MINISWHITE and not found.from_array:
        inside = _with_background_at_the_border(_above_zero(values))
    else:
        inside = _above_zero(values, lossy=found.photometric == PHOTOMETRIC.YCBCR)
    return _visible(inside, found.alpha) & ~found.missing.all(axis=2)


def _of_picture(file: BinaryIO, start: bytes) -> np.ndarray:
    image = images.open_picture(file)
    alpha = np.asarray(image.convert("RGBA"))[..., 3:] if image.has_transparency_data else None
    if image.mode == "P":
        palette = np.array(image.getpalette("RGB")).reshape(-1, 3)
        inside = _of_palette(np.asarray(image), palette, alpha)
    else:
        values = images.decode_picture(image, file, start)[0]
        inside = _above_zero(values[..., : 1 if values.shape[2] < 3 else 3], lossy=image.format in ("JPEG", "MPO"))
    return upright(_visible(inside, alpha), image.getexif().get(ExifTags.Base.Orientation, 1))


def _above_zero(values: np.ndarray, lossy: bool = False) -> np.ndarray:
    """A mask of 0 and white that was resized, feathered or compressed has faint values around its edges."""
    plane = values.max(axis=2)
    levels = np.unique(plane)
    top = float(levels[-1])
    white = any(0.98 * full <= top <= 1.02 * full for full in (1, 255, 65535))
    grey = (values == values[..., :1]).all()
    soft = white and grey and len(levels) > _FEW_LABELS and (levels > top / 2).sum() > 2
    return plane > (top / 2 if soft or (lossy and top > 50) else 0)


def _of_palette(indices: np.ndarray, palette: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Index 0 is the background, whatever its colour. A program that chose the indices itself may have moved black."""
    used = np.unique(indices if alpha is None else indices[alpha[..., 0] > 0])
    black = [index for index in used if not palette[index].any()]
    if len(black) in (0, len(used)):
        # Where most is transparent, that is the background, and index 0 is paint like any other.
        return (indices > 0) | (alpha is not None and bool(np.mean(alpha > 0) < 0.5))
    grey = (palette[used] == palette[used, :1]).all()
    by_colour = _above_zero(palette[indices]) if grey else ~np.isin(indices, black)
    if 0 in black or 0 not in used:
        return by_colour
    return _with_background_at_the_border(by_colour, indices > 0)


def _with_background_at_the_border(inside: np.ndarray, other: np.ndarray | None = None) -> np.ndarray:
    """Of two ways to read a mask, by default one and its inverse, the one that leaves the border outside."""
    for reading in (inside, ~inside if other is None else other):
        border = np.concatenate([reading[0], reading[-1], reading[:, 0], reading[:, -1]])
        if 1 - border.mean() >= _MOST_OF_THE_BORDER:
            return reading
    raise UserError("its 0 is not its black, so either could be the background. Save it as a grey PNG, with 0 outside")


def _visible(inside: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    if alpha is None or alpha.min() == alpha.max() > 0:
        return inside
    shown = alpha[..., 0] > (alpha.max() / 2 if len(np.unique(alpha)) > _FEW_LABELS else 0)
    if (inside & shown).any() or shown.all():
        return inside & shown
    if shown.mean() > 0.5:
        raise UserError("it is black and transparent, and either could be the region. Save the region white on black")
    return shown  # black paint on a transparent layer
