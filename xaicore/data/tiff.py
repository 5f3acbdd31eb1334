"""What a TIFF file holds, at any band count, layout, compression and depth.

GDAL decodes an image and says where it has no data. It takes a stack of pages for its first page, and lacks a few
compressions, so those are left to tifffile, which also reads the tags.
"""

import io
import logging
import math
import warnings
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import tifffile
from rasterio import Env, MemoryFile
from rasterio.enums import MaskFlags
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from xaicore.data.raster import Raster, check_size, thinning, upright, with_alpha, with_gaps
from xaicore.data.tiff_bands import alpha_bands, band_axis
from xaicore.errors import UserError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION_TAG = 274
_SAMPLE_FORMAT_TAG = 339
_GDAL_NODATA_TAG = 42113
_GEOTIFF_TAGS = (33550, 33922, 34264, 34735)
_GDAL_CODECS = "NONE CCITTRLE CCITTFAX3 CCITTFAX4 LZW JPEG ADOBE_DEFLATE DEFLATE PACKBITS LERC LZMA ZSTD WEBP"
_BY_GDAL = {COMPRESSION[name] for name in _GDAL_CODECS.split()}
_GDAL_CACHE_BYTES = 64 << 20
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # our message on a damaged file is the only one
for category in (NotGeoreferencedWarning, NodataShadowWarning):  # a picture is on no map, and alpha is read apart
    warnings.filterwarnings("ignore", category=category)


@dataclass(frozen=True, eq=False)
class Contents:
    values: np.ndarray
    """H×W×C as stored, but upright, and without the alpha."""
    missing: np.ndarray
    """It is true where the file marks a value as having no data, and is to be broadcast against ``values``."""
    alpha: np.ndarray | None
    """H×W×1."""
    photometric: int
    bits: int
    palette: np.ndarray | None
    """Each index's red, green and blue as uint8."""
    premultiplied: bool
    """The colours have been multiplied by the alpha already."""
    on_a_map: bool
    """It is georeferenced, as a GeoTIFF."""
    from_array: bool
    """It was written by tifffile or GDAL from bare numbers, so its colour tags may be their defaults."""
    sides: tuple[int, ...]
    """The file's own height and width, if ``values`` were scaled down from them."""


def read(file: BinaryIO, sidecar: bytes | None = None, thin: bool = False) -> Raster:
    """Decode a TIFF file as an image. In a GeoTIFF, what is transparent has no data, even in a picture."""
    stored = contents(file, sidecar, thin)
    values, white = _colours(stored)
    missing = stored.missing
    if stored.alpha is not None and stored.on_a_map:
        missing = missing | (stored.alpha == 0)
    elif stored.alpha is not None:
        values = with_alpha(values, stored.alpha, white, stored.premultiplied)
    return Raster(with_gaps(values, missing), white, sides=stored.sides)


def contents(file: BinaryIO, sidecar: bytes | None = None, thin: bool = False) -> Contents:
    """Decode a file's values without interpreting their colours.

    ``sidecar`` is the mask that GDAL keeps beside a file. ``thin`` scales a very large image down.
    """
    with tifffile.TiffFile(file) as tiff:
        series = tiff.series[0]  # overviews and masks are further levels or series
        page = series.keyframe
        axis = band_axis(series.shape, series.axes)
        height, width = (side for index, side in enumerate(series.shape) if index != axis)
        bands = math.prod(series.shape) // max(1, height * width)
        check_size(height, width, bands)
        if series.dtype.kind == "c":
            raise UserError("it holds complex numbers. Save magnitude and phase as two bands")
        if page.photometric in _LAB:
            raise UserError("its colours are in Lab. Save it as RGB")
        orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
        step = thinning(height, width, bands) if thin and not sidecar else 1
        if _suits_gdal(page, bands):
            values, missing = _by_gdal(file, orientation, step)
        else:
            values, missing = _by_tifffile(series, axis, step)
        on_a_map = any(tag in page.tags for tag in _GEOTIFF_TAGS)
        from_array = _SAMPLE_FORMAT_TAG in page.tags or page.software.startswith("tifffile")
        nodata = page.tags.valueof(_GDAL_NODATA_TAG)
        colormap = page.colormap

    if values.dtype == bool:
        values = values.astype(np.uint8)
    if sidecar:
        mask = contents(io.BytesIO(sidecar)).values[..., :1]
        missing = missing | (mask == 0)
    missing = missing | _marked(values, nodata)  # beside a mask or alpha, GDAL passes over the no-data value
    values = upright(values, orientation)
    missing = upright(missing, orientation)

    alpha = None
    alphas = alpha_bands(values, page, on_a_map, from_array)
    if alphas:
        alpha = values[..., alphas[:1]]
        values = _without_bands(values, alphas)
        missing = _without_bands(missing, alphas)
    if values.dtype == np.uint8 and values.shape[2] == 3:  # in a picture, one band at 0 or 255 is an ordinary colour
        missing = np.all(missing, axis=2, keepdims=True)
    palette = None
    if colormap is not None and values.shape[2] == 1:
        palette = _palette(colormap)
    return Contents(
        values=values,
        missing=missing,
        alpha=alpha,
        photometric=page.photometric,
        bits=page.bitspersample,
        palette=palette,
        premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        on_a_map=on_a_map,
        from_array=from_array,
        sides=(height, width) if step > 1 else (),
    )


