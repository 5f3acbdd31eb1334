"""Settling a model's preprocessing. The user's options come first, then the model's files, and then its images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xaicore.config import ModelOptions
from xaicore.data import display
from xaicore.data.framing import Framing
from xaicore.data.preprocessing import Preprocessing
from xaicore.errors import UserError
from xaicore.models.opened import Opened
from xaicore.sizes import SIDES, Size

USUAL_SIZE = Size(224, 224)
_FAR = 10
"""So many deviations between the images' mean and a model's own show that it was not trained on such values."""

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
"""Each band's mean, and each band's deviation."""


@dataclass(frozen=True, kw_only=True)
class ImageKind:
    """The images that a model is loaded for."""

    name: str
    bands: int
    side: int
    """The longer side of a typical image."""
    size: Size | None = None
    """The size of a typical image, which is tried if the model takes no square."""
    sensor: bool = False
    framing: Callable[[Size], Framing] | None = None
    statistics: Callable[[Size], Normalisation] | None = None


def usual_size(opened: Opened, images: ImageKind | None) -> Size:
    """Return the size for a model whose user has named none."""
    if opened.size:
        return opened.size
    return Size.of(images.side).clipped(SIDES[0], SIDES[-1]) if images else USUAL_SIZE


def preprocessing(
    name: str, opened: Opened, options: ModelOptions, images: ImageKind | None, size: Size, headless: bool
) -> tuple[Preprocessing, bool]:
    """Return the preprocessing, and whether the module itself takes plain pixels."""
    framing = _framing(opened, options, images, size)
    mean, std = (opened.mean, opened.std) if headless else _normalisation(name, opened, options, images, framing)
    takes_pixels = not mean
    if takes_pixels:  # they are standardised on the way where that is possible, so that blank is the mean colour
        mean, std = images.statistics(size) if images and images.statistics else ((0.0,), (1.0,))
    mean = _for_each_band(mean, framing.bands)
    std = _for_each_band(std, framing.bands)
    shown = display.from_normalisation(mean, std, framing.sensor)
    return Preprocessing(framing=framing, mean=mean, std=std, display=shown), takes_pixels


def _for_each_band(values: Sequence[float], bands: int) -> tuple[float, ...]:
    return tuple(values) if len(values) == bands else (sum(values) / len(values),) * bands


def _bands(opened: Opened, images: ImageKind | None) -> int:
    kernels = (weights for weights in opened.module.parameters() if weights.ndim == 4 and len(weights) > 1)
    taken = opened.bands or next((weights.shape[1] for weights in kernels), None)
    if images is None:
        return taken or 3
    grey_for_colour = images.bands == 1 and not images.sensor and taken == 3
    return 3 if grey_for_colour else images.bands


def _framing(opened: Opened, options: ModelOptions, images: ImageKind | None, size: Size) -> Framing:
    bands = _bands(opened, images)
    if images and images.framing:
        framing = replace(images.framing(size), bands=bands)
    elif images:
        framing = Framing(size, bands, images.sensor)
    else:
        large_values = any(abs(value) > 1 for value in options.mean or opened.mean)
        framing = Framing(size, bands, sensor=bands not in (1, 3) or large_values)
    framing = framing.with_choices(opened.resize, opened.crop)
    if framing.scaled:
        framing = replace(framing, squeezed=opened.squeezed, rounds_down=opened.rounds_down)
    return framing.with_choices(options.resize, options.crop)


def _normalisation(
    name: str, opened: Opened, options: ModelOptions, images: ImageKind | None, framing: Framing
) -> Normalisation:
    """Both parts are empty where the model takes plain pixels."""
    if options.mean:
        if len(options.mean) not in (1, framing.bands):
            raise UserError(
                f"--mean and --std have {len(options.mean)} values, and the images have {framing.bands} bands."
            )
        return tuple(options.mean), tuple(options.std)
    if opened.mean and framing.sensor and not _suits_sensor(opened, images, framing):
        subject = f"{images.name} holds" if images else f"With {framing.bands} bands, the model takes"
        raise UserError(f"{subject} sensor values. Give the --mean and --std that {name} was trained with.")
    return opened.mean, opened.std


def _suits_sensor(opened: Opened, images: ImageKind | None, framing: Framing) -> bool:
    if opened.guessed or len(opened.mean) != framing.bands:
        return False
    if images is None or images.statistics is None:
        return True
    measured_mean, _ = images.statistics(framing.size)
    return bool((np.abs(np.subtract(measured_mean, opened.mean)) < _FAR * np.array(opened.std)).all())
