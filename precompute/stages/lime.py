"""The LIME explorer's runs and layouts, computed ahead into the results file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from precompute.pipeline import estimate
from precompute.pipeline.stage import Context, Planned, Stage, Task
from precompute.preparation import examples
from precompute.preparation.studies import OpenStudy
from xaicore import explorer
from xaicore.data.regions import SEGMENTERS
from xaicore.data.sample import Sample
from xaicore.engine import jobs
from xaicore.errors import UserError, brief, unknown
from xaicore.explorer.cache import Cache
from xaicore.explorer.collection import Collection, Style
from xaicore.explorer.masker import run_lime
from xaicore.identity.names import composed
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records import LimeRun
from xaicore.words import plural

_COST_OF_A_RUN = estimate.Cost(passes=explorer.SAMPLES, sorts=40)


@dataclass(frozen=True, kw_only=True)
class LimeOptions:
    only: Sequence[str] = ()
    """The classes to do. By default all are."""
    segmenters: Sequence[str] = ("quickshift",)
    images: int = explorer.IMAGES

    def __post_init__(self) -> None:
        for segmenter in self.segmenters:
            if segmenter not in SEGMENTERS:
                raise unknown("segmenter", segmenter, SEGMENTERS)
        if not 1 <= self.images <= explorer.IMAGES:
            raise UserError(f"images must be from 1 to {explorer.IMAGES}.")


@dataclass(eq=False)
class _View:
    """One class under one segmenter, as the explorer shows it."""

    study: OpenStudy
    label: int
    segmenter: str
    cache: Cache
    missing: list[int]


@dataclass(frozen=True, eq=False, kw_only=True)
class LimeTask(Task):
    position: int
    sample: Sample
    segmenter: str

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[LimeRun | str], None]) -> None:
        """Deliver the run, or what went wrong, since someone's own model may fail on this one image."""
        outcome = jobs.attempt(lambda: run_lime(models[0], self.sample, self.segmenter, watch))
        deliver(brief(outcome) if isinstance(outcome, Exception) else outcome)


class LimeStage(Stage):
    activity = "Running LIME"

    def __init__(self, context: Context, options: LimeOptions) -> None:
        super().__init__(context)
        self._views: list[_View] = []
        for subject in context.subjects:
            names = [composed(name) for name in options.only] or subject.dataset.classes
            for name in names:
                if name not in subject.dataset.classes:
                    raise unknown("class", name, subject.dataset.classes)
            examples.name_held_out(subject, context.writer)
            study = context.study(subject)
            self._views += [
                self._view(study, name, each, options.images) for name in names for each in options.segmenters
            ]

    def _view(self, study: OpenStudy, name: str, segmenter: str, images: int) -> _View:
        subject = study.subject
        label = subject.classifier.classes.index(name)
        cache = Cache(self.context.writer.read, subject.classifier, label, segmenter)
        positions = subject.positions_of(name)[:images]
        missing = [position for position in positions if subject.dataset.test[position].name not in cache.stored]
        return _View(study, label, segmenter, cache, missing)

    def planned(self, study: OpenStudy) -> Planned | None:
        runs = sum(len(view.missing) for view in self._views if view.study is study)
        if not runs:
            return None
        seconds = runs * estimate.seconds(study.subject.model, _COST_OF_A_RUN)
        return Planned(f"The explorer: {plural(runs, 'run')} of LIME to compute", seconds)

    def rounds(self) -> Iterator[Iterable[Task]]:
        for view in self._views:
            yield self._tasks(view)
            self._place(view)

    def _tasks(self, view: _View) -> Iterator[LimeTask]:
        subject = view.study.subject
        while view.missing:
            position = view.missing.pop(0)
            task = LimeTask(
                studies=(view.study.id,),
                seconds=estimate.seconds(subject.model, _COST_OF_A_RUN),
                position=position,
                sample=subject.sample(position),
                segmenter=view.segmenter,
            )
            made_by_the_page = view.cache.run(task.sample)
            if made_by_the_page:
                self.store(task, [made_by_the_page])
            else:
                yield task

    def store(self, task: LimeTask, results: list[LimeRun | str]) -> None:
        classifier = self.context.studies[task.studies[0]].subject.classifier
        (run,) = results
        if isinstance(run, str):
            self.context.say(f"{classifier.model} fails on {task.sample.name} ({run}). The rest go on.")
        else:
            self.context.writer.add_images(classifier.id, {task.position: task.sample})
            self.context.writer.add_lime(classifier.id, task.segmenter, run)

    def _place(self, view: _View) -> None:
        writer = self.context.writer
        classifier = view.study.subject.classifier
        collection = Collection(writer.read, classifier, view.label, view.segmenter)
        runs = collection.runs()
        style = Style()
        key = collection.layout_key(runs, style)
        if runs and writer.read.layout(key) is None:
            self.context.progress("Placing the images in 2D", 0, 1)
            points = collection.layout(runs, style)
            if points is None:
                points = collection.place(runs, style, self.context.watch, str(self.context.device))
            writer.add_layout(key, points)
        right = sum(run.predicted == view.label for run in runs.values())
        self.context.say(
            f"{classifier.dataset}, {classifier.model}, {classifier.classes[view.label]}, {view.segmenter}: "
            f"{len(runs)} images, {right} classified correctly"
        )
