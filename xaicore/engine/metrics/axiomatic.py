"""Completeness (Sundararajan, Taly and Yan 2017), as a gap rather than an exact comparison."""

from xaicore.catalog import TypedSettings
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.records import Score

_LARGEST_GAP = 0.5
"""The gap is capped, so that methods which plainly fail tie."""
_CLOSE = 0.05
"""A map's sum is close if it misses the logit's rise by no more than this share of that rise."""


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    output = tested.output
    total = float(tested.map.sum())
    rise = float(output.whole()[output.column] - output.blank()[output.column])
    difference = abs(total - rise)
    gap = difference / (abs(total) + abs(rise)) if difference else 0.0
    is_close = difference <= _CLOSE * abs(rise)
    return Score(min(_LARGEST_GAP, gap), parts={"axiomatic_close": Score(float(is_close))})
