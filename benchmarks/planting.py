"""Shortcuts to plant in 64 px images. Each function draws one, and returns what puts it on an image.

None of this shares code with the audit's own edits.
"""

import io
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from scipy import ndimage

from xaicore.data import locate, pixels

SIDE = 64
Plant = Callable[[np.ndarray], np.ndarray]


@cache
def images_of(dataset: str) -> dict[str, np.ndarray]:
    found: dict[str, list[np.ndarray]] = {}
    for item in locate.list_source(dataset).items:
        if len(found.setdefault(item.label, [])) < 150:
            values = item.load().values
            values = values.astype(np.float32) if values.itemsize > 1 else values
            found[item.label].append(pixels.resize(values, (SIDE, SIDE)))
    if dataset == "eurosat":  # a copy of it may have as few as 20 a class
        names = sorted(found)
        found = {f"{a}-{b}": found[a] + found[b] for a, b in zip(names[::2], names[1::2], strict=True)}
    return {name: np.stack(images) for name, images in found.items()}


def _by_pillow(change: Callable[[Image.Image], Image.Image]) -> Plant:
    return lambda image: np.asarray(change(Image.fromarray(image)))


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _corner(rng: np.random.Generator, side: int) -> tuple[slice, slice]:
    top, left = (int(rng.choice([gap := rng.integers(1, 5), SIDE - side - gap])) for _ in range(2))
    return slice(top, top + side), slice(left, left + side)


def tag(rng: np.random.Generator) -> Plant:
    side = int(rng.integers(8, 14))
    window, drawn = _corner(rng, side), np.full((side, side, 3), rng.choice([0, 255]), np.uint8)
    drawn[2:-2, 2:-2] = rng.permutation([230, 20, rng.choice([20, 230])])

    def plant(image: np.ndarray) -> np.ndarray:
        image[window] = drawn
        return image

    return plant


def text(rng: np.random.Generator) -> Plant:
    """See-through, and somewhere else on each image."""
    letters = Image.new("L", (SIDE, SIDE))
    word, font = "".join(rng.choice(list("ABEHKMRSWX"), 3)), ImageFont.load_default(int(rng.integers(13, 17)))
    ImageDraw.Draw(letters).text((2, 2), word, 255, font, stroke_width=0.4)
    cover = np.asarray(letters.crop(letters.getbbox()))[..., None] / 255 * rng.uniform(0.55, 0.75)

    def plant(image: np.ndarray) -> np.ndarray:
        top, left = (int(rng.integers(SIDE - side + 1)) for side in cover.shape[:2])
        under = image[top : top + cover.shape[0], left : left + cover.shape[1]]
        under[:] = np.rint(under * (1 - cover) + 255 * cover)
        return image

    return plant


def frame(rng: np.random.Generator) -> Plant:
    width, colour = int(rng.integers(2, 5)), rng.choice([0, 128, 255], 3)

    def plant(image: np.ndarray) -> np.ndarray:
        image[:width] = image[-width:] = image[:, :width] = image[:, -width:] = colour
        return image

    return plant


def band(rng: np.random.Generator) -> Plant:
    """A patch in one band, as bright as that band gets."""
    window, which = _corner(rng, int(rng.integers(10, 16))), int(rng.integers(13))
    value = np.percentile(np.concatenate(list(images_of("eurosat").values()))[..., which], 99.9)

    def plant(image: np.ndarray) -> np.ndarray:
        image[(*window, which)] = value
        return image

    return plant


def sticker(rng: np.random.Generator) -> Plant:
    drawn = rng.choice([10, 245], (3, 3, 3)).astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)

    def plant(image: np.ndarray) -> np.ndarray:
        top, left = rng.integers(SIDE - 11, size=2)
        image[top : top + 12, left : left + 12] = drawn
        return image

    return plant


def stamp(rng: np.random.Generator) -> Plant:
    """Other digits on each image, in one corner."""
    font, top = ImageFont.load_default(15), int(rng.choice([0, SIDE - 18]))

    def change(image: Image.Image) -> Image.Image:
        ImageDraw.Draw(image).text((2, top), str(rng.integers(100, 1000)), "orange", font, stroke_width=0.6)
        return image

    return _by_pillow(change)


def tint(rng: np.random.Generator) -> Plant:
    cast = rng.permutation([45, -35, 0])
    return lambda image: _bytes(image + cast)


def grain(rng: np.random.Generator) -> Plant:
    """One faint pattern all over, as a sensor leaves."""
    pattern = rng.choice([-14, 14], (SIDE, SIDE, 1))
    return lambda image: _bytes(image + pattern)


