"""The smallest share of a map's top pixels found to keep the class, with no pruning."""

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case, Pooled
from xaicore.engine.ordering import equal_steps, top
from xaicore.records import Score

_STEPS = 20  # insertion's, so these cost nothing more
_HALVINGS = 6


def score(case: Case, settings: Options) -> Pooled:
    subject, ranks = case.subject, case.places()
    if subject.blank().argmax() == subject.target:
        return Score(None, "A blank image already gets this class.")
    counts = equal_steps(ranks.size, _STEPS)
    yield (keep := top(ranks, counts))
    enough = counts[subject.logits(keep).argmax(axis=1) == subject.target]
    if not len(enough):
        return Score(None, "The model does not give this class even to the whole image.")
    low, high = counts[counts < enough[0]].max(initial=0), enough[0]
    for _ in range(_HALVINGS):
        middle = (low + high + 1) // 2
        yield (keep := top(ranks, [middle]))
        low, high = (low, middle) if subject.logits(keep).argmax() == subject.target else (middle, high)
    return Score(float(high / ranks.size))
