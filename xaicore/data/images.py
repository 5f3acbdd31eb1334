"""The one image reader. The format is taken from the file's first bytes, never from its name."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from xaicore.data import phoenix, tiff
from xaicore.data.raster import Raster, check_size, flatten_alpha, upright
from xaicore.errors import UserError, brief

MAX_UPLOAD_MB = 50
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
_PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")

# Pillow warns from 89 megapixels; check_size holds the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(source: Path | bytes, name: str | None = None) -> Raster:
    """Decode a file, or its bytes under a name for messages."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            start = file.read(32)
            file.seek(0)
            if not start:
                raise UserError("the file is empty")
            if start[:4] in tiff.SIGNATURES:
                return tiff.read(file)
            if phoenix.SIGNATURE in start:
                return phoenix.read(file)
            return _read_picture(file, deep=start[1:4] == b"PNG" and start[24:25] == b"\x10")
    except UserError as error:
        cause = str(error)
    except Image.DecompressionBombError:
        cause = "it is past the limit of 100 megapixels. Scale it down"
    except Image.UnidentifiedImageError:
        cause = "it is damaged, or not a JPEG, PNG, WebP or TIFF image"
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        cause = str(error.strerror).lower()
    except Exception as error:  # decoders raise every kind of error on damaged bytes
        cause = f"it is damaged or cut short ({brief(error)})"
    raise UserError(f"Cannot read {name or source!s}: {cause}.")


def _read_picture(file: BinaryIO, deep: bool) -> Raster:
    image: Image.Image = Image.open(file, formats=_PILLOW_FORMATS)
    check_size(image.height, image.width, 1)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if deep:  # Pillow keeps only the high byte of 16-bit colour
        file.seek(0)
        values = np.atleast_3d(imagecodecs.png_decode(file.read()))
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        values = np.atleast_3d(np.asarray(image.convert(mode + "A" * image.has_transparency_data)))
    white = 65535 if deep else 255
    if values.shape[2] in (2, 4):
        values = flatten_alpha(values, white)
    return Raster(upright(values, orientation), white)
