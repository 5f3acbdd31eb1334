"""Metrics. Each file has ``score(case, settings)``, which returns a ``Score``.

A metric that asks about few images at a time is a generator instead: it yields the masks that it is
about to ask for, so that those of many cells can go through the model in one batch.
"""

from collections.abc import Generator, Sequence
from importlib import import_module

import numpy as np

from xaicore.catalog import Options
from xaicore.engine.metrics.case import Case, Pooled
from xaicore.engine.ordering import is_flat
from xaicore.engine.probe import Probe
from xaicore.errors import Stopped
from xaicore.records import Score

_TAKE_FLAT_MAPS = ("axiomatic", "removal", "robustness")


def _scoring(name: str, case: Case, settings: Options) -> Pooled:
    if name not in _TAKE_FLAT_MAPS and is_flat(case.map):
        return Score(None, "The map is flat, so it puts no pixel before another.")
    made = import_module(f"{__name__}.{name}").score(case, settings)
    score: Score = (yield from made) if isinstance(made, Generator) else made
    if score.value is not None and not np.isfinite(score.value):
        return Score(None, "The score is not a finite number.")
    return score


def score_together(probe: Probe, jobs: Sequence[tuple[str, Case, Options]]) -> list[Score | Exception]:
    """Score (metric, case, settings) in step. A job that fails gives its error and stops no other."""
    running = {index: _scoring(*job) for index, job in enumerate(jobs)}
    outcomes: dict[int, Score | Exception] = {}
    while running:
        announced = []
        for index, scoring in list(running.items()):
            try:
                announced.append(next(scoring))
                continue
            except StopIteration as end:
                outcomes[index] = end.value
            except Stopped:
                raise
            except Exception as error:
                outcomes[index] = error
            del running[index]
        if announced:
            try:
                probe.features(np.concatenate(announced))
            except Stopped:
                raise
            except Exception:  # the job at fault meets it again when it asks
                continue
    return [outcomes[index] for index in range(len(jobs))]
