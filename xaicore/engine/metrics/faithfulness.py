"""Faithfulness Correlation (Bhatt, Weller and Moura 2020), at two scales.

The sets are drawn as ``quantus.FaithfulnessCorrelation`` draws them over a one-band grid, and its
correlation is used. That class itself asks the model about one image at a time, for each method anew.
"""

from functools import partial

import numpy as np

from xaicore.catalog.metrics import FaithfulnessSettings
from xaicore.engine import jobs
from xaicore.engine.masks import Masks, Pixels, Segments, Shared
from xaicore.engine.metrics.library import correlation_pearson
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import is_flat
from xaicore.identity.seeds import seed_for
from xaicore.records import Score


def _sets(seed: int, count: int, size: int, runs: int) -> np.ndarray:
    state = np.random.RandomState(seed)
    return np.stack([state.choice(count, min(size, count), replace=False).copy() for _ in range(runs)])


def _regions(seed: int, shape: tuple[int, int], settings: FaithfulnessSettings) -> tuple[np.ndarray, Masks]:
    rows, columns = (np.arange(side) * settings.grid // side for side in shape)
    cells = rows[:, None] * settings.grid + columns
    sets = _sets(seed, cells.max() + 1, settings.cells, settings.runs)
    stays = np.ones((len(sets), cells.max() + 1), bool)
    np.put_along_axis(stays, sets, False, axis=1)
    return sets, Segments(stays, Shared(cells))


def _pixels(seed: int, shape: tuple[int, int], settings: FaithfulnessSettings) -> tuple[np.ndarray, Masks]:
    sets = _sets(seed, shape[0] * shape[1], round((shape[0] * shape[1]) ** 0.5), settings.runs)
    return sets, Pixels(sets)


def _at_scale(tested: MapUnderTest, settings: FaithfulnessSettings, name: str) -> Score:
    output, draw = tested.output, {"faithfulness_pixels": _pixels, "faithfulness_regions": _regions}[name]
    key = (name, tested.key, settings)
    sets, masks = output.image.once(key, lambda: draw(seed_for(tested.key, name), output.shape, settings))
    cells = np.bincount(masks.basis.values.ravel(), tested.map.ravel()) if masks.basis else tested.map.ravel()
    sums = cells[sets].sum(axis=1)
    drops = output.whole()[output.column] - output.values(masks)
    if np.ptp(sums) <= 1e-12 * np.abs(tested.map).sum():
        return Score(None, "The map has the same sum in every set that was hidden.")
    if is_flat(drops):
        return Score(None, "The model's answer moved alike, whichever set was hidden.")
    return Score(float(correlation_pearson(sums, drops)))


def score(tested: MapUnderTest, settings: FaithfulnessSettings) -> Score:
    names = ["faithfulness_pixels", "faithfulness_regions"][: 1 + bool(settings.cells)]
    parts = dict(zip(names, jobs.each(partial(_at_scale, tested, settings), names), strict=True))
    values = [part.value for part in parts.values() if part.value is not None]
    if len(values) < len(parts):
        return Score(None, next(part.reason for part in parts.values() if part.reason), parts)
    return Score(float(np.mean(values)), None, parts)