def _suits_gdal(page: Any, bands: int) -> bool:
    is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED  # GDAL would make it RGB and drop its alpha, but only at 8 bits
    is_first_page_alone = page.index == 0 and bands == page.samplesperpixel
    return page.compression in _BY_GDAL and is_first_page_alone and not is_cmyk


def _by_gdal(file: BinaryIO, orientation: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the H×W×C values as stored, and where GDAL finds no data, apart from alpha."""
    file.seek(0)
    copy = io.BytesIO(file.read())
    if orientation != 1:  # GDAL applies it to some kinds of colour, and not to others
        with tifffile.TiffFile(copy) as tiff:
            tiff.pages.first.tags[_ORIENTATION_TAG].overwrite(1)
    with (
        Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        MemoryFile(copy.getvalue()) as memory,
        memory.open(driver="GTiff") as image,  # other drivers can name further files and hosts
    ):
        shape = [math.ceil(side / step) for side in image.shape]
        missing = _gdal_gaps(image, shape)
        values = image.read(out_shape=(image.count, *shape))
    return np.moveaxis(values, 0, 2), np.moveaxis(missing, 0, 2)


def _gdal_gaps(image: Any, shape: list[int]) -> np.ndarray:
    """Return where an open rasterio image has no data, as C×H×W, or as 1×H×W if all bands share one mask."""
    flags = set(image.mask_flag_enums[0])
    if MaskFlags.all_valid in flags or MaskFlags.alpha in flags:
        return np.zeros((1, *shape), bool)
    bands = [1] if MaskFlags.per_dataset in flags else image.indexes
    return image.read_masks(bands, out_shape=(len(bands), *shape)) == 0


def _by_tifffile(series: Any, axis: int | None, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the H×W×C values as stored, and an H×W×1 mask in which nothing is missing."""
    values = series.asarray()
    values = values[..., None] if axis is None else np.moveaxis(values, axis, -1)
    if step > 1:
        values = np.ascontiguousarray(values[::step, ::step])
    return values, np.zeros((*values.shape[:2], 1), bool)


def _marked(values: np.ndarray, nodata: str | None) -> np.ndarray:
    """Return where the values are not finite, or are the no-data value of the file's tag."""
    is_float = values.dtype.kind == "f"
    missing = ~np.isfinite(values) if is_float else np.zeros((1, 1, 1), bool)
    if nodata is None:
        return missing
    number = float(nodata.replace(",", "."))
    with np.errstate(over="ignore"):
        if is_float:  # the tag may have more digits than the values
            number = values.dtype.type(number)
        return missing | (values == number)


def _without_bands(array: np.ndarray, bands: list[int]) -> np.ndarray:
    """Delete some bands. A lone band stays, since in a mask it stands for all of them."""
    if array.shape[2] == 1:
        return array
    return np.delete(array, bands, axis=2)


def _palette(colormap: np.ndarray) -> np.ndarray:
    """Turn a 3×N colour map into N×3 uint8. The format asks for 16 bits, but some files hold 8."""
    if colormap.max() > 255:
        colormap = colormap >> 8
    return colormap.T.astype(np.uint8)


def _colours(stored: Contents) -> tuple[np.ndarray, float]:
    """Undo any palette, depth under 8 bits, inverted grey or CMYK. Return the values, and the value of white."""
    values = stored.values
    if stored.palette is not None:
        return stored.palette[values[..., 0]], 255
    if stored.bits in (1, 2, 4):
        values = values * np.uint8(255 // (2**stored.bits - 1))
    white = _white(values.dtype)
    is_bool_array = stored.bits == 1 and stored.from_array
    if stored.photometric == PHOTOMETRIC.MINISWHITE and not is_bool_array:
        return (white - values).astype(values.dtype), white
    if stored.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] >= 4:
        return _from_cmyk(values, white), white
    return values, white


def _white(dtype: np.dtype) -> float:
    if dtype.kind == "f":
        return 1.0
    return 255 if dtype == np.uint8 else 65535


def _from_cmyk(inks: np.ndarray, white: float) -> np.ndarray:
    light = white - inks.astype(np.float32)
    colours = light[..., :3] * light[..., 3:4] / white
    if inks.dtype.kind != "f":
        colours = np.rint(colours)
    return colours.astype(inks.dtype)
