"""A second opinion on what belongs to a class: a linear probe on frozen, general-purpose features.

The features are those of MobileNetV3 as it was trained on ImageNet, so they owe nothing to the audited images.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from xaicore.audit.pictures import Picture
from xaicore.config import ModelOptions
from xaicore.data import pixels
from xaicore.data.display import BandDisplay
from xaicore.engine.backbone import Backbone
from xaicore.engine.network import Network
from xaicore.models import loading
from xaicore.models.inputs import ImageKind
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched
from xaicore.sizes import Size, size_of

_SIDE = 128
"""Images are scaled to about the area of a square with this side."""
_CELL = 8
"""The side of a cell at that scale."""
_LOCAL_BLOCKS = (0, 1, 2, 3)
"""The stages of MobileNetV3 that see little more than a cell's neighbourhood."""
_LOCAL_FEATURES = 2 * (16 + 24 + 40 + 80)
_WHOLE_FEATURES = 960
_SHRINKAGE = 0.1


def grid_of(size: Size) -> Size:
    """Return the rows and columns of cells into which an image of that size is divided."""
    factor = _SIDE / size.area**0.5
    return Size(*(2 * max(1, round(side * factor / _CELL / 2)) for side in size))


class _Features(nn.Module):
    """Gives the features of the whole image, followed by those of each cell."""

    def __init__(self, mobilenet: Any) -> None:
        super().__init__()
        self.stem = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1)
        self.blocks = mobilenet.blocks

    def forward(self, x: Tensor) -> Tensor:
        grid = grid_of(Size(*x.shape[2:]))
        x = functional.interpolate(x, (grid.height * _CELL, grid.width * _CELL), mode="bilinear", antialias=True)
        x = self.stem(x.contiguous(memory_format=torch.channels_last))
        local = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in _LOCAL_BLOCKS:  # these outputs have no activation, so each sign is a feature of its own
                local += [_on_grid(x.relu(), grid), _on_grid((-x).relu(), grid)]
        cells = torch.cat(local, dim=1).permute(0, 2, 3, 1)
        return torch.cat([x.mean(dim=(2, 3)), cells.flatten(1)], dim=1)


def _on_grid(values: Tensor, grid: Size) -> Tensor:
    if values.shape[2] > grid.height:
        return functional.avg_pool2d(values, values.shape[2] // grid.height)
    return functional.interpolate(values, tuple(grid), mode="bilinear")


def load(device: torch.device) -> Model:
    """Return the general-purpose model. Its weights are downloaded on first use."""
    size = Size(_SIDE, _SIDE)
    images = ImageKind(name="The second opinion", bands=3, side=_SIDE)
    mobilenet = loading.load("mobilenet", ModelOptions(), device, images=images, headless_at=size)
    backbone = Backbone.sized(_Features(mobilenet.backbone.module), mobilenet.name, device, (3, *size), pad=True)
    return replace(mobilenet, network=Network(backbone), outputs=_outputs(size))


def _outputs(size: Size) -> int:
    return _WHOLE_FEATURES + grid_of(size).area * _LOCAL_FEATURES


@dataclass(frozen=True, eq=False)
class Description:
    whole: np.ndarray
    cells: np.ndarray
    """Rows × columns × features."""


@dataclass(frozen=True, eq=False)
class Describer:
    """Turns images of any size and band count into general-purpose features."""

    model: Model
    display: BandDisplay
    watch: Watch = unwatched
    _known: "WeakKeyDictionary[Picture, Description]" = field(default_factory=WeakKeyDictionary)

    def described(self, pictures: Sequence[Picture]) -> list[Description]:
        """Describe untouched pictures, each only once."""
        new = [picture for picture in pictures if picture not in self._known]
        self._known.update(zip(new, self._describe(picture.pixels for picture in new), strict=True))
        return [self._known[picture] for picture in pictures]

    def cells(self, pictures: Sequence[Picture]) -> np.ndarray:
        """Return images × cells × features, for untouched pictures."""
        cells = np.stack([description.cells for description in self.described(pictures)])
        return cells.reshape(len(cells), -1, cells.shape[-1])

    def whole(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Return a row of features for each image."""
        return np.array([description.whole for description in self._describe(images)])

    def _describe(self, images: Iterable[np.ndarray]) -> Iterable[Description]:
        """The network sees the bands that are shown. The means of all bands are added, so that none is unseen."""
        shown = list(self.display.shown) * (3 // len(self.display.shown))
        waiting = iter(images)
        while batch := list(islice(waiting, self.model.backbone.batch)):
            size = size_of(batch[0])
            grid = grid_of(size)
            model = replace(self.model, outputs=_outputs(size))
            rows = model.predict((image[..., shown].clip(0, 1) for image in batch), self.watch).astype(np.float32)
            for image, row in zip(batch, rows, strict=True):
                bands = pixels.resize(image, grid, "box")
                yield Description(
                    whole=np.concatenate([row[:_WHOLE_FEATURES], bands.mean(axis=(0, 1))]),
                    cells=np.concatenate([row[_WHOLE_FEATURES:].reshape(*grid, -1), bands], axis=2),
                )


def covariance_factor(cells: np.ndarray) -> np.ndarray:
    """Return the lower Cholesky factor of the covariance of those cells' features, shrunk toward its diagonal."""
    centred = (cells - cells.mean(axis=(0, 1))).reshape(-1, cells.shape[-1])
    covariance = (centred.T @ centred).astype(float) / len(centred)
    variances = np.diag(covariance)
    return np.linalg.cholesky(covariance + _SHRINKAGE * np.diag(variances + 0.01 * variances.mean() + 1e-9))


class Probe:
    """Tells one class from the rest. Its score is above 0 for an image that it takes for the class."""

    def __init__(self, own: np.ndarray, others: np.ndarray) -> None:
        rows = np.concatenate([own, others])
        self._mean = rows.mean(axis=0)
        self._spread = rows.std(axis=0) + rows.std(axis=0).mean()  # a feature that hardly varies gets no large weight
        is_own = np.arange(len(rows)) < len(own)
        self._fitted = LogisticRegression(C=0.1, class_weight="balanced").fit(self._scaled(rows), is_own)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self._mean) / self._spread

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self._fitted.decision_function(self._scaled(rows))
