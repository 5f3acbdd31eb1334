"""Relevance Rank Accuracy (Arras, Osman and Samek 2022), by Quantus."""

from xaicore.catalog import TypedSettings
from xaicore.engine.metrics.library import quantus
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import places
from xaicore.identity.seeds import generator
from xaicore.records import Score


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    if tested.region is None or not tested.region.any():
        return Score(None, "The region of interest is empty.")
    # Quantus breaks ties by position, so it is given a map in the same order that has none.
    without_ties = -places(tested.map, generator(tested.key, "localization"))
    metric = quantus.RelevanceRankAccuracy(disable_warnings=True)
    (accuracy,) = metric.evaluate_batch(a_batch=without_ties[None], s_batch=tested.region[None])
    return Score(float(accuracy))
