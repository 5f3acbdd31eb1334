"""JPEG compression: steps in brightness along the edges of its blocks."""

import io
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from xaicore.audit.interventions.property import Property
from xaicore.audit.pictures import Searched, blurred, grey
from xaicore.data import pixels
from xaicore.sizes import size_of

_BLOCK = 8
_SMALLEST_BLOCK = 2
"""In the model's pixels. Scaling a file down any further wipes its blocks out."""
_BEST_QUALITY, _WORST_QUALITY = 95, 6
_QUALITIES_TRIED = 7


def _blockiness(values: np.ndarray, block: float) -> float:
    """Return how much larger the steps between rows are at the edges of blocks than elsewhere, wherever those start."""
    steps = np.sqrt(np.abs(np.diff(values, axis=0))).mean(axis=1)  # the root keeps a few strong edges from deciding
    edges = np.arange(0, len(steps) - math.ceil(block), block).round().astype(int)
    if len(edges) < 2:
        return 1.0
    at_edges = max(steps[edges + start].mean() for start in range(math.ceil(block)))
    return float((at_edges + 0.01) / (np.median(steps) + 0.01))


@dataclass(frozen=True, eq=False, kw_only=True)
class Compression(Property):
    kind = "compression"
    depends_on_content = True
    words = ("less compressed", "more heavily JPEG-compressed")
    strengths = (-1.0, 1.0)
    """Above 0 the quality falls from the best to the worst. Below 0 the image is smoothed."""

    magnification: tuple[float, float]
    """An image is compressed at the size that the class's files have."""

    @classmethod
    def applies(cls, searched: Searched) -> bool:
        has_blocks = _BLOCK * min(searched.magnification) >= _SMALLEST_BLOCK
        return searched.bands in (1, 3) and not searched.is_sensor_data and has_blocks

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        return cls(is_sensor_data=False, magnification=searched.magnification)

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """Compression cannot be undone in other images."""
        return (1,)

    def measure(self, image: np.ndarray) -> float:
        """Colour is kept in blocks twice as large, which still show where a file was scaled down."""
        down, across = self.magnification
        planes = {_BLOCK: grey(image), 2 * _BLOCK: image[..., 0] - image[..., -1]}
        ratios = [_blockiness(each, side * down) * _blockiness(each.T, side * across) for side, each in planes.items()]
        return float(np.log(ratios).sum())

    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray:
        if strength < 0:
            return blurred(image, -strength)
        size = size_of(image)
        height, width = (round(side / factor) for side, factor in zip(size, self.magnification, strict=True))
        as_in_file = pixels.resize(np.rint(255 * image.clip(0, 1)).astype(np.uint8), (height, width))
        quality = round(_BEST_QUALITY * (_WORST_QUALITY / _BEST_QUALITY) ** strength)
        saved = io.BytesIO()
        Image.fromarray(as_in_file.squeeze()).save(saved, "JPEG", quality=quality)
        return pixels.as_float(pixels.resize(np.atleast_3d(np.asarray(Image.open(saved))), size))

    def matched(self, image: np.ndarray, value: float, turn: int) -> np.ndarray:
        """Try ever lower qualities. A search would end at the worst, where whole areas are flat and measure low."""
        if self.measure(image) >= value:
            return super().matched(image, value, turn)
        measured = []
        for strength in np.linspace(0, 1, _QUALITIES_TRIED + 1)[1:].tolist():
            edited = self.edit(image, strength, turn)
            measured.append((self.measure(edited), edited))
            if measured[-1][0] >= value:
                break
        return max(measured, key=lambda pair: pair[0])[1]
