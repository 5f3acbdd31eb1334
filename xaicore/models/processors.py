"""What a transformers image processor does. Each class reads its settings in its own way, so it is tried."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image

from xaicore.data import pixels
from xaicore.data.framing import Framing
from xaicore.data.raster import Raster
from xaicore.models.opened import Opened
from xaicore.sizes import Size

_TRIAL_SIZES = ((181, 243), (263, 190), (200, 307))
"""At any scale, one of these has its centre between two pixels."""
_UNLIKE_OURS = "Its processor does more than scale and crop, so its answers here may differ from its own."


def _processed(processor: Any, picture: np.ndarray) -> np.ndarray:
    return processor(Image.fromarray(picture), return_tensors="pt")["pixel_values"][0].to(torch.float64).numpy()


def _plain_colour(processor: Any, colour: int | tuple[int, int, int]) -> np.ndarray:
    return _processed(processor, np.full((64, 64, 3), colour, np.uint8))


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values)


def _likely_framings(processor: Any, size: Size) -> list[Framing]:
    """The first scales the whole image."""
    resize = Image.Resampling(int(getattr(processor, "resample", None) or 0)).name.lower()
    settings = {key: side for key, side in dict(getattr(processor, "size", None) or {}).items() if side}
    stated = [size, *map(Size.of, settings.values())]
    if "height" in settings and "width" in settings:
        stated.append(Size(settings["height"], settings["width"]))
    shares = (1, 224 / 256, getattr(processor, "crop_pct", None) or 1)
    scaled = {Size(int(each.height / share), int(each.width / share)) for each, share in product(stated, shares)}
    covering = sorted(each for each in scaled if each.height >= size.height and each.width >= size.width)
    cropping = [
        Framing(size, 3, resize=resize, scaled=each, squeezed=squeezed, rounds_down=rounds_down)
        for each, squeezed, rounds_down in product(covering, (False, True), (True, False))
    ]
    return [Framing(size, 3, resize=resize), *cropping]


def measure(opened: Opened, processor: Any) -> Opened:
    """Add the size, normalisation, order of colours, scaling and crop that the processor is seen to use."""
    black = _plain_colour(processor, 0)
    size = Size.of(black.shape[-2:])
    blue_first = bool((_plain_colour(processor, (255, 0, 0)) - black)[-1].mean() > 0)
    as_rgb = slice(None, None, -1 if blue_first else 1)
    offset = black.mean(axis=(1, 2))[as_rgb]
    gain = (_plain_colour(processor, 255) - black).mean(axis=(1, 2))[as_rgb]
    mean = _rounded(-offset / gain)
    std = _rounded(1 / gain)

    rng = np.random.default_rng(0)
    trials = [pixels.resize(rng.integers(40, 216, (40, 40, 3), np.uint8), shape) for shape in _TRIAL_SIZES]
    theirs = [_processed(processor, trial)[as_rgb] for trial in trials]

    def error(framing: Framing) -> float:
        """Return the mean difference on the worst trial, as a share of white."""
        ours = [pixels.normalise(framing.frame(Raster(trial, 255)), mean, std) for trial in trials]
        pairs = zip(ours, theirs, strict=True)
        return max(np.abs(a - b).mean() * std[0] if a.shape == b.shape else 1 for a, b in pairs)

    framings = _likely_framings(processor, size)
    best = min(framings, key=error)
    if error(best) > 1 / 255:
        best = framings[0]
        opened = replace(opened, notes=(_UNLIKE_OURS,))
    return replace(
        opened,
        size=size,
        mean=mean,
        std=std,
        resize=best.resize,
        blue_first=blue_first,
        crop=(size.height / best.scaled.height, size.width / best.scaled.width) if best.scaled else 0,
        squeezed=best.squeezed,
        rounds_down=best.rounds_down,
    )
