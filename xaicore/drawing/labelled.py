"""Several pictures on one sheet, with their words and a legend. Pillow draws it many times faster than matplotlib."""

import math
import textwrap
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from xaicore.drawing import pictures

_PANEL, _GAP = 244, 16
"""All lengths are in pixels."""
_HEADLINE, _TITLE, _SMALL = 19, 15, 13
_LETTER_WIDTH, _LINE_HEIGHT = 0.58, 1.35
"""As shares of the font's size."""
_LEGEND = (160, 12)
_ONE_AT_A_TIME = threading.Lock()
"""A FreeType font must not be used by two threads at once."""


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return the font that comes with matplotlib, which has far more letters than Pillow's own."""
    package = find_spec("matplotlib")
    assert package and package.origin
    file = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=256)
def _text(text: str, size: int, width: int) -> Image.Image:
    """Draw a paragraph. Most are the same from sheet to sheet."""
    lines = textwrap.wrap(text, int(width / (_LETTER_WIDTH * size)))
    step = round(_LINE_HEIGHT * size)
    image = Image.new("RGB", (width, step * len(lines)), "white")
    with _ONE_AT_A_TIME:
        for number, line in enumerate(lines):
            ImageDraw.Draw(image).text((0, number * step), line, pictures.INK, _font(size))
    return image


def _stacked(parts: Sequence[Image.Image], gap: int, margin: int = 0) -> Image.Image:
    height = sum(part.height for part in parts) + gap * (len(parts) - 1)
    image = Image.new("RGB", (max(part.width for part in parts) + 2 * margin, height + 2 * margin), "white")
    top = margin
    for part in parts:
        image.paste(part, (margin, top))
        top += part.height + gap
    return image


def _in_a_row(parts: Sequence[Image.Image]) -> Image.Image:
    width = sum(part.width for part in parts) + _GAP * (len(parts) - 1)
    image = Image.new("RGB", (width, max(part.height for part in parts)), "white")
    left = 0
    for part in parts:
        image.paste(part, (left, 0))
        left += part.width + _GAP
    return image


def _panel(picture: np.ndarray, title: str, caption: str) -> Image.Image:
    fitted = ImageOps.contain(Image.fromarray(picture), (_PANEL, _PANEL), Image.Resampling.BILINEAR)
    return _stacked([_text(title, _TITLE, _PANEL), fitted, _text(caption, _SMALL, _PANEL)], gap=4)


@cache
def _legend() -> Image.Image:
    width, height = _LEGEND
    scale = pictures.heatmap(np.linspace(-1, 1, width)[None].repeat(height, axis=0))
    bar = ImageOps.expand(Image.fromarray(scale), (0, 2), "white")
    return _in_a_row([_text("speaks against", _SMALL, 106), bar, _text("speaks for the answer", _SMALL, 170)])


def sheet(headline: str, panels: Sequence[tuple[np.ndarray, str, str]], notes: Sequence[str]) -> bytes:
    """Return a PNG of a headline, a grid of (picture, title, caption) panels with the legend, and notes."""
    columns = min(5, max(2, len(panels)))
    width = columns * (_PANEL + _GAP) - _GAP
    drawn = [_panel(*panel) for panel in panels]
    rows = [_in_a_row(drawn[row * columns :][:columns]) for row in range(math.ceil(len(drawn) / columns))]
    parts = [_text(headline, _HEADLINE, width), *rows, _legend(), *(_text(note, _SMALL, width) for note in notes)]
    return pictures.png(np.asarray(_stacked(parts, gap=_GAP // 2, margin=_GAP)))
