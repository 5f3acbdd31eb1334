"""The smallest share of a map's top pixels found to keep the class, with no pruning."""

from xaicore.catalog import TypedSettings
from xaicore.engine.masks import leading
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.ordering import equal_steps
from xaicore.records import Score

_STEPS = 20  # insertion's, so these cost nothing more
_HALVINGS = 6


def score(tested: MapUnderTest, settings: TypedSettings) -> Score:
    output, pixels = tested.output, tested.map.size
    if output.blank().argmax() == output.column:
        return Score(None, "A blank image already gets this class.")
    counts = equal_steps(pixels, _STEPS)
    enough = counts[output.logits(leading(tested.order, counts, keep=True)).argmax(axis=1) == output.column]
    if not len(enough):
        return Score(None, "The model does not give this class even to the whole image.")
    low, high = counts[counts < enough[0]].max(initial=0), enough[0]
    for _ in range(_HALVINGS):
        middle = (low + high + 1) // 2
        said = output.logits(leading(tested.order, [middle], keep=True)).argmax()
        low, high = (low, middle) if said == output.column else (middle, high)
    return Score(float(high / pixels))
