"""Model Parameter Randomisation (Adebayo et al. 2018): how like the map stays under random weights."""

import numpy as np
from scipy.stats import spearmanr
from skimage.metrics import structural_similarity

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case
from xaicore.engine.ordering import is_flat
from xaicore.errors import NotApplicable
from xaicore.records import Score


def _likeness(first: np.ndarray, second: np.ndarray, similarity: str) -> float:
    if similarity == "spearman":
        return float(spearmanr(first.ravel(), second.ravel()).statistic)
    pair = np.stack([values / np.abs(values).max() for values in (first, second)])
    return float(structural_similarity(*pair, data_range=np.ptp(pair)))


def score(case: Case, settings: Options) -> Score:
    try:
        maps = case.with_random_weights()
    except NotApplicable as error:
        return Score(None, str(error))
    values = [_likeness(case.map, other, settings["similarity"]) for other in maps if not is_flat(other)]
    if not values:
        return Score(None, "The map turned flat at every depth." if maps else "The model has no weights.")
    return Score(float(np.mean(values)))
