"""The one renderer of pictures, heatmaps, regions and LIME images. Everything here is H×W×3 uint8."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps
from skimage.segmentation import find_boundaries

from xaicore.data.display import BandDisplay
from xaicore.data.pixels import as_float
from xaicore.sizes import size_of

AGAINST, NEUTRAL, FOR = (33, 102, 172), (247, 247, 247), (202, 0, 32)
"""Blue and red, which stay apart under the common kinds of colour blindness."""
YELLOW, INK = (255, 255, 0), (20, 20, 20)
OPACITY = 0.6


def picture(pixels: np.ndarray, display: BandDisplay, shown: Sequence[int] = ()) -> np.ndarray:
    """One band as grey, or three as red, green and blue. No-data is black."""
    bands = list(shown or display.shown)
    low, high = np.array(display.low)[bands], np.array(display.high)[bands]
    values = (as_float(pixels[..., bands]) - low) / np.where(high > low, high - low, 1)
    values = np.rint(np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)
    return values if len(bands) == 3 else values[..., :1].repeat(3, axis=2)


def plain(shape: tuple[int, ...]) -> np.ndarray:
    """Stands in for a picture that is not at hand."""
    return np.full((*shape[:2], 3), 200, np.uint8)


def heatmap(values: np.ndarray, under: np.ndarray | None = None, opacity: float = OPACITY) -> np.ndarray:
    """Red speaks for the class and blue against, with zero in the middle. Each map has its own scale."""
    sizes = np.abs(values)
    # A few extreme pixels would otherwise leave all the others white.
    scale = np.percentile(sizes[sizes > 0], 99) if sizes.any() else 1.0
    strength = np.minimum(sizes / scale, 1)[..., None]
    colours = np.where(values[..., None] < 0, AGAINST, FOR) * strength + np.array(NEUTRAL) * (1 - strength)
    if under is not None:
        cover = opacity + (1 - opacity) * opacity * strength
        colours = colours * cover + under.mean(axis=2, keepdims=True) * (1 - cover)
    return np.rint(colours).astype(np.uint8)


def enlarged(image: np.ndarray, least: int = 280) -> np.ndarray:
    """By a whole factor, so that outlines can be thinner than the image's pixels."""
    factor = math.ceil(least / max(size_of(image)))
    return image.repeat(factor, axis=0).repeat(factor, axis=1)


def outlined(image: np.ndarray, labels: np.ndarray, least: int = 280, colour: tuple[int, ...] = YELLOW) -> np.ndarray:
    image = enlarged(image, least)
    image[find_boundaries(enlarged(labels, least), mode="thick" if least > 100 else "outer")] = colour
    return image


def spotlight(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The region outlined, and the rest dimmed."""
    return outlined(np.where(mask[..., None], image, image // 4), mask)


def lime_mask(segments: np.ndarray, weights: np.ndarray, positive_only: bool, num_features: int) -> np.ndarray:
    """1, -1 or 0 for each pixel, as lime's ``get_image_and_mask`` gives."""
    order = np.argsort(-np.abs(weights), kind="stable")
    chosen = (order[weights[order] > 0] if positive_only else order)[:num_features]
    signs = np.zeros(len(weights), np.int8)
    signs[chosen] = np.where(weights[chosen] < 0, -1, 1)
    return signs[segments]


def lime_image(image: np.ndarray, mask: np.ndarray, positive_only: bool, hide_rest: bool) -> np.ndarray:
    """As lime draws it: with both signs shown, green speaks for the class and red against."""
    drawn = np.where((mask != 0)[..., None] | (not hide_rest), image, 0).astype(np.uint8)
    if not positive_only:
        drawn[mask > 0, 1] = drawn[mask < 0, 0] = image.max()
    return drawn


def thumbnail(image: np.ndarray, longest: int) -> np.ndarray:
    """Scale a picture down, keeping its proportions, until no side is longer than that."""
    height, width = size_of(image).shrunk_to(longest)
    return np.asarray(Image.fromarray(image).resize((width, height)))


def crop(image: np.ndarray, mask: np.ndarray, side: int) -> np.ndarray:
    """Show the square around a region, with a margin. Where that holds much else, the rest is dimmed."""
    size = size_of(image)
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    length = int(max(np.ptp(rows), np.ptp(columns))) + 1 + min(size) // 10
    if length >= min(size):
        image = np.where(mask[..., None], image, image // 4)
    window = []
    for places, whole in zip((rows, columns), size, strict=True):
        shown = min(length, whole)
        start = int(np.clip((places[0] + places[-1] + 1 - shown) // 2, 0, whole - shown))
        window.append(slice(start, start + shown))
    part = Image.fromarray(image[window[0], window[1]])
    return np.asarray(ImageOps.pad(part, (side, side), Image.Resampling.BOX))


def png(image: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def data_url(image: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(png(image)).decode()