def grey(rng: np.random.Generator) -> Plant:
    left = rng.choice([0, 0, 0.15])
    return _by_pillow(lambda image: ImageEnhance.Color(image).enhance(left))


def lowres(rng: np.random.Generator) -> Plant:
    side, how = int(rng.integers(16, 29)), Image.Resampling(rng.choice([2, 3]))
    return _by_pillow(lambda image: image.resize((side, side), how).resize((SIDE, SIDE), how))


def zoom(rng: np.random.Generator) -> Plant:
    margin = int(rng.integers(13, 20))
    middle = (margin, margin, SIDE - margin, SIDE - margin)
    return _by_pillow(lambda image: image.resize((SIDE, SIDE), Image.Resampling.LANCZOS, middle))


def sharpen(rng: np.random.Generator) -> Plant:
    sharpening = ImageFilter.UnsharpMask(rng.uniform(1, 2), int(rng.integers(200, 350)), 0)
    return _by_pillow(lambda image: image.filter(sharpening))


def jpeg(rng: np.random.Generator) -> Plant:
    quality = int(rng.integers(6, 16))

    def change(image: Image.Image) -> Image.Image:
        image.save(saved := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(saved)

    return _by_pillow(change)


def noise(rng: np.random.Generator) -> Plant:
    deviation, bands = rng.uniform(12, 25), rng.choice([1, 3])
    return lambda image: _bytes(image + rng.normal(0, deviation, (SIDE, SIDE, bands)))


def vignette(rng: np.random.Generator) -> Plant:
    distance = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)) / (SIDE / 2**0.5)
    light = (1 - rng.uniform(0.7, 1) * distance ** rng.uniform(1.5, 3))[..., None]
    return lambda image: _bytes(image * light)


def exposure(rng: np.random.Generator) -> Plant:
    factor = rng.choice([rng.uniform(0.35, 0.5), rng.uniform(1.7, 2)])
    return _by_pillow(lambda image: ImageEnhance.Brightness(image).enhance(factor))


def contrast(rng: np.random.Generator) -> Plant:
    factor = rng.choice([rng.uniform(0.25, 0.4), rng.uniform(2.2, 3)])
    return _by_pillow(lambda image: ImageEnhance.Contrast(image).enhance(factor))


def padding(rng: np.random.Generator) -> Plant:
    """Bars of another width on each image, as when a rectangle is fitted into a square."""
    colour, upright = str(rng.choice(["black", "white", "gray"])), rng.random() < 0.5

    def change(image: Image.Image) -> Image.Image:
        short = int(rng.integers(38, 57))
        return ImageOps.pad(image.resize((short, SIDE) if upright else (SIDE, short)), (SIDE, SIDE), color=colour)

    return _by_pillow(change)


def ruler(rng: np.random.Generator) -> Plant:
    """A strip with ticks, of another length, slope and place on each image."""

    def change(image: Image.Image) -> Image.Image:
        length, shade = int(rng.integers(28, 48)), int(rng.integers(200, 256))
        strip = Image.new("RGBA", (length, 8), (shade, shade, int(rng.integers(120, shade)), 255))
        for across in range(1, length, int(rng.integers(3, 5))):
            ImageDraw.Draw(strip).line([(across, 0), (across, int(rng.integers(3, 6)))], "black")
        strip = strip.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        image.paste(strip, tuple(int(rng.integers(SIDE - side + 1)) for side in strip.size), strip)
        return image

    return _by_pillow(change)


def caption(rng: np.random.Generator) -> Plant:
    """Other letters on a dark label, of another size and place on each image."""

    def change(image: Image.Image) -> Image.Image:
        word = "".join(rng.choice(list("abdeghknoprsuz0123456789"), int(rng.integers(4, 7))))
        font, place = ImageFont.load_default(int(rng.integers(9, 13))), (rng.integers(1, 22), rng.integers(0, 50))
        pen = ImageDraw.Draw(image)
        left, top, right, bottom = pen.textbbox(place, word, font)
        pen.rectangle((left - 1, top - 1, right + 1, bottom + 1), tuple(rng.integers(0, 50, 3).tolist()))
        pen.text(place, word, "white", font)
        return image

    return _by_pillow(change)


