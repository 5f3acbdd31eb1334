"""Relevance Rank Accuracy (Arras, Osman and Samek 2022), by Quantus."""

from xaicore.catalog import Options
from xaicore.draws import generator
from xaicore.engine.metrics.case import Case
from xaicore.engine.metrics.library import quantus
from xaicore.engine.ordering import places
from xaicore.records import Score


def score(case: Case, settings: Options) -> Score:
    if case.region is None or not case.region.any():
        return Score(None, "The region of interest is empty.")
    # Quantus breaks ties by position, so it is given an order that has none.
    order = -places(case.map, generator(case.key, "localization"))
    metric = quantus.RelevanceRankAccuracy(disable_warnings=True)
    return Score(float(metric.evaluate_batch(a_batch=order[None], s_batch=case.region[None])[0]))
