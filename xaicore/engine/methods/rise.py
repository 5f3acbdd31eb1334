"""RISE (Petsiuk, Das and Saenko 2018): the mean logit under random soft masks, weighted by how far each shows a pixel.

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

_SHIFTS = 2
"""A mask's row starts with its vertical and its horizontal shift."""
_SPARE_NODES = 2
"""A side has one node more than it has cells, and another for the shift."""
_MASKS_AT_ONCE = 256
_LEAST_EXPOSURE = 1e-9
"""It keeps a pixel that no mask showed from dividing by 0."""


def _interpolation(shifts: Tensor, pixels: int, nodes: int) -> Tensor:
    """Return the N×pixels×nodes weights of linear interpolation along one axis, for N shifts in cells."""
    cells = nodes - _SPARE_NODES
    pixel_centres = (torch.arange(pixels, device=shifts.device) + 0.5) / pixels * cells
    positions = pixel_centres[:, None] + shifts[:, None, None]
    distances = (positions - torch.arange(nodes, device=shifts.device)).abs()
    return (1 - distances).relu()


def _factors(rows: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Return the N×H×nodes and N×nodes×W matrices whose products are the masks."""
    nodes = isqrt(rows.shape[1] - _SHIFTS)
    grids = rows[:, _SHIFTS:].view(-1, nodes, nodes)
    vertical = _interpolation(rows[:, 0], shape[0], nodes)
    horizontal = _interpolation(rows[:, 1], shape[1], nodes)
    return vertical @ grids, horizontal.mT


class _ShiftedGrids(Masks):
    """A row is a shift down and across, in cells, and then a square grid of 0 and 1, which is enlarged bilinearly."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        left, right = _factors(rows, shape)
        return torch.bmm(left, right)


def _weighted_sums(rows: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> Tensor:
    """Return S×H×W sums of the N masks, one for each column of the N×S weights, without building any mask."""
    sums = torch.zeros(weights.shape[1], *shape, dtype=torch.float64)
    for start in range(0, len(rows), _MASKS_AT_ONCE):
        chunk = slice(start, start + _MASKS_AT_ONCE)
        left, right = _factors(torch.from_numpy(rows[chunk]).double(), shape)
        chunk_weights = torch.from_numpy(weights[chunk]).T[..., None, None]
        sums += torch.einsum("snhk,nkw->shw", chunk_weights * left, right)
    return sums


def explain(output: TargetOutput, settings: RiseSettings, seed: int) -> Attribution:
    nodes = settings.cells + _SPARE_NODES
    rows = np.random.default_rng(seed).random((settings.samples, _SHIFTS + nodes**2), np.float32)
    rows[:, _SHIFTS:] = rows[:, _SHIFTS:] < settings.shown
    logits = output.values(_ShiftedGrids(rows))
    logits -= logits[0]  # so that a constant model gives exactly 0
    weights = np.stack([logits - logits.mean(), np.ones(len(rows))], axis=1)
    weighted_by_logit, exposure = _weighted_sums(rows, weights, output.shape)
    mean_when_shown = (weighted_by_logit / exposure.clamp(min=_LEAST_EXPOSURE)).numpy()
    # The overall mean holds a cell's effect for the share of the masks that show it, so only the rest stands out.
    effect_of_cell = mean_when_shown / (1 - settings.shown)
    pixels_per_cell = output.shape.area / settings.cells**2
    return Attribution(effect_of_cell / pixels_per_cell)
