"""A mask file is read by its labels, not its looks: 0, transparent and no-data are outside, and the rest inside."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from tifffile import PHOTOMETRIC

from xaicore.data import images, tiff
from xaicore.data.raster import upright
from xaicore.errors import UserError

_FEW_LABELS = 8
"""Up to so many distinct values are always taken for labels. More may be the shades of a soft edge."""
_WHITES = (1, 255, 65535)
_HIGHEST_LABEL_IF_LOSSY = 50
"""In a lossy file, a highest value above this is taken for paint with compression noise around it."""
_MOST_OF_THE_BORDER = 0.75


def read_labels(path: Path) -> np.ndarray:
    """Return an H×W bool array that is true inside the region."""
    with images.opened(path) as (file, start):
        if start[:4] in tiff.SIGNATURES:
            return _of_tiff(tiff.contents(file, images.sidecar(path)))
        return _of_picture(file, start)


def _of_tiff(contents: tiff.Contents) -> np.ndarray:
    values = np.where(contents.missing, 0, contents.values)
    if contents.palette is not None:
        inside = _of_palette(values[..., 0], contents.palette, contents.alpha)
    elif contents.photometric == PHOTOMETRIC.MINISWHITE and not contents.from_array:
        above_zero = _above_zero(values)
        inside = _with_background_at_the_border(above_zero, ~above_zero)
    else:
        inside = _above_zero(values, lossy=contents.photometric == PHOTOMETRIC.YCBCR)
    has_data = ~contents.missing.all(axis=2)
    return _visible(inside, contents.alpha) & has_data


def _of_picture(file: BinaryIO, start: bytes) -> np.ndarray:
    image = images.open_picture(file)
    alpha = np.asarray(image.convert("RGBA"))[..., 3:] if image.has_transparency_data else None
    if image.mode == "P":
        palette = np.array(image.getpalette("RGB")).reshape(-1, 3)
        inside = _of_palette(np.asarray(image), palette, alpha)
    else:
        values, _ = images.decode_picture(image, file, start)
        colour_bands = 1 if values.shape[2] < 3 else 3
        inside = _above_zero(values[..., :colour_bands], lossy=image.format in ("JPEG", "MPO"))
    return upright(_visible(inside, alpha), images.orientation_of(image))


def _above_zero(values: np.ndarray, lossy: bool = False) -> np.ndarray:
    """Return where any band of an H×W×C mask is above 0.

    A mask of 0 and white that was resized, feathered or compressed has faint values around its edges. Such a mask is
    cut at half of its highest value instead.
    """
    plane = values.max(axis=2)
    levels = np.unique(plane)
    highest = float(levels[-1])
    reaches_white = any(0.98 * white <= highest <= 1.02 * white for white in _WHITES)
    is_grey = (values == values[..., :1]).all()
    has_shades = len(levels) > _FEW_LABELS and (levels > highest / 2).sum() > 2
    has_soft_edges = reaches_white and is_grey and has_shades
    has_compression_noise = lossy and highest > _HIGHEST_LABEL_IF_LOSSY
    if has_soft_edges or has_compression_noise:
        return plane > highest / 2
    return plane > 0


def _of_palette(indices: np.ndarray, palette: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Read a mask of H×W palette indices.

    Index 0 is the background, whatever its colour. But a program that chose the indices itself may have moved black
    to another one.
    """
    visible = indices if alpha is None else indices[alpha[..., 0] > 0]
    used = np.unique(visible)
    black = [index for index in used if not palette[index].any()]
    by_index = indices > 0
    if len(black) in (0, len(used)):
        # Where most is transparent, that is the background, and index 0 is paint like any other.
        mostly_transparent = alpha is not None and np.mean(alpha > 0) < 0.5
        return np.ones_like(by_index) if mostly_transparent else by_index
    is_grey = (palette[used] == palette[used, :1]).all()
    by_colour = _above_zero(palette[indices]) if is_grey else ~np.isin(indices, black)
    if 0 in black or 0 not in used:
        return by_colour
    return _with_background_at_the_border(by_colour, by_index)


def _with_background_at_the_border(*readings: np.ndarray) -> np.ndarray:
    """Of several ways to read a mask, return the first that leaves most of the image's border outside."""
    for inside in readings:
        border = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
        if 1 - border.mean() >= _MOST_OF_THE_BORDER:
            return inside
    raise UserError("its 0 is not its black, so either could be the background. Save it as a grey PNG, with 0 outside")


def _visible(inside: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Take what is transparent out of a region. ``alpha`` is H×W×1."""
    if alpha is None or alpha.min() == alpha.max() > 0:
        return inside
    has_soft_edges = len(np.unique(alpha)) > _FEW_LABELS
    threshold = alpha.max() / 2 if has_soft_edges else 0
    shown = alpha[..., 0] > threshold
    if (inside & shown).any() or shown.all():
        return inside & shown
    if shown.mean() > 0.5:
        raise UserError("it is black and transparent, and either could be the region. Save the region white on black")
    return shown  # black paint on a transparent layer
