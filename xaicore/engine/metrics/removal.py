"""Symmetric relevance gain (Blücher, Vielhaben and Strodthoff 2024), under two fills.

The class's mean probability while pixels are removed least important first, less that while they are removed most
important first. Any order scores the opposite of its reverse, so noise scores 0.
"""

import numpy as np

from xaicore.catalog.metrics import RemovalSettings
from xaicore.engine import jobs
from xaicore.engine.fills import from_neighbours
from xaicore.engine.masks import Fill, Shared, leading
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import equal_steps, smoothed_places
from xaicore.identity.seeds import generator
from xaicore.records import Score

_FILLS: dict[str, Fill] = {"removal_blank": None, "removal_neighbours": from_neighbours}


def score(tested: MapUnderTest, settings: RemovalSettings) -> Score:
    if tested.is_flat:
        return Score(0.0, parts=dict.fromkeys(_FILLS, Score(0.0)))
    order = Shared(smoothed_places(tested.map, generator(tested.key, "removal")))
    # Both curves start at the whole image and end at none of it, so their ends cancel.
    counts = equal_steps(tested.map.size, settings.steps)[:-1]

    def gain(fill: Fill) -> float:
        least_important_first = leading(order, counts, keep=True, fill=fill)
        most_important_first = leading(order, counts, keep=False, fill=fill)
        upper_curve, lower_curve = jobs.each(tested.probability, [least_important_first, most_important_first])
        return float((upper_curve.sum() - lower_curve.sum()) / settings.steps)

    gains = jobs.each(gain, list(_FILLS.values()))
    parts = {name: Score(value) for name, value in zip(_FILLS, gains, strict=True)}
    return Score(float(np.mean(gains)), parts=parts)
