"""One run: prepare, plan, compute what is missing, and keep it as it comes."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from precompute import estimate, plan, prepare, provenance
from precompute.plan import Plan
from precompute.task import Delivery, Task
from xaicore import catalog, config, stats
from xaicore.config import Study
from xaicore.engine import device as devices
from xaicore.engine import randomise
from xaicore.errors import Stopped, UserError
from xaicore.records import Finished, Progress, silent
from xaicore.store.writer import Writer
from xaicore.verdict import plural

_SECONDS_TO_FINISH = 3


@dataclass
class Outcome:
    """What a run did. The scores are in the results file."""

    studies: list[str] = field(default_factory=list)
    cells: int = 0
    stopped: bool = False
    """The budget ended it. The same call goes on from there."""
    failures: Counter[str] = field(default_factory=Counter)
    passes: int = 0
    model_seconds: float = 0.0


def run(
    study: Study,
    results: Path | str = "results.duckdb",
    *,
    budget: float | str | None = None,
    until_settled: bool = False,
    device: str = "auto",
    batch_size: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda text: None,
    started: float | None = None,
) -> Outcome:
    """Compute the cells of ``study`` that ``results`` lacks.

    ``budget`` is in seconds or as in ``"10m"``, and counts from the ``time.monotonic`` in ``started``.
    """
    seconds = config.parse_duration(budget) if isinstance(budget, str) else budget
    deadline = float("inf") if seconds is None else (started or time.monotonic()) + seconds - _SECONDS_TO_FINISH
    if batch_size is not None and batch_size < 1:
        raise UserError("batch-size must be at least 1.")

    def watch() -> None:
        if time.monotonic() > deadline:
            raise Stopped

    def watched(what: str, done: int, total: int) -> None:
        watch()
        progress(what, done, total)

    prepare.check_names(study)
    theirs = plan.own_settings(study)
    here = devices.pick("auto" if scheduler else device)
    outcome = Outcome()
    with ExitStack() as stack:
        client = stack.enter_context(_cluster().connect(scheduler)) if scheduler else None
        writer = stack.enter_context(Writer(Path(results)))
        try:
            plans = []
            for prepared in prepare.prepare(study, writer, here, watched, say):
                prepared.backbone.use_batch(batch_size)
                prepare.list_held_out(prepared, writer)
                plans.append(plan.make(study, prepared, writer, theirs))
                outcome.studies.append(plans[-1].stored.id)
                writer.publish(when_due=True)
            if plans[0].images:
                writer.open_with(plans[0].stored.id)
            work = _Work(plans, writer, outcome, until_settled, progress, say)
            if client:
                backbones = {p.prepared.classifier.id: p.prepared.backbone for p in plans}
                done = _cluster().compute(client, work.tasks(), backbones, device, batch_size, watch, say)
            else:
                done = work.compute_here(watch, provenance.describe(here))
            for task, finished, source in stack.enter_context(closing(done)):
                work.keep(task, finished, source)
        except Stopped:
            outcome.stopped = True
    return outcome


def _cluster() -> Any:
    try:
        from precompute import cluster
    except ModuleNotFoundError as error:
        raise UserError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from error
    return cluster


class _Work:
    """Hands out tasks breadth first, and stores what comes back."""

    def __init__(
        self,
        plans: list[Plan],
        writer: Writer,
        outcome: Outcome,
        until_settled: bool,
        progress: Progress,
        say: Callable[[str], None],
    ) -> None:
        self.plans = {each.stored.id: each for each in plans}
        self.writer, self.outcome, self.progress, self.say = writer, outcome, progress, say
        self.looked = dict.fromkeys(self.plans, 0) if until_settled else {}
        self.done = 0.0
        for each in plans:
            cells, took = sum(map(len, each.missing.values())), config.describe_duration(self._left(each))
            say(
                f"{each.stored.address}: {plural(each.images, 'image')} ({each.costly_images} with the costly metrics) "
                f"at {each.prepared.classifier.framing.size} px, {plural(len(each.prepared.heads), 'seed')}. "
                + (f"{plural(cells, 'score')} to compute, about {took} here." if cells else "Nothing to compute.")
            )
            self._look(each)
        self.total = sum(map(self._left, plans))

    @staticmethod
    def _left(each: Plan) -> float:
        return sum(count * estimate.seconds(each, cells) for cells, count in Counter(each.missing.values()).items())

    def tasks(self) -> Iterator[Task]:
        for each, position in plan.breadth_first(list(self.plans.values())):
            prepared, sample = each.prepared, each.prepared.sample(position)
            self.writer.add_images(prepared.classifier.id, {position: sample})
            yield Task(
                each.stored.id,
                position,
                prepared.classifier,
                prepared.heads,
                sample,
                each.settings,
                each.missing[position],
            )

    def compute_here(self, watch: Callable[[], None], source: dict[str, str]) -> Iterator[Delivery]:
        backbones = {each.prepared.backbone for each in self.plans.values()}
        for task in self.tasks():
            backbone = self.plans[task.study].prepared.backbone
            randomise.keep_only(backbone, backbones)
            before = replace(backbone.meter)
            try:
                yield from ((task, finished, source) for finished in task.compute(backbone, watch))
            finally:
                self.outcome.passes += backbone.meter.passes - before.passes
                self.outcome.model_seconds += backbone.meter.seconds - before.seconds

    def keep(self, task: Task, finished: Finished, source: dict[str, str] | None) -> None:
        each = self.plans[task.study]
        if source and source not in each.stored.provenance:
            each.stored = replace(each.stored, provenance=[*each.stored.provenance, source])
            self.writer.save_study(each.stored)
        self.writer.add(task.study, task.sample.name, finished)
        rows = [row for row in finished.scores if row.metric in catalog.SELECTABLE]
        self.outcome.cells += len(rows)
        self.outcome.failures.update(f"{row.method}: {row.reason}" for row in rows if row.failed)
        if before := each.missing.pop(task.position, None):
            arrived = {(row.seed, row.method, row.metric) for row in rows}
            if left := tuple(cell for cell in before if cell not in arrived):
                each.missing[task.position] = left
            else:
                self.done += estimate.seconds(each, task.cells)
                self._look(each)
        self.progress("Scoring", round(100 * self.done), max(1, round(100 * self.total)))
        self.writer.publish(when_due=True)

    def _look(self, each: Plan) -> None:
        """Stop a study whose verdict is settled, judged on exactly the images up to each look."""
        key = each.stored.id
        while key in self.looked and self.looked[key] < min(each.missing, default=0):
            self.looked[key] = images = self.looked[key] + 1
            if (doubt := stats.look_at(images)) is None:
                continue
            cube = self.writer.read.cube(each.stored).first(images)
            standing = stats.decide(
                stats.compare(cube), stats.equal_weights(cube, each.stored.recipe["metrics"]), doubt=doubt
            )
            if standing and standing.winner:
                self.say(f"{each.stored.address}: settled after {images} images, for {standing.winner}.")
                self.done += self._left(each)
                each.missing.clear()
