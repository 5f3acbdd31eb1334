"""What the verdict and the scorecard share: cells of images, computed in rounds with an interim analysis after each."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from precompute.pipeline import estimate
from precompute.pipeline.stage import Context, Stage, Task
from precompute.preparation import examples, suiting
from precompute.preparation.changes import differing
from precompute.preparation.studies import OpenStudy
from precompute.stages.cell_task import CellTask
from xaicore import catalog, config
from xaicore.engine.rows import failed_rows
from xaicore.records import Cell, ResultRows
from xaicore.stats.scores import ScoreArray
from xaicore.words import they


@dataclass(eq=False, kw_only=True)
class Plan:
    """The cells that one stage has yet to compute for one study."""

    study: OpenStudy
    positions: Sequence[int]
    """The places of its images in the test order."""
    missing: dict[int, tuple[Cell, ...]]
    analyses: list[tuple[int, Any]] = field(default_factory=list)
    """After so many images, the scores are analysed at that significance level."""

    @cached_property
    def seconds_for(self) -> Callable[[tuple[Cell, ...]], float]:
        """The estimated time of those cells of one image."""
        stored = self.study.stored
        model = self.study.subject.model
        return cache(
            lambda cells: estimate.seconds_for_cells(model, cells, stored.settings, stored.precision == "half")
        )

    @property
    def seconds(self) -> float:
        return sum(images * self.seconds_for(cells) for cells, images in Counter(self.missing.values()).items())

    @property
    def cells(self) -> int:
        return sum(map(len, self.missing.values()))


class CellStage(Stage):
    """An interim analysis judges exactly the images before it, so the same work stops however a run was interrupted."""

    def __init__(self, context: Context, until_settled: bool = False) -> None:
        super().__init__(context)
        self.until_settled = until_settled
        self.cells = 0
        """The scores that have been stored."""
        self.failures: Counter[str] = Counter()
        """By "method: reason", the scores that failed."""
        self.failed_images: dict[str, dict[str, None]] = {}
        """By reason, the images on which scores failed."""
        self.plans: dict[str, Plan] = {}
        for subject in context.subjects:
            plan = self.plan(context.study(subject))
            self.plans[plan.study.id] = plan
            if plan.positions:
                examples.keep_mistakes(subject, context.writer)
            self._due(plan)  # stored cells may have settled it already
        first = next(iter(self.plans.values()))
        if first.positions:
            context.writer.open_with(first.study.id)

    @abstractmethod
    def plan(self, study: OpenStudy) -> Plan:
        """Find the cells that the study lacks."""

    @abstractmethod
    def analyse(self, plan: Plan, scores: ScoreArray, images: int, alpha: Any) -> None:
        """Apply the stopping rule to the scores of the first images, by taking cells out of ``plan.missing``."""

    def rounds(self) -> Iterator[Iterable[Task]]:
        """Every study's first image comes before any study's second, so that results are balanced at any moment."""
        plans = list(self.plans.values())
        while due := sorted((position, place) for place, plan in enumerate(plans) for position in self._due(plan)):
            yield (self.task(plans[place], position) for position, place in due)

    def _due(self, plan: Plan) -> list[int]:
        """Make the analyses whose images are done, and return the positions to compute before the next."""
        while plan.analyses and plan.missing:
            images, alpha = plan.analyses[0]
            before = plan.positions[:images]
            waiting = [position for position in before if position in plan.missing]
            if waiting:
                return waiting
            del plan.analyses[0]
            scores = self.context.writer.read.score_array(plan.study.stored)
            self.analyse(plan, scores.select(images=set(plan.study.subject.names(before))), images, alpha)
        return list(plan.missing)

    def task(self, plan: Plan, position: int) -> CellTask:
        """Take an image's cells out of the plan, and store the image."""
        subject = plan.study.subject
        sample = subject.sample(position)
        self.context.writer.add_images(subject.classifier.id, {position: sample})
        cells = plan.missing.pop(position)
        return CellTask(
            studies=(plan.study.id,),
            seconds=plan.seconds_for(cells),
            sample=sample,
            cells=cells,
            settings=plan.study.stored.settings,
            half=plan.study.stored.precision == "half",
            baselines=subject.baselines(cell.method for cell in cells),
        )

    def store(self, task: CellTask, results: list[ResultRows]) -> None:
        rows = ResultRows(
            maps=[row for result in results for row in result.maps],
            scores=[row for result in results for row in result.scores],
            composite_maps=[row for result in results for row in result.composite_maps],
        )
        self.context.writer.add(task.studies[0], task.sample.name, rows)
        for row in rows.scores:
            if row.metric not in catalog.PARTS:
                self.cells += 1
                if row.failed:
                    self.failures[f"{row.method}: {row.reason}"] += 1
                    self.failed_images.setdefault(str(row.reason), {})[task.sample.name] = None

    def lose(self, task: CellTask, error: Exception) -> None:
        self.store(task, [failed_rows(task.cells, error)])

    def borrow(
        self, study: OpenStudy, metrics: Sequence[str], positions: Iterable[int], controls: bool = False
    ) -> None:
        """Take over the cells that other studies of this classifier computed under the same settings."""
        stored = study.stored
        names = study.subject.names(positions)
        for sibling in self.context.writer.read.studies():
            same_model = (sibling.classifier.id, sibling.precision) == (stored.classifier.id, stored.precision)
            if not same_model or sibling.id == stored.id:
                continue
            alike = sibling.settings.keys() - differing(sibling.settings, stored.settings)
            methods = [name for name in config.variants(stored.recipe["methods"], stored.settings) if name in alike]
            if controls:
                methods += catalog.CONTROLS
            lent = [name for name in metrics if name in alike]
            self.context.writer.borrow(stored.id, sibling.id, methods, lent, names, stored.seeds)

    def missing(
        self, study: OpenStudy, cells: Sequence[Cell], positions: Sequence[int], costly_images: int = 0
    ) -> dict[int, tuple[Cell, ...]]:
        """Return, by position, the cells that are not stored. Only the first images get the costly metrics."""
        finished = self.context.writer.read.finished(study.id)

        @cache  # so that memory does not grow with the images
        def lacking(done: frozenset[Cell], with_costly: bool) -> tuple[Cell, ...]:
            return tuple(c for c in cells if c not in done and (with_costly or not catalog.metric(c.metric).costly))

        found = {}
        for position, name in zip(positions, study.subject.names(positions), strict=True):
            found[position] = lacking(finished.get(name, frozenset()), position < costly_images)
        return {position: left for position, left in found.items() if left}


def methods_for(study: OpenStudy) -> list[str]:
    """Return the methods that were asked for. Of "all", those that do not suit the model are left out, with a note."""
    request = study.subject.request
    if config.ALL not in request.methods:
        return list(request.chosen_methods)
    if study.unsuited is None:
        refusing = suiting.unsuited(study.subject.model, study.stored.settings)
        study.unsuited = [name for name in refusing if name not in request.methods]
        if study.unsuited:
            study.notes.append(f"{they(study.unsuited, 'does', 'do')} not suit this model.")
    return [name for name in request.chosen_methods if name not in study.unsuited]


def image_count(study: OpenStudy) -> int:
    """Return how many images the request, or else its preset or its dataset, asks for."""
    request = study.subject.request
    dataset = study.subject.dataset
    choices = (request.images, config.PRESETS[request.preset].images, dataset.sample_size)
    return min(len(dataset.test), next(count for count in choices if count is not None))
