"""The one pipeline. It opens the results file, the device and the models once, and runs a list of stages on them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from precompute import preparation
from precompute.pipeline.budget import deadline
from precompute.pipeline.local import LocalWorker
from precompute.pipeline.stage import Context, Stage, Workers
from precompute.preparation import checks, studies
from xaicore import config
from xaicore.config import Study
from xaicore.engine import device as devices
from xaicore.errors import Stopped, UserError
from xaicore.progress import Progress, Say, mute, silent
from xaicore.store.writer import Writer

_PROGRESS_STEPS_A_SECOND = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """How the work is done. None of this changes a result."""

    results: Path = Path("results.duckdb")
    budget: float | str | None = None
    """Seconds, or a text such as "10m"."""
    started: float | None = None
    """The ``time.monotonic`` from which the budget counts. By default it counts from now."""
    device: str = "auto"
    batch_size: int | None = None
    scheduler: str | None = None
    """The address of a Dask scheduler."""
    progress: Progress = silent
    say: Say = mute

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise UserError("batch-size must be at least 1.")


@dataclass
class Finished:
    """What the pipeline got done."""

    stages: list[Stage] = field(default_factory=list)
    """Those that were planned before the budget ran out."""
    was_planned: bool = False
    """All were, so the file holds nothing that they know to be outdated."""
    studies: list[str] = field(default_factory=list)
    classifiers: list[str] = field(default_factory=list)
    stopped: bool = False
    passes: int = 0
    """The passes of the model that tasks made on this machine."""
    model_seconds: float = 0.0


def run(
    requests: Sequence[Study],
    stages: Sequence[Callable[[Context], Stage]],
    options: Options,
    *,
    trains: bool = False,
    may_guess: bool = False,
) -> Finished:
    """Do what the results file lacks of each stage in turn. Several requests differ only in their checkpoints.

    A command that ``trains`` gives a pretrained backbone a head for every seed. Any other looks at one model, so it
    takes the first seed's head, and refuses to train one where the file holds a checkpoint of that name.
    A model that is no better than guessing is refused, unless it ``may_guess``.
    """
    watch = deadline(options.budget, options.started)

    def progress(what: str, done: int, total: int) -> None:
        watch()
        options.progress(what, done, total)

    for request in requests:
        checks.check_names(request)
        studies.own_settings(request)
    # With a scheduler, the device that the user names is the workers'.
    device = devices.pick("auto" if options.scheduler else options.device)
    if requests[0].precision == "half" and not (options.scheduler or devices.has_half(device)):
        options.say("This processor has no 16-bit arithmetic, so the study runs in full precision.")
        requests = [replace(request, precision="full") for request in requests]
    seeds = (requests[0].seeds or config.PRESETS[requests[0].preset].seeds) if trains else 1

    finished = Finished()
    with ExitStack() as stack:
        client = stack.enter_context(_cluster().connect(options.scheduler)) if options.scheduler else None
        writer = stack.enter_context(Writer(options.results))
        if not trains:
            checks.check_checkpoint_not_forgotten(requests[0], writer.read)
        context = Context(writer=writer, device=device, watch=watch, progress=progress, say=options.say)
        local = LocalWorker(context)
        try:
            subjects = preparation.prepare(
                requests,
                writer,
                device,
                seeds=seeds,
                as_audited=not trains,
                may_guess=may_guess,
                batch_size=options.batch_size,
                progress=progress,
                say=lru_cache(options.say),  # what holds for several checkpoints is said once
            )
            for subject in subjects:
                context.subjects.append(subject)
                writer.publish(when_due=True)
            for make in stages:
                finished.stages.append(make(context))
            finished.was_planned = True
            _print_plan(context, finished.stages)
            workers: Workers = local
            if client:
                workers = stack.enter_context(_cluster().Cluster(client, context, options.device, options.batch_size))
            for stage in finished.stages:
                _run_stage(stage, workers, context)
        except UserError:
            raise
        except Stopped:
            finished.stopped = True
    finished.studies = list(context.studies)
    finished.classifiers = [subject.classifier.id for subject in context.subjects]
    finished.passes = local.passes
    finished.model_seconds = local.model_seconds
    return finished


def _cluster() -> ModuleType:
    try:
        from precompute.pipeline import cluster
    except ModuleNotFoundError as error:
        raise UserError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from error
    return cluster


def _print_plan(context: Context, stages: Sequence[Stage]) -> None:
    for study in context.studies.values():
        lines = []
        for planned in filter(None, (stage.planned(study) for stage in stages)):
            lines.append(f"{planned.what}, about {config.describe_duration(planned.seconds)} here.")
        heading = f"{study.stored.address}, at {study.stored.classifier.preprocessor.size} px:"
        context.say("\n  ".join([heading, *study.notes, *(lines or ["Nothing to compute."])]))


def _run_stage(stage: Stage, workers: Workers, context: Context) -> None:
    """Compute each round of tasks, and store every result as it comes."""

    def seconds_left() -> float:
        return sum(planned.seconds for planned in map(stage.planned, context.studies.values()) if planned)

    def report(left: float) -> None:
        done = round(_PROGRESS_STEPS_A_SECOND * (total - left))
        context.progress(stage.activity, done, max(1, round(_PROGRESS_STEPS_A_SECOND * total)))

    total = seconds_left()
    for tasks in stage.rounds():
        left = seconds_left()
        report(left)
        with closing(workers.compute(tasks)) as deliveries:
            for delivery in deliveries:
                task = delivery.task
                if delivery.lost:
                    stage.lose(task, delivery.lost)
                elif delivery.results:
                    for key in context.studies.keys() & task.studies:
                        context.studies[key].credit(delivery.provenance)
                    stage.store(task, delivery.results)
                if delivery.is_last:
                    left -= task.seconds
                report(left)
                context.writer.publish(when_due=True)
