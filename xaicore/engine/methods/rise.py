"""RISE (Petsiuk, Das and Saenko 2018): the mean answer under random soft masks, as far as they show each pixel.

The paper divides by how often a pixel is expected to show. Dividing by how often it did needs far fewer masks.
"""

from math import isqrt

import numpy as np
import torch
from torch import Tensor

from xaicore.catalog.methods import RiseSettings
from xaicore.engine.masks import Masks
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution

_AT_ONCE = 256


def _factors(rows: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """N×H×K and N×K×W, whose products are the masks."""
    nodes = torch.arange(isqrt(rows.shape[1] - 2), device=rows.device)
    centres = ((torch.arange(side, device=rows.device) + 0.5) / side * (len(nodes) - 2) for side in shape)
    down, across = ((1 - (at[:, None] + rows[:, n, None, None] - nodes).abs()).relu() for n, at in enumerate(centres))
    return down @ rows[:, 2:].view(-1, len(nodes), len(nodes)), across.mT


class ShiftedGrids(Masks):
    """A row is a shift down and across, in cells, and then a square grid of 0 and 1, which is enlarged smoothly."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        return torch.bmm(*_factors(rows, shape))


def explain(output: TargetOutput, settings: RiseSettings, seed: int) -> Attribution:
    rows = np.random.default_rng(seed).random((settings.samples, 2 + (settings.cells + 2) ** 2), np.float32)
    rows[:, 2:] = rows[:, 2:] < settings.shown
    logits = output.values(ShiftedGrids(rows))
    logits -= logits[0]  # so that a constant gives exactly 0
    weights = torch.from_numpy(np.stack([logits - logits.mean(), np.ones(len(rows))], axis=1))
    sums = torch.zeros(2, *output.shape, dtype=torch.float64)
    for some, their in zip(torch.from_numpy(rows).double().split(_AT_ONCE), weights.split(_AT_ONCE), strict=True):
        left, right = _factors(some, output.shape)
        sums += torch.einsum("snhk,nkw->shw", their.T[..., None, None] * left, right)
    pixels_a_cell = sums[0].numel() / settings.cells**2
    return Attribution((sums[0] / sums[1].clamp(min=1e-9)).numpy() / (1 - settings.shown) / pixels_a_cell)
