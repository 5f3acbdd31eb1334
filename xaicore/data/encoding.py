"""How an image's file was saved, which tells something about where it came from."""

import io
from functools import cache
from typing import NamedTuple

from PIL import Image


class Encoding(NamedTuple):
    format: str = ""
    """It is empty for an image that came from no file."""
    quality: int = 0
    """A JPEG file's quality setting, from 1 to 100. It is 0 for other formats."""


NO_FILE = Encoding()


def of_picture(image: Image.Image) -> Encoding:
    tables = getattr(image, "quantization", None)
    if not tables:
        return Encoding(str(image.format))
    return Encoding("JPEG", _quality(sum(tables[min(tables)])))


@cache
def _coarseness(quality: int) -> int:
    """Return the sum of the table by which libjpeg rounds the brightness at that quality."""
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", quality=quality)
    return sum(Image.open(file).quantization[0])  # type: ignore[attr-defined]


@cache
def _quality(coarseness: int) -> int:
    """A file does not state its quality, so take the setting that rounds most nearly as it does."""
    return min(range(1, 101), key=lambda quality: abs(_coarseness(quality) - coarseness))
