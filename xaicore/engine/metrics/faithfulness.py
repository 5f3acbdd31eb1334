"""Faithfulness Correlation (Bhatt, Weller and Moura 2020), at two scales.

The sets are drawn as ``quantus.FaithfulnessCorrelation`` draws them over a one-band grid, and its
correlation is used. That class itself asks the model about one image at a time, for each method anew.
"""

from functools import lru_cache

import numpy as np

from xaicore.catalog import Options
from xaicore.draws import seed_for
from xaicore.engine.metrics.case import Case
from xaicore.engine.metrics.library import correlation_pearson
from xaicore.engine.ordering import is_flat
from xaicore.records import Score

_CHUNK = 128


def grid_cells(shape: tuple[int, int], grid: int) -> np.ndarray:
    """Each pixel's cell in a grid×grid tiling."""
    rows, columns = (np.arange(side) * grid // side for side in shape)
    return rows[:, None] * grid + columns


@lru_cache(maxsize=4)
def _sets(seed: int, cells: int, size: int, runs: int) -> np.ndarray:
    state = np.random.RandomState(seed)
    return np.stack([state.choice(cells, size, replace=False) for _ in range(runs)])


def _at_scale(case: Case, name: str, cells: np.ndarray, size: int, runs: int) -> Score:
    subject, count = case.subject, int(cells.max()) + 1
    sets = _sets(seed_for(case.key, name), count, min(size, count), runs)
    sums = np.bincount(cells.ravel(), case.map.ravel(), count)[sets].sum(axis=1)
    drops = []
    for chunk in np.split(sets, range(_CHUNK, runs, _CHUNK)):
        stays = np.ones((len(chunk), count), bool)
        np.put_along_axis(stays, chunk, False, axis=1)
        drops.extend(subject.whole()[subject.target] - subject.logits(stays.take(cells, 1))[:, subject.target])
    if np.ptp(sums) <= 1e-12 * np.abs(case.map).sum():
        return Score(None, "The map has the same sum in every set that was hidden.")
    if is_flat(np.array(drops)):
        return Score(None, "The model's answer moved alike, whichever set was hidden.")
    return Score(float(correlation_pearson(sums, np.array(drops))))


def score(case: Case, settings: Options) -> Score:
    shape = case.subject.shape
    scales = {"faithfulness_pixels": (np.arange(case.map.size).reshape(shape), round(case.map.size**0.5))}
    if settings["cells"]:
        scales["faithfulness_regions"] = (grid_cells(shape, settings["grid"]), settings["cells"])
    parts = {name: _at_scale(case, name, *scale, settings["runs"]) for name, scale in scales.items()}
    values = [part.value for part in parts.values() if part.value is not None]
    if len(values) < len(parts):
        return Score(None, next(part.reason for part in parts.values() if part.reason), parts)
    return Score(float(np.mean(values)), None, parts)
