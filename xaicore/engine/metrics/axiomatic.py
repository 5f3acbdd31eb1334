"""Completeness (Sundararajan, Taly and Yan 2017), as a gap rather than an exact comparison."""

from xaicore.catalog import TypedSettings
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.records import Score

_CAP = 0.5  # so that methods which plainly fail tie


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    output = tested.output
    total, rise = float(tested.map.sum()), float((output.whole() - output.blank())[output.column])
    miss = abs(total - rise)
    gap = min(_CAP, miss / (abs(total) + abs(rise))) if miss else 0.0
    return Score(gap, parts={"axiomatic_close": Score(float(miss <= 0.05 * abs(rise)))})
