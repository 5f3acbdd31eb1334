"""Scaling and cropping a decoded image to the size that a model takes."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from xaicore.data import pixels
from xaicore.data.raster import Raster
from xaicore.sizes import SIDES, Size, size_of

_LONGEST_STRIP = 16
"""How many times longer than wide an image may be before its ends, far outside any crop, are cut off unscaled."""
_SIZE_FIELDS = ("size", "crop", "scaled")
_ALWAYS_STORED = ("size", "bands", "sensor", "crop")


@dataclass(frozen=True)
class Framing:
    """How an image of any size becomes the height×width×bands pixels that a model is given."""

    size: Size
    bands: int
    sensor: bool = False
    """Measurements keep their values. Pictures are scaled so that white is 1."""
    crop: Size | None = None
    """The central part that is kept, in the file's own pixels. None keeps the whole image."""
    resize: str = "bicubic"
    """The interpolation, by Pillow's name."""
    scaled: Size | None = None
    """The image is scaled until it just covers this, and the central ``size`` is kept. None scales it to ``size``."""
    squeezed: bool = False
    """The image is scaled to exactly ``scaled``, whatever its proportions."""
    rounds_down: bool = False
    """A centre between two pixels is rounded down, as transformers does. torchvision and timm round to even."""

    def stored(self) -> dict[str, Any]:
        """Return the fields as a results file holds them.

        Ids are digests of this. So a square is one number, and a field that format 1 lacked is left out unless it
        differs from its default.
        """
        defaults = asdict(Framing(self.size, self.bands))
        fields = {key: value for key, value in asdict(self).items() if key in _ALWAYS_STORED or value != defaults[key]}
        return fields | {key: fields[key].option for key in _SIZE_FIELDS if fields.get(key)}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Framing":
        """Read what ``stored`` gave. The file may be anyone's, so sizes that would exhaust memory are refused."""
        sizes: dict[str, Any] = {key: Size.of(fields[key]) for key in _SIZE_FIELDS if fields.get(key) is not None}
        framing = cls(**fields | sizes)
        scaled = framing.scaled or framing.size
        longest = max(*framing.size, *(framing.crop or ()), max(scaled) // 4)
        if min(framing.size) < 2 or longest > SIDES[-1]:
            raise ValueError("image size out of range")
        covers = scaled.height >= framing.size.height and scaled.width >= framing.size.width
        if framing.resize.upper() not in Image.Resampling.__members__ or not covers:
            raise ValueError("unknown framing")
        return framing

    def with_choices(self, resize: str | None, crop: float | tuple[float, float] | None) -> "Framing":
        """Apply ``--resize`` and ``--crop``, where they are given. A radar chip is cropped already."""
        framing = replace(self, resize=resize or self.resize)
        if crop is None or self.crop:
            return framing
        # The tenth of a pixel undoes the rounding of a share such as 224 / 236.
        scaled = Size.of((np.divide(self.size, crop) + 0.1).astype(int).tolist()) if crop else None
        return replace(framing, scaled=scaled, squeezed=False, rounds_down=False)

    def frame(self, raster: Raster) -> np.ndarray:
        """Return H×W×C: uint8 for an 8-bit picture, and otherwise float32 with NaN for no data."""
        if self.sensor:
            values = raster.values.astype(np.float32)
        elif raster.eight_bit is not None:
            values = raster.eight_bit
        else:
            values = (raster.values.astype(np.float32) / np.float32(raster.white)).clip(0, 1)
        values = self._fitted(values, self.resize)
        if values.shape[2] == 1 and self.bands == 3:
            values = values.repeat(3, axis=2)
        if self.sensor or values.dtype == np.uint8:
            return values
        return values.clip(0, 1)

    def whole(self, raster: Raster, longest: int) -> np.ndarray:
        """Return all of an image in its own proportions, as ``frame`` gives values. No side is longer than that."""
        size = size_of(raster.values).shrunk_to(longest)
        return Framing(size, self.bands, self.sensor).frame(raster)

    def frame_region(self, mask: np.ndarray) -> np.ndarray:
        """Frame an H×W bool mask. A region too small to fill any pixel keeps the pixel that it covers most."""
        cover = self._fitted(mask.astype(np.float32)[..., None], "box")[..., 0]
        return (cover > 0) & (cover >= min(0.5, cover.max()))

    def magnification(self, image: Size) -> tuple[float, float]:
        """Return how many pixels, down and across, one pixel of an image of that size becomes."""
        source = self.crop or image
        scaled = self.scaled or self.size
        if self.scaled and not self.squeezed:
            scaled = _covering(source, self.scaled)
        return scaled.height / source.height, scaled.width / source.width

    def window(self, image: Size) -> tuple[int, int, Size]:
        """Return the top, the left and the size of the part of an image that the model sees. It may reach outside."""
        down, across = self.magnification(image)
        seen = Size(max(1, round(self.size.height / down)), max(1, round(self.size.width / across)))
        return (image.height - seen.height) // 2, (image.width - seen.width) // 2, seen

    def describe(self) -> str:
        """Say what is done to images, in words that follow "Images are"."""
        if self.crop:
            cut = f"cut to their central {_in_words(self.crop)}"
            return cut if self.crop == self.size else f"{cut} and scaled to {_in_words(self.size)} ({self.resize})"
        if self.scaled is None:
            return f"scaled whole to {_in_words(self.size, ' square')} ({self.resize}), with no crop"
        if self.squeezed:
            scaled = _in_words(self.scaled, " square")
        elif self.scaled.is_square:
            scaled = f"{self.scaled} px on the shorter side"
        else:
            scaled = f"cover {_in_words(self.scaled)}"
        return f"scaled to {scaled} ({self.resize}), cropped to the central {_in_words(self.size)}"

    def _fitted(self, values: np.ndarray, how: str) -> np.ndarray:
        """Scale and crop as torchvision's Resize and CenterCrop do."""
        if self.crop:
            values = _centre(values, self.crop)
        if self.scaled is None:
            return pixels.resize(values, self.size, how)
        if self.squeezed:
            values = pixels.resize(values, self.scaled, how)
        else:
            values = _without_far_ends(values, self.scaled)
            values = pixels.resize(values, _covering(size_of(values), self.scaled), how)
        top = self._margin(values.shape[0] - self.size.height)
        left = self._margin(values.shape[1] - self.size.width)
        return np.ascontiguousarray(values[top : top + self.size.height, left : left + self.size.width])

    def _margin(self, spare: int) -> int:
        return spare // 2 if self.rounds_down else round(spare / 2)


def _in_words(size: Size, if_square: str = "") -> str:
    if size.is_square:
        return f"{size} px{if_square}"
    return f"{size.height} px high and {size.width} px wide"


def _covering(image: Size, wanted: Size) -> Size:
    """Return the smallest size with the image's proportions that covers ``wanted``."""
    if wanted.is_square:  # torchvision's Resize rounds down, and timm's ResizeKeepRatio to the nearest pixel
        return Size(*(int(wanted.height * side / min(image)) for side in image))
    ratio = min(image.height / wanted.height, image.width / wanted.width)
    return Size(*(round(side / ratio) for side in image))


def _without_far_ends(values: np.ndarray, wanted: Size) -> np.ndarray:
    height, width = size_of(values)
    longest = _LONGEST_STRIP * min(height, width) * max(wanted) // min(wanted)
    top = max(0, height - longest) // 2
    left = max(0, width - longest) // 2
    return values[top : height - top, left : width - left]


def _centre(values: np.ndarray, size: Size) -> np.ndarray:
    """Return the central part, mirrored outward where the image is smaller."""
    gaps = [max(0, wanted - length) for wanted, length in zip(size, size_of(values), strict=True)]
    padding = [(gap // 2, gap - gap // 2) for gap in gaps]
    values = np.pad(values, [*padding, (0, 0)], mode="symmetric")
    top = (values.shape[0] - size.height) // 2
    left = (values.shape[1] - size.width) // 2
    return values[top : top + size.height, left : left + size.width]
