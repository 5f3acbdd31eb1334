"""Insertion (Petsiuk, Das and Saenko 2018): mean probability while pixels are revealed in the map's order."""

from xaicore.catalog.metrics import CurveSettings
from xaicore.engine.masks import leading
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import equal_steps
from xaicore.records import Score


def score(tested: MapUnderTest, settings: CurveSettings) -> Score:
    counts = equal_steps(tested.map.size, settings.steps)
    curve = tested.probability(leading(tested.order, counts, keep=True))
    return Score(float(curve.mean()))
