"""TIFF at any band count, layout, compression and bit depth."""

import logging
import math
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from xaicore.data.raster import Raster, check_size, flatten_alpha, upright
from xaicore.errors import UserError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION, _GDAL_NODATA = 274, 42113

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # our message on a damaged file is the only one


def read(file: BinaryIO) -> Raster:
    with tifffile.TiffFile(file) as tiff:
        series = tiff.series[0]  # overviews are further levels or series
        page = series.keyframe
        axis = _band_axis(series.shape, series.axes)
        height, width = (side for index, side in enumerate(series.shape) if index != axis)
        check_size(height, width, math.prod(series.shape) // max(1, height * width))
        values = series.asarray()
        values = values[..., None] if axis is None else np.moveaxis(values, axis, -1)
        nodata = page.tags.valueof(_GDAL_NODATA)
        orientation = int(page.tags.valueof(_ORIENTATION, 1))
        values, white = _colours(values, page)
    if nodata is not None or values.dtype.kind == "f":
        values = _mark_missing(values, nodata)
    return Raster(upright(values, orientation), white)


def _band_axis(shape: tuple[int, ...], axes: str) -> int | None:
    if len(shape) == 2:
        return None
    if len(shape) != 3:
        raise UserError(f"it holds a stack of images (shape {shape}). Save one image a file")
    # An array saved without a stated layout becomes pages; its bands are then the shorter end.
    return axes.index("S") if "S" in axes else (0 if shape[0] <= shape[2] else 2)


def _colours(values: np.ndarray, page: tifffile.TiffPage) -> tuple[np.ndarray, float]:
    if values.dtype.kind == "c":
        raise UserError("it holds complex numbers. Save magnitude and phase as two bands")
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        table = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return table.T.astype(np.uint8)[values[..., 0].astype(np.intp)], 255
    if page.bitspersample in (1, 2, 4):
        values = values.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    white = 1.0 if values.dtype.kind == "f" else 255 if values.dtype == np.uint8 else 65535
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        values = (white - values).astype(values.dtype)
    elif page.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] >= 4:
        light = white - values.astype(np.float32)
        colour = light[..., :3] * light[..., 3:4] / white
        return (colour if white == 1 else np.rint(colour)).astype(values.dtype), white
    elif page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        raise UserError("its colours are in Lab. Save it as RGB")
    extra = page.extrasamples[-1] if page.extrasamples else None
    if values.shape[2] in (2, 4) and extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
        alpha = values[..., -1]
        opaque = alpha.max()
        if not (opaque in (255, white) and ((alpha == 0) | (alpha == opaque)).mean() > 0.5):
            return values, white  # writers tag any fourth band as alpha; this one is a measurement
        values = flatten_alpha(values, float(opaque), premultiplied=extra == EXTRASAMPLE.ASSOCALPHA)
    return values, white


def _mark_missing(values: np.ndarray, nodata: str | None) -> np.ndarray:
    with np.errstate(over="ignore"):
        floats = values.astype(np.float32)
        missing = ~np.isfinite(floats)
        if nodata is not None:
            marked = floats == np.float32(nodata.replace(",", "."))
            # In an 8-bit picture, one band at 0 or 255 is an ordinary colour.
            missing |= marked.all(axis=2, keepdims=True) if values.dtype == np.uint8 else marked
    if not missing.any():
        return floats if values.dtype.kind == "f" else values
    floats[missing] = np.nan
    return floats
