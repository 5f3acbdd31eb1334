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

# Blue and red stay apart under the common kinds of colour blindness.
AGAINST = (33, 102, 172)
NEUTRAL = (247, 247, 247)
FOR = (202, 0, 32)
YELLOW = (255, 255, 0)
INK = (20, 20, 20)
OPACITY = 0.6

_PLAIN_GREY = 200
_SATURATED_PERCENTILE = 99
"""Values from here up get the full colour. A few extreme pixels would otherwise leave all the others white."""
_LARGEST_THINLY_OUTLINED = 100
"""A picture that is drawn up to this many pixels across gets the thinner outline."""


def picture(pixels: np.ndarray, display: BandDisplay, shown: Sequence[int] = ()) -> np.ndarray:
    """Draw one band of an H×W×C image as grey, or three as red, green and blue. Pixels without data are black."""
    bands = list(shown or display.shown)
    low = np.array(display.low)[bands]
    high = np.array(display.high)[bands]
    span = np.where(high > low, high - low, 1)
    brightness = np.nan_to_num((as_float(pixels[..., bands]) - low) / span).clip(0, 1)
    drawn = np.rint(brightness * 255).astype(np.uint8)
    if len(bands) == 3:
        return drawn
    return drawn[..., :1].repeat(3, axis=2)


def plain(shape: tuple[int, ...]) -> np.ndarray:
    """Return a grey picture, which stands in for one that is not at hand."""
    return np.full((*shape[:2], 3), _PLAIN_GREY, np.uint8)


def heatmap(values: np.ndarray, under: np.ndarray | None = None, opacity: float = OPACITY) -> np.ndarray:
    """Colour an H×W map, over a grey copy of the picture ``under`` if one is given.

    Red speaks for the class and blue against, with zero in the middle. Each map has its own scale.
    """
    magnitudes = np.abs(values)
    scale = np.percentile(magnitudes[magnitudes > 0], _SATURATED_PERCENTILE) if magnitudes.any() else 1.0
    strength = np.minimum(magnitudes / scale, 1)[..., None]
    full_colours = np.where(values[..., None] < 0, AGAINST, FOR)
    colours = full_colours * strength + np.array(NEUTRAL) * (1 - strength)
    if under is not None:
        grey = under.mean(axis=2, keepdims=True)
        cover = opacity + (1 - opacity) * opacity * strength
        colours = colours * cover + grey * (1 - cover)
    return np.rint(colours).astype(np.uint8)


def enlarged(image: np.ndarray, least: int = 280) -> np.ndarray:
    """Repeat pixels until the longer side reaches ``least``, so that outlines can be thinner than a pixel was."""
    factor = math.ceil(least / max(size_of(image)))
    return image.repeat(factor, axis=0).repeat(factor, axis=1)


def outlined(image: np.ndarray, labels: np.ndarray, least: int = 280, colour: tuple[int, ...] = YELLOW) -> np.ndarray:
    """Enlarge a picture, and draw the boundaries between its H×W ``labels`` on it."""
    mode = "thick" if least > _LARGEST_THINLY_OUTLINED else "outer"
    boundaries = find_boundaries(enlarged(labels, least), mode=mode)
    drawn = enlarged(image, least)
    drawn[boundaries] = colour
    return drawn


def spotlight(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Outline a region, and dim the rest."""
    return outlined(_dimmed_outside(image, mask), mask)


def _dimmed_outside(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask[..., None], image, image // 4)


def lime_mask(segments: np.ndarray, weights: np.ndarray, positive_only: bool, num_features: int) -> np.ndarray:
    """Give the pixels of the strongest segments their sign, and the rest 0, as lime's ``get_image_and_mask`` does."""
    strongest_first = np.argsort(-np.abs(weights), kind="stable")
    if positive_only:
        strongest_first = strongest_first[weights[strongest_first] > 0]
    chosen = strongest_first[:num_features]
    signs = np.zeros(len(weights), np.int8)
    signs[chosen] = np.where(weights[chosen] < 0, -1, 1)
    return signs[segments]


def lime_image(image: np.ndarray, mask: np.ndarray, positive_only: bool, hide_rest: bool) -> np.ndarray:
    """Draw a ``lime_mask`` as lime does. With both signs shown, green speaks for the class and red against."""
    drawn = image.astype(np.uint8)
    if hide_rest:
        drawn[mask == 0] = 0
    if not positive_only:
        red, green = 0, 1
        drawn[mask > 0, green] = image.max()
        drawn[mask < 0, red] = image.max()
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
    extent = int(max(np.ptp(rows), np.ptp(columns))) + 1
    length = extent + min(size) // 10
    if length >= min(size):
        image = _dimmed_outside(image, mask)
    part = image[_window(rows, length, size.height), _window(columns, length, size.width)]
    return np.asarray(ImageOps.pad(Image.fromarray(part), (side, side), Image.Resampling.BOX))


def _window(indices: np.ndarray, length: int, available: int) -> slice:
    """Centre a slice on the sorted indices, and shift or shorten it to stay inside the image."""
    length = min(length, available)
    centred = (indices[0] + indices[-1] + 1 - length) // 2
    start = int(np.clip(centred, 0, available - length))
    return slice(start, start + length)


def png(image: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def data_url(image: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(png(image)).decode()
