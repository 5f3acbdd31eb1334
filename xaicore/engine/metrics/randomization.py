"""Model Parameter Randomisation (Adebayo et al. 2018): how similar the map stays under random weights."""

import numpy as np
from skimage.metrics import structural_similarity

from xaicore.catalog.metrics import RandomizationSettings
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import is_flat
from xaicore.errors import NotApplicable
from xaicore.records import Score


def _standardised_ranks(values: np.ndarray) -> np.ndarray:
    """Return the flat ranks, centred and of length 1, so that Spearman's correlation is the dot product of two.

    Ties share their mean rank. scipy's rankdata and spearmanr give the same correlations, but take several times as
    long on a map of 224 pixels that has few ties.
    """
    _, levels, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    centred_ranks = counts.cumsum() - (counts + values.size) / 2
    length = np.sqrt((counts * centred_ranks**2).sum())
    return (centred_ranks / length)[levels]


def _spearman(original: np.ndarray, others: list[np.ndarray]) -> list[float]:
    original_ranks = _standardised_ranks(original)
    return [(original_ranks * _standardised_ranks(other)).sum() for other in others]


def _ssim(first: np.ndarray, second: np.ndarray) -> float:
    first = first / np.abs(first).max()
    second = second / np.abs(second).max()
    return float(structural_similarity(first, second, data_range=np.ptp([first, second])))


def score(tested: MapUnderTest, settings: RandomizationSettings) -> Score:
    try:
        maps = tested.with_random_weights()
    except NotApplicable as error:
        return Score(None, str(error))
    if not maps:
        return Score(None, "The model has no weights.")
    others = [other for other in maps if not is_flat(other)]
    if not others:
        return Score(None, "The map turned flat at every depth.")
    if settings.similarity == "ssim":
        similarities = [_ssim(tested.map, other) for other in others]
    else:
        similarities = _spearman(tested.map, others)
    return Score(float(np.mean(similarities)))