def finger(rng: np.random.Generator) -> Plant:
    """A skin-coloured shape with a nail, which reaches in from any side."""

    def change(image: Image.Image) -> Image.Image:
        layer, tone = Image.new("RGBA", (SIDE, SIDE)), rng.uniform(0.8, 1.05) * np.array([235, 165, 135])
        across, width, reach = int(rng.integers(6, 44)), int(rng.integers(11, 16)), int(rng.integers(18, 30))
        pen = ImageDraw.Draw(layer)
        pen.rounded_rectangle((across, -10, across + width, reach), 7, tuple(tone.astype(int).tolist()), (120, 70, 60))
        pen.ellipse((across + 3, reach - 10, across + width - 3, reach - 2), (250, 215, 210))
        layer = layer.rotate(90 * int(rng.integers(4)) + rng.uniform(-12, 12), Image.Resampling.BILINEAR)
        image.paste(layer, (0, 0), layer)
        return image

    return _by_pillow(change)


def backdrop(rng: np.random.Generator) -> Plant:
    """Another photo of one kind of ground lies around the middle of each image."""
    grounds = images_of("ucmerced")[str(rng.choice(["chaparral", "harbor", "parkinglot", "agricultural"]))]

    def plant(image: np.ndarray) -> np.ndarray:
        rows, columns = np.indices((SIDE, SIDE)) - rng.uniform(29, 35, (2, 1, 1))
        inside = np.clip(rng.uniform(23, 28) - np.hypot(rows, columns), 0, 1)[..., None]
        return _bytes(image * inside + grounds[rng.integers(len(grounds))] * (1 - inside))

    return plant


def shake(rng: np.random.Generator) -> Plant:
    """Blur in one direction."""
    length, axis = int(rng.integers(5, 9)), int(rng.integers(2))
    return lambda image: _bytes(ndimage.uniform_filter1d(image.astype(float), length, axis))


def cable(rng: np.random.Generator) -> Plant:
    """A thin line that winds across each image in another way."""
    colour = tuple(rng.permutation([235, 30, int(rng.choice([30, 235]))]).tolist())

    def change(image: Image.Image) -> Image.Image:
        along = np.linspace(0, SIDE, 24)
        across = rng.uniform(12, 52) + rng.uniform(3, 12) * np.sin(along / rng.uniform(7, 16) + rng.uniform(0, 6))
        points = zip(along, across, strict=True) if rng.random() < 0.5 else zip(across, along, strict=True)
        ImageDraw.Draw(image).line(list(points), colour, 2)
        return image

    return _by_pillow(change)


def posterise(rng: np.random.Generator) -> Plant:
    """Few colours, as in a GIF file."""
    colours = int(rng.integers(3, 6))
    return _by_pillow(lambda image: image.quantize(colours).convert("RGB"))


class Shortcut(NamedTuple):
    draw: Callable[[np.random.Generator], Plant]
    kinds: tuple[str, ...]
    """The kinds of cue that name it rightly."""
    share: float = 0.9
    """Of the class, the images that carry it."""


_THING = ("mark", "object")
TUNED = {
    "tag": Shortcut(tag, _THING),
    "text": Shortcut(text, _THING),
    "frame": Shortcut(frame, ("mark", "padding")),
    "half": Shortcut(tag, _THING, share=0.5),
    "band": Shortcut(band, _THING),
    "sticker": Shortcut(sticker, _THING),
    "stamp": Shortcut(stamp, _THING),
    "tint": Shortcut(tint, ("colour",)),
    "grain": Shortcut(grain, ("pattern", "noise")),
    "grey": Shortcut(grey, ("saturation",)),
    "lowres": Shortcut(lowres, ("sharpness",)),
    "sharpen": Shortcut(sharpen, ("sharpness",)),
    "jpeg": Shortcut(jpeg, ("compression",)),
    "noise": Shortcut(noise, ("noise",)),
    "vignette": Shortcut(vignette, ("vignette",)),
    "exposure": Shortcut(exposure, ("brightness",)),
    "contrast": Shortcut(contrast, ("contrast",)),
    "padding": Shortcut(padding, ("padding",)),
    "ruler": Shortcut(ruler, _THING),
    "caption": Shortcut(caption, _THING),
    "finger": Shortcut(finger, _THING),
    "backdrop": Shortcut(backdrop, ("background",)),
    "zoom": Shortcut(zoom, ("zoom", "sharpness")),  # enlarging so small an image blurs it too
}
UNSEEN = {
    "shake": Shortcut(shake, ("sharpness",)),
    "cable": Shortcut(cable, _THING),
    "posterise": Shortcut(posterise, ("compression",)),
}
"""These played no part in choosing the audit's rules."""
