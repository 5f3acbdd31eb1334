"""The smallest share of a map's top pixels found to keep the class, with no pruning."""

import numpy as np

from xaicore.catalog import TypedSettings
from xaicore.engine.masks import leading
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import equal_steps
from xaicore.records import Score

_STEPS = 20
"""These are insertion's usual steps, so their answers cost nothing more."""
_BISECTIONS = 6


def _keeps_class(tested: MapUnderTest, counts: np.ndarray | list[int]) -> np.ndarray:
    """Say for each count whether the model predicts the class from so many top pixels alone."""
    logits = tested.output.logits(leading(tested.order, counts, keep=True))
    return logits.argmax(axis=1) == tested.output.column


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    if tested.output.blank().argmax() == tested.output.column:
        return Score(None, "A blank image already gets this class.")
    pixels = tested.map.size
    counts = equal_steps(pixels, _STEPS)
    sufficient_counts = counts[_keeps_class(tested, counts)]
    if len(sufficient_counts) == 0:
        return Score(None, "The model does not give this class even to the whole image.")
    enough = sufficient_counts[0]
    too_few = counts[counts < enough].max(initial=0)
    for _ in range(_BISECTIONS):
        middle = (too_few + enough + 1) // 2
        if _keeps_class(tested, [middle])[0]:
            enough = middle
        else:
            too_few = middle
    return Score(float(enough / pixels))
