"""Completeness (Sundararajan, Taly and Yan 2017), as a gap rather than an exact comparison."""

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case
from xaicore.records import Score

_CAP = 0.5  # so that methods which plainly fail tie


def score(case: Case, settings: Options) -> Score:
    subject = case.subject
    total, rise = float(case.map.sum()), float((subject.whole() - subject.blank())[subject.target])
    miss = abs(total - rise)
    gap = min(_CAP, miss / (abs(total) + abs(rise))) if miss else 0.0
    return Score(gap, parts={"axiomatic_close": Score(float(miss <= 0.05 * abs(rise)))})
