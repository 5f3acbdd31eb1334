"""Maps and scores as the rows of a results file. An error becomes a row too, with its reason."""

from collections.abc import Iterator, Sequence

from xaicore import catalog
from xaicore.engine.explanation import Explanation
from xaicore.errors import NotApplicable, brief
from xaicore.records import Cell, MapRow, ResultRows, Score, ScoreRow


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NotApplicable) else f"Failed: {brief(error)}"


def map_row(method: str, seed: int, target: int, probability: float, outcome: Explanation | Exception) -> MapRow:
    if isinstance(outcome, Exception):
        return MapRow(seed=seed, method=method, target=target, probability=probability, map=None, note=_reason(outcome))
    return MapRow(
        seed=seed,
        method=method,
        target=target,
        probability=probability,
        map=outcome.map,
        bands=outcome.bands,
        seconds=outcome.seconds,
        model_calls=outcome.model_calls,
        note=outcome.note,
    )


def score_rows(cell: Cell, outcome: Score | Exception) -> Iterator[ScoreRow]:
    """Give the cell's own row, and one for each part of its metric."""
    failed = isinstance(outcome, Exception) and not isinstance(outcome, NotApplicable)
    whole = Score(None, _reason(outcome)) if isinstance(outcome, Exception) else outcome
    scores = {cell.metric: whole}
    for name in catalog.metric(cell.metric).parts:
        if name in whole.parts:
            scores[name] = whole.parts[name]
        elif whole.value is None:
            scores[name] = whole
    for metric, score in scores.items():
        yield ScoreRow(
            seed=cell.seed, method=cell.method, metric=metric, value=score.value, reason=score.reason, failed=failed
        )


def failed_rows(cells: Sequence[Cell], error: Exception) -> ResultRows:
    return ResultRows(maps=[], scores=[row for cell in cells for row in score_rows(cell, error)])
