"""The one image reader. The format is taken from the file's first bytes, never from its name."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from xaicore.data import encoding, phoenix, tiff
from xaicore.data.encoding import Encoding
from xaicore.data.raster import Raster, check_size, thinning, upright, with_alpha
from xaicore.errors import UserError

MAX_UPLOAD_MB = 50
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
_PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")

# Pillow warns from 89 megapixels; check_size holds the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def opened(source: Path | bytes, name: str | None = None) -> Iterator[tuple[BinaryIO, bytes]]:
    """Yield the open file and its first bytes. Whatever goes wrong in decoding it becomes a message that names it."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            start = file.read(32)
            file.seek(0)
            if not start:
                raise UserError("the file is empty")
            yield file, start
            return
    except UserError as error:
        cause = str(error)
    except Image.DecompressionBombError:
        cause = "it is past the limit of 100 megapixels. Scale it down"
    except Image.UnidentifiedImageError:
        cause = "it is damaged, or not a JPEG, PNG, WebP or TIFF image"
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        cause = str(error.strerror).lower()
    except MemoryError:
        cause = "there is not enough memory for it"
    except Exception:  # decoders raise every kind of error on damaged bytes
        cause = "it is damaged or cut short. Save or copy it again"
    raise UserError(f"Cannot read {name or source!s}: {cause}.")


def sidecar(source: Path | bytes) -> bytes | None:
    """Return the mask that GDAL wrote beside a TIFF file, if there is one."""
    if isinstance(source, bytes):
        return None
    mask = Path(f"{source}.msk")
    return mask.read_bytes() if mask.is_file() else None


def read_image(source: Path | bytes, name: str | None = None, thin: bool = False) -> Raster:
    """Decode a file, or its bytes under a name for messages. ``thin`` scales a very large one down to spare memory."""
    with opened(source, name) as (file, start):
        if start[:4] in tiff.SIGNATURES:
            return replace(tiff.read(file, sidecar(source), thin), encoding=Encoding("TIFF"))
        if phoenix.SIGNATURE in start:
            return replace(phoenix.read(file), encoding=Encoding("Phoenix"))
        image = open_picture(file)
        step = thinning(image.height, image.width, bands=3) if thin else 1
        raster = _thinned(image, step) if step > 1 else _as_shown(image, *decode_picture(image, file, start))
        return replace(raster, encoding=encoding.of_picture(image))


def _thinned(image: Image.Image, step: int) -> Raster:
    """Decode a picture with both sides divided by ``step``."""
    sides = image.size
    smaller = (math.ceil(image.width / step), math.ceil(image.height / step))
    image.draft(None, smaller)  # a JPEG is decoded at that size, or a little more
    if image.mode.startswith("I"):  # more than 8 bits
        raster = in_memory(image.resize(smaller, Image.Resampling.NEAREST))
    else:
        values = _eight_bit_values(image.resize(smaller, Image.Resampling.BOX))
        raster = _as_shown(image, values, white=255)
    return replace(raster, sides=sides)


def _as_shown(image: Image.Image, values: np.ndarray, white: int) -> Raster:
    """Apply a picture's alpha band and its EXIF orientation to its values, as a viewer does."""
    has_alpha = values.shape[2] in (2, 4)
    if has_alpha:
        values = with_alpha(values[..., :-1], values[..., -1:], white)
    return Raster(upright(values, orientation_of(image)), white)


def orientation_of(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def in_memory(image: Image.Image | np.ndarray) -> Raster:
    """Read a PIL image or an H×W×C array as its file would be read."""
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        return _as_shown(image, _eight_bit_values(image), white=255)
    values = np.atleast_3d(np.asarray(image))
    if values.ndim != 3 or values.dtype.kind not in "uif" or not values.size:
        raise UserError(f"An image must be a path, a PIL image or a normalised tensor, not a {type(image).__name__}.")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if isinstance(image, Image.Image):
        values = upright(values, orientation_of(image))
    if values.dtype.kind == "f":
        return Raster(values, white=1)
    return Raster(values, white=255 if values.itemsize == 1 else 65535)


def open_picture(file: BinaryIO) -> Image.Image:
    """Open a picture and check its size, without decoding any pixel."""
    image = Image.open(file, formats=_PILLOW_FORMATS)
    check_size(image.height, image.width, bands=1)
    return image


def decode_picture(image: Image.Image, file: BinaryIO, start: bytes) -> tuple[np.ndarray, int]:
    """Return H×W×C grey or colour values, with any alpha as a last band, and the value of white."""
    is_16_bit_png = start[1:4] == b"PNG" and start[24:25] == b"\x10"  # byte 24 is the header's bit depth
    if is_16_bit_png:  # Pillow keeps only the high byte of 16-bit colour
        file.seek(0)
        return np.atleast_3d(imagecodecs.png_decode(file.read())), 65535
    return _eight_bit_values(image), 255


def _eight_bit_values(image: Image.Image) -> np.ndarray:
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return np.atleast_3d(np.asarray(image.convert(mode)))
