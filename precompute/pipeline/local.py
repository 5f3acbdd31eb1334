"""Doing tasks in this process."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from precompute.pipeline import provenance
from precompute.pipeline.stage import Context, Delivery, Task
from xaicore.engine import jobs, randomise
from xaicore.engine.backbone import Backbone
from xaicore.errors import Stopped
from xaicore.models.model import Model
from xaicore.progress import Watch

_TASKS_ON_A_GPU = 8
_LARGE_BATCH = 64
_SECONDS_HELD = 2
"""Results that come in quick succession are handed on together, since each delivery is a transaction."""


def run_together(tasks: dict[Task, Sequence[Model]], watch: Watch) -> Iterator[Delivery]:
    """Run those tasks at once, so that they share batches."""
    source = provenance.describe(next(iter(tasks.values()))[0].backbone.device)
    held: dict[Task, list[Any]] = {task: [] for task in tasks}

    def deliveries(is_last: bool) -> Iterator[Delivery]:
        for task, results in held.items():
            if results or is_last:
                delivery = Delivery(task=task, results=results.copy(), provenance=source, is_last=is_last)
                results.clear()
                yield delivery

    since = time.monotonic()
    try:
        for _ in jobs.rounds([partial(task.run, models, watch, held[task].append) for task, models in tasks.items()]):
            if time.monotonic() > since + _SECONDS_HELD:
                yield from deliveries(is_last=False)
                since = time.monotonic()
    except Stopped:
        yield from deliveries(is_last=False)
        raise
    yield from deliveries(is_last=True)


class LocalWorker:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.passes = 0
        self.model_seconds = 0.0

    def compute(self, tasks: Iterable[Task]) -> Generator[Delivery, None, None]:
        backbones = {subject.model.backbone for subject in self.context.subjects}
        waiting = iter(tasks)
        for first in waiting:
            together = [first]
            if first.shares_batches and all(map(_has_large_batches, backbones)):
                together += islice(waiting, _TASKS_ON_A_GPU - 1)
            models: dict[Task, Sequence[Model]] = {task: self._models(task) for task in together}
            randomise.keep_only({model.backbone for some in models.values() for model in some}, backbones)
            before = {backbone: replace(backbone.meter) for backbone in backbones}
            try:
                yield from run_together(models, self.context.watch)
            finally:
                for backbone, meter in before.items():
                    self.passes += backbone.meter.passes - meter.passes
                    self.model_seconds += backbone.meter.seconds - meter.seconds

    def _models(self, task: Task) -> list[Model]:
        return [self.context.model(key) for key in task.studies]


def _has_large_batches(backbone: Backbone) -> bool:
    return backbone.device.type != "cpu" and backbone.batch >= _LARGE_BATCH
