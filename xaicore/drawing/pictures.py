"""The one renderer of pictures, heatmaps, regions and LIME images. Everything here is H×W×3 uint8."""

import base64
import math
from collections.abc import Sequence
from functools import lru_cache

import imagecodecs
import numpy as np
from PIL import Image, ImageOps
from skimage.segmentation import find_boundaries

from xaicore.data.display import BandDisplay
from xaicore.data.pixels import as_float
from xaicore.sizes import Size, size_of

# Blue and red stay apart under the common kinds of colour blindness.
AGAINST = (33, 102, 172)
NEUTRAL = (247, 247, 247)
FOR = (202, 0, 32)
YELLOW = (255, 255, 0)
INK = (20, 20, 20)
OPACITY = 0.6

_STEPS = 255
_MOST_BYTES_REMEMBERED = 1 << 19
_PLAIN_GREY = 200
_SATURATED_PERCENTILE = 99
"""Values from here up get the full colour. A few extreme pixels would otherwise leave all the others white."""
_LARGEST_THINLY_OUTLINED = 100
"""A picture that is drawn up to this many pixels across gets the thinner outline."""


def picture(pixels: np.ndarray, display: BandDisplay, shown: Sequence[int] = ()) -> np.ndarray:
    """Draw one band of an H×W×C image as grey, or three as red, green and blue. Pixels without data are black."""
    bands = list(shown or display.shown)
    is_drawn_already = pixels.dtype == np.uint8 and set(display.low) == {0} and set(display.high) == {1}
    if is_drawn_already:
        return pixels.take(bands if len(bands) == 3 else bands[:1] * 3, axis=2)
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


def grey(image: np.ndarray) -> np.ndarray:
    """Return a picture's brightness, as H×W."""
    return np.asarray(Image.fromarray(image).convert("L", (1 / 3, 1 / 3, 1 / 3, 0)))


@lru_cache(maxsize=8)
def _palette(opacity: float) -> np.ndarray:
    """Return red, green, blue and alpha for each step from strongly against to strongly for."""
    values = np.linspace(-1, 1, 2 * _STEPS + 1)[:, None]
    strength = np.abs(values)
    colours = np.where(values < 0, AGAINST, FOR) * strength + np.array(NEUTRAL) * (1 - strength)
    cover = opacity + (1 - opacity) * opacity * strength
    return np.rint(np.hstack([colours, 255 * cover])).astype(np.uint8)


def coloured(values: np.ndarray, opacity: float = OPACITY) -> np.ndarray:
    """Return a map as H×W×4, with alpha. Red speaks for the class and blue against. Each map has its own scale."""
    magnitudes = np.abs(values)
    scale = np.percentile(magnitudes[magnitudes > 0], _SATURATED_PERCENTILE) if magnitudes.any() else 1.0
    steps = np.rint(_STEPS * (1 + np.nan_to_num(values / scale).clip(-1, 1))).astype(int)
    return _palette(opacity).take(steps, axis=0)


def over(colours: np.ndarray, under: np.ndarray | None) -> np.ndarray:
    """Lay a map's colours over a grey copy of a picture of the same size, if there is one."""
    return colours[..., :3].copy() if under is None else in_window(colours, grey(under), 0, 0, size_of(under))


def in_window(colours: np.ndarray, under: np.ndarray, top: int, left: int, size: Size) -> np.ndarray:
    """Stretch a map's colours over a part of a grey H×W picture of any resolution. The rest stays grey."""
    layer = Image.fromarray(colours).resize((size.width, size.height), Image.Resampling.BILINEAR)
    drawn = Image.fromarray(under).convert("RGB")
    drawn.paste(layer, (left, top), mask=layer)
    return np.array(drawn)


def heatmap(values: np.ndarray, under: np.ndarray | None = None) -> np.ndarray:
    """Colour an H×W map, over a grey copy of the picture ``under`` if one is given."""
    return over(coloured(values), under)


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


def _encoded(values: bytes, shape: tuple[int, ...]) -> bytes:
    """These settings take a quarter of the time of Pillow's, for a file that is a seventh larger."""
    options = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.UP}
    return bytes(imagecodecs.png_encode(np.frombuffer(values, np.uint8).reshape(shape), **options))


_encoded_once = lru_cache(maxsize=16)(_encoded)


def png(image: np.ndarray) -> bytes:
    """A small picture is often wanted twice: as a file, and inside a page."""
    encode = _encoded_once if image.nbytes <= _MOST_BYTES_REMEMBERED else _encoded
    return encode(image.tobytes(), image.shape)


def data_url(image: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(png(image)).decode()
