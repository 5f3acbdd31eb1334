"""Deletion (Petsiuk, Das and Saenko 2018): mean probability while pixels are blanked in the map's order."""

from scipy.special import softmax

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case, Pooled
from xaicore.engine.ordering import equal_steps, top
from xaicore.records import Score


def score(case: Case, settings: Options) -> Pooled:
    keep = ~top(case.places(), equal_steps(case.map.size, settings["steps"]))
    yield keep
    return Score(float(softmax(case.subject.logits(keep), axis=1)[:, case.subject.target].mean()))
