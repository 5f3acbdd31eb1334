"""Marks that recur nearly unchanged, such as a tag or a watermark: at one place, or anywhere in the image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, covered, side_of, widened
from xaicore.audit.second_opinion import Describer

_MOST_BANDS = 16
_CLEAR_STEP = 0.4
"""A step of this many band spreads between neighbouring pixels counts almost as a full edge."""

Shift = tuple[int, int]


@dataclass(frozen=True, eq=False, kw_only=True)
class Mark(Pasted):
    kind = "mark"

    words: str
    """Its name, which says where it lies."""
    band_spreads: np.ndarray
    """Pixels are compared in these units."""

    @property
    def id(self) -> str:
        return "-".join(word for word in self.words.split() if word not in ("at", "the", "in", "that"))

    @property
    def name(self) -> str:
        return self.words

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        """Cover a margin too, since letters that are painted over stroke by stroke can still be read."""
        return covered(picture.pixels, widened(mask, max(1, side_of(mask) // 32)), blank)


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedMark(Mark):
    template: np.ndarray
    """The values of the pixels in its mask."""
    limit: float
    """An image carries it if those pixels differ by no more than this, on average."""

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        mask = self.masks[0]
        found = differences(pictures, mask, self.template, self.band_spreads)
        return [mask if difference <= self.limit else None for difference in found]


def differences(pictures: Sequence[Picture], mask: np.ndarray, template: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return how far each image's pixels in an H×W×C mask lie from a template's."""
    return np.array([np.abs((picture.pixels / spreads)[mask] - template).mean() for picture in pictures])


@dataclass(frozen=True, eq=False, kw_only=True)
class RoamingMark(Mark):
    outline: np.ndarray
    """What ``outlines`` gives for the mark alone."""
    stencil: np.ndarray
    """Its mask, at the place that ``outline`` has it."""
    limit: float
    """An image carries it if this share of its outline is seen."""

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        masks = []
        for picture in pictures:
            [(share, shift)] = matches(self.outline, spectra_of(outlines(picture, self.band_spreads)[None]))
            masks.append(np.roll(self.stencil, shift, (0, 1)) if share >= self.limit else None)
        return masks


def outlines(picture: Picture, spreads: np.ndarray) -> np.ndarray:
    """Return which way each band steps down and across at each pixel, which the ground under a mark hardly changes."""
    values = picture.pixels / spreads
    if values.shape[2] > _MOST_BANDS:
        values = np.stack([part.mean(axis=2) for part in np.array_split(values, _MOST_BANDS, axis=2)], axis=2)
    step = max(1, round(side_of(values) / 96))
    down = np.roll(values, -step, axis=0) - values
    across = np.roll(values, -step, axis=1) - values
    down[-step:] = 0
    across[:, -step:] = 0
    return np.tanh(np.concatenate([down, across], axis=2) / _CLEAR_STEP)


def spectra_of(images: np.ndarray) -> np.ndarray:
    return fft.rfft2(images, axes=(1, 2))


def matches(outline: np.ndarray, spectra: np.ndarray) -> list[tuple[float, Shift]]:
    """Return for each image the largest share of an outline that is seen in it, and how far that is shifted."""
    products = np.einsum("nhwc,hwc->nhw", spectra, fft.rfft2(outline, axes=(0, 1)).conj())
    shares = fft.irfft2(products, outline.shape[:2]) / (np.square(outline).sum() or 1)
    return [(float(by_shift.max()), divmod(int(by_shift.argmax()), by_shift.shape[1])) for by_shift in shares]
