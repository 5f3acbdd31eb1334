"""The outcome of a check as a JSON file, for programs."""

import json
import math
from collections.abc import Sequence
from typing import Any

from xaicore.records import Outcome
from xaicore.records.checks import Leaks, Mistakes
from xaicore.records.concerns import finding_rows
from xaicore.stats.accuracy import Tally
from xaicore.store.reader import Results
from xaicore.verdict import coverage, fitness
from xaicore.verdict.analysis import verdict_on
from xaicore.verdict.audits import Audit


def _tally(tally: Tally) -> dict[str, Any]:
    low, high = tally.interval
    return {"share": tally.share, "low": low, "high": high, "images": tally.images}


def _leaks(leaks: Leaks) -> dict[str, Any]:
    counts = ("test_images", "training_images", "exact", "near", "grouped", "across_classes")
    return {name: getattr(leaks, name) for name in counts}


def _mistakes(mistakes: Mistakes, classes: Sequence[str]) -> dict[str, Any]:
    return {
        "recall": {classes[label]: _tally(recall) for label, recall in mistakes.recalls.items()},
        "confusion": [
            {"class": classes[label], "answer": classes[predicted], "images": images}
            for label, predicted, images in mistakes.confusion
        ],
        "slices": [
            {"column": part.column, "value": part.value or None, **_tally(part.accuracy), "worse": part.is_worse}
            for part in mistakes.slices
        ],
    }


def _model(results: Results, audit: Audit) -> dict[str, Any]:
    classes, checks = audit.classifier.classes, audit.checks
    names = {"dataset": audit.classifier.dataset, "model": audit.model}
    verdict = verdict_on(results, audit.classifier)
    return {
        **names,
        "outcome": audit.outcome,
        "findings": [names | row for row in finding_rows(classes, audit.concerns)],
        "next_step": fitness.next_step(audit),
        "not_checked": [*coverage.untested(audit), *coverage.not_checked(audit)],
        "accuracy": None if math.isnan(audit.accuracy.share) else audit.accuracy.share,
        "accuracy_with_leaks": audit.accuracy.with_leaks,
        "leaks": _leaks(checks.leaks) if checks.leaks else None,
        **(_mistakes(checks.mistakes, classes) if checks.mistakes else {}),
        "methods_to_use": verdict.to_use if verdict else [],
    }


def _encoded(outcome: Outcome, prefer: str | None, models: list[dict[str, Any]]) -> bytes:
    return json.dumps({"outcome": outcome, "prefer": prefer, "models": models}, indent=2).encode()


def render(results: Results, groups: Sequence[Sequence[Audit]], outcome: Outcome) -> bytes:
    best = fitness.preferred(groups[0]) if len(groups) == 1 else None
    models = [_model(results, audit) for group in groups for audit in group]
    return _encoded(outcome, best.model if best else None, models)


def of_unchecked(models: Sequence[str]) -> bytes:
    """Stand in for a check whose budget ran out before it began."""
    return _encoded("incomplete", None, [{"model": name, "outcome": "incomplete", "findings": []} for name in models])
