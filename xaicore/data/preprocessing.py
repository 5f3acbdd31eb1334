"""The one way from an image file to a model's input, whichever command asks."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xaicore.data import images, pixels
from xaicore.data.display import BandDisplay
from xaicore.data.framing import Framing
from xaicore.data.raster import Raster
from xaicore.errors import UserError
from xaicore.sizes import Size, size_of

_TIMES_DIMMER, _TIMES_BRIGHTER = 100, 20
"""How far below and above a model's usual sensor values an image may lie. Water is dark."""


@dataclass(frozen=True)
class Preprocessing:
    """Two steps: ``frame`` gives the pixels that are stored and shown, and ``normalise`` the model's input."""

    framing: Framing
    mean: tuple[float, ...]
    std: tuple[float, ...]
    display: BandDisplay

    @property
    def size(self) -> Size:
        return self.framing.size

    @property
    def shape(self) -> tuple[int, int, int]:
        """The bands, height and width of the model's input."""
        return self.framing.bands, *self.size

    @property
    def values_per_image(self) -> int:
        return self.framing.bands * self.size.area

    @property
    def blank(self) -> np.ndarray:
        """The value of each band that becomes zero when it is normalised."""
        return np.array(self.mean, np.float32)

    def frame(self, raster: Raster) -> np.ndarray:
        """Scale and crop a decoded image to H×W×C."""
        return self.framing.frame(raster)

    def normalise(self, framed: np.ndarray) -> np.ndarray:
        """Turn framed H×W×C pixels into the model's C×H×W input."""
        return pixels.normalise(framed, self.mean, self.std)

    def without_gaps(self, framed: np.ndarray) -> np.ndarray:
        """Return framed pixels as floats, with blank where they have no data."""
        values = pixels.as_float(framed)
        return np.where(np.isnan(values), self.blank, values)

    def read(self, image: Any, name: str = "") -> tuple[np.ndarray, list[str]]:
        """Frame a lone image: a path, a file's bytes, a PIL image or an H×W×C array.

        No dataset vouches for it, so it is checked against the model first. The sentences say what was done to it.
        """
        _, framed, notes = self.read_whole(image, name)
        return framed, notes

    def read_whole(self, image: Any, name: str = "") -> tuple[Raster, np.ndarray, list[str]]:
        """Return what ``read`` does, after the image as it was before it was framed."""
        if isinstance(image, str | os.PathLike):
            name = name or str(image)
            raster = images.read_image(Path(image).expanduser(), name, thin=True)
        else:
            name = name or "The image"
            raster = images.read_image(image, name, thin=True) if isinstance(image, bytes) else images.in_memory(image)
        original = self._size_in_file(raster, name)
        raster, notes = self._in_range(self._with_model_bands(raster, name))
        framed = self.frame(raster)
        self._check_units(framed, name)
        return raster, framed, notes + self._describe_scaling(original)

    def _size_in_file(self, raster: Raster, name: str) -> Size:
        decoded = size_of(raster.values)
        if not raster.sides:
            return decoded
        original = Size(*sorted(raster.sides, reverse=decoded.height > decoded.width))
        if self.framing.crop:  # the image was thinned, so a crop in its own pixels can no longer be taken
            raise UserError(
                f"{name} is {original.width}×{original.height} pixels, and this model takes chips. "
                "Cut out the target first."
            )
        return original

    def _with_model_bands(self, raster: Raster, name: str) -> Raster:
        wanted = self.framing.bands
        bands = raster.values.shape[2]
        if bands == 3 and wanted == 1 and (raster.values == raster.values[..., :1]).all():
            return Raster(raster.values[..., :1], raster.white)
        grey_for_colour = bands == 1 and wanted == 3 and not self.framing.sensor
        if bands != wanted and not grey_for_colour:
            raise UserError(
                f"{name} has {bands} {'band' if bands == 1 else 'bands'}, and this model takes {wanted}. "
                "Choose a model trained on such images, or save the image with those bands."
            )
        if raster.values.dtype.kind == "f" and np.isnan(raster.values).all():
            raise UserError(f"{name} has no data: every pixel is marked as missing.")
        return raster

    def _in_range(self, raster: Raster) -> tuple[Raster, list[str]]:
        if self.framing.sensor:
            takes_eight_bits = 1 < max(self.display.high) <= 255
            if takes_eight_bits and raster.eight_bit is not None:  # an 8-bit chip that was saved at another depth
                return Raster(raster.eight_bit, 255), []
        elif raster.kind != "picture":
            low, high = np.nanpercentile(raster.values, (2, 98))
            stretched = (raster.values.astype(np.float32) - low) / ((high - low) or 1)
            note = "Its sensor values were stretched between their 2nd and 98th percentiles."
            return Raster(stretched.clip(0, 1), 1.0), [note]
        return raster, []

    def _check_units(self, framed: np.ndarray, name: str) -> None:
        if not self.framing.sensor:
            return
        usual = max(float(np.abs(ends).mean()) for ends in (self.display.low, self.display.high))
        found = float(np.nanmean(np.abs(framed)))
        if not usual / _TIMES_DIMMER < found < usual * _TIMES_BRIGHTER:
            raise UserError(
                f"The values of {name} are far outside what this model was trained on: about {found:.3g}, where its "
                f"images reach about {usual:.4g}. Save it in the same units."
            )

    def _describe_scaling(self, original: Size) -> list[str]:
        framing = self.framing
        given = f"{original.width}×{original.height}"
        same_proportions = original.height * self.size.width == original.width * self.size.height
        if framing.crop and original != framing.crop:
            return [f"This model sees only the central {_in_pixels(framing.crop)} of {given}."]
        if framing.scaled and (framing.scaled != self.size or not same_proportions):
            return [f"The {given} image was {framing.describe()}, as this model wants."]
        if original != self.size:
            verb = "scaled" if same_proportions else "squeezed"
            return [f"The whole {given} image was {verb} to {_in_pixels(self.size)}."]
        return []


def _in_pixels(size: Size) -> str:
    """Give a size as picture viewers do, with the width first, since it stands beside that of a file."""
    return f"{size} pixels square" if size.is_square else f"{size.width}×{size.height} pixels"
