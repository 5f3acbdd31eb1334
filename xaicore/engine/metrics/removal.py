"""Symmetric relevance gain (Blücher, Vielhaben and Strodthoff 2024), under two fills.

The class's mean probability while pixels are removed least important first, less that while they are removed most
important first. Any order scores the opposite of its reverse, so noise scores 0.
"""

import numpy as np
from scipy.special import softmax

from xaicore.catalog import Options
from xaicore.draws import generator
from xaicore.engine.fills import Fill, from_neighbours
from xaicore.engine.metrics.case import Case, Pooled
from xaicore.engine.ordering import equal_steps, is_flat, smoothed_places, top
from xaicore.records import Score

_FILLS: dict[str, Fill] = {"removal_blank": None, "removal_neighbours": from_neighbours}


def score(case: Case, settings: Options) -> Pooled:
    if is_flat(case.map):
        return Score(0.0, parts=dict.fromkeys(_FILLS, Score(0.0)))
    subject, steps = case.subject, settings["steps"]
    # Both curves start at the whole image and end at none of it, so their ends cancel.
    hottest = top(smoothed_places(case.map, generator(case.key, "removal")), equal_steps(case.map.size, steps)[:-1])
    yield (keep := np.concatenate([hottest, ~hottest]))
    gains = {}
    for name, fill in _FILLS.items():
        kept, removed = np.split(softmax(subject.logits(keep, fill), axis=1)[:, subject.target], 2)
        gains[name] = float((kept.sum() - removed.sum()) / steps)
    return Score(float(np.mean(list(gains.values()))), parts={name: Score(gain) for name, gain in gains.items()})
