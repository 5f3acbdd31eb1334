"""Faithfulness Correlation (Bhatt, Weller and Moura 2020), at two scales.

The sets are drawn as ``quantus.FaithfulnessCorrelation`` draws them over a one-band grid, and its
correlation is used. That class itself asks the model about one image at a time, for each method anew.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from xaicore.catalog.metrics import FaithfulnessSettings
from xaicore.engine import jobs
from xaicore.engine.masks import Masks, Pixels, Segments, Shared
from xaicore.engine.metrics.library import correlation_pearson
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import is_flat
from xaicore.identity.seeds import seed_for
from xaicore.records import Score
from xaicore.sizes import Size

_ROUNDING = 1e-12
"""Sums that differ by no more than this share of the map's absolute total count as equal."""


class _Subsets(NamedTuple):
    indices: np.ndarray
    """runs×size: the cells, or the pixels, that each run hides."""
    masks: Masks


def _draw_indices(seed: int, population: int, size: int, runs: int) -> np.ndarray:
    random_state = np.random.RandomState(seed)
    size = min(size, population)
    # Each draw is a view of a whole permutation, which only a copy sets free.
    return np.stack([random_state.choice(population, size, replace=False).copy() for _ in range(runs)])


def _subsets_of_cells(seed: int, image: Size, settings: FaithfulnessSettings) -> _Subsets:
    rows = np.arange(image.height) * settings.grid // image.height
    columns = np.arange(image.width) * settings.grid // image.width
    cell_of_pixel = rows[:, None] * settings.grid + columns
    cells = cell_of_pixel.max() + 1
    indices = _draw_indices(seed, population=cells, size=settings.cells, runs=settings.runs)
    stays = np.ones((settings.runs, cells), bool)
    np.put_along_axis(stays, indices, False, axis=1)
    return _Subsets(indices, Segments(stays, Shared(cell_of_pixel)))


def _subsets_of_pixels(seed: int, image: Size, settings: FaithfulnessSettings) -> _Subsets:
    indices = _draw_indices(seed, population=image.area, size=round(image.area**0.5), runs=settings.runs)
    return _Subsets(indices, Pixels(indices))


_SCALES = {"faithfulness_pixels": _subsets_of_pixels, "faithfulness_regions": _subsets_of_cells}


def _attribution_sums(heat: np.ndarray, subsets: _Subsets) -> np.ndarray:
    """Return the map's sum over what each run hides."""
    values = heat.ravel()
    cell_of_pixel = subsets.masks.basis
    if cell_of_pixel is not None:
        values = np.bincount(cell_of_pixel.values.ravel(), weights=values)
    return values[subsets.indices].sum(axis=1)


def _at_scale(tested: MapUnderTest, settings: FaithfulnessSettings, scale: str) -> Score:
    output = tested.output

    def draw() -> _Subsets:
        return _SCALES[scale](seed_for(tested.key, scale), output.shape, settings)

    subsets = output.image.once((scale, tested.key, settings), draw)
    sums = _attribution_sums(tested.map, subsets)
    drops = output.whole()[output.column] - output.values(subsets.masks)
    if np.ptp(sums) <= _ROUNDING * np.abs(tested.map).sum():
        return Score(None, "The map has the same sum in every set that was hidden.")
    if is_flat(drops):
        return Score(None, "The model's answer moved alike, whichever set was hidden.")
    return Score(float(correlation_pearson(sums, drops)))


def score(tested: MapUnderTest, settings: FaithfulnessSettings) -> Score:
    scales = list(_SCALES) if settings.cells else ["faithfulness_pixels"]
    scores = jobs.each(partial(_at_scale, tested, settings), scales)
    parts = dict(zip(scales, scores, strict=True))
    values = []
    for part in scores:
        if part.value is None:
            return Score(None, part.reason, parts=parts)
        values.append(part.value)
    return Score(float(np.mean(values)), parts=parts)
