"""Metrics. Each file has ``score(tested, settings)``, which returns a ``Score``."""

from importlib import import_module

import numpy as np

from xaicore import catalog
from xaicore.engine.metrics import own
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.records import Score


def score(name: str, tested: MapUnderTest, settings: catalog.Options) -> Score:
    """Score a map by a built-in metric or a user's own. Where there is no finite score, the result says why."""
    if tested.is_flat and not catalog.metric(name).takes_flat_maps:
        return Score(None, "The map is flat, so it puts no pixel before another.")
    if name in catalog.METRICS:
        metric = import_module(f"{__name__}.{name}")
        result: Score = metric.score(tested, catalog.typed(name, settings))
    else:
        result = own.score(name, tested, settings)
    if result.value is not None and not np.isfinite(result.value):
        return Score(None, "The score is not a finite number.")
    return result
