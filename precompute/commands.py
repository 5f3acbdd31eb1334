"""The commands that compute. Each is a list of stages, which the pipeline runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from precompute import console, pipeline, repairing
from precompute.outcome import AuditOutcome, Outcome
from precompute.pipeline import Options
from precompute.pipeline.stage import Context, Stage
from precompute.repairing import RepairOutcome
from precompute.stages.announcement import AnnouncementStage, Announcer
from precompute.stages.audit import AuditStage
from precompute.stages.carriers import CarriersStage
from precompute.stages.leaks import LeaksOfARun, LeaksStage
from precompute.stages.lime import LimeOptions, LimeStage
from precompute.stages.mistakes import MistakesStage, check_min_recall
from precompute.stages.scorecard import ScorecardStage
from precompute.stages.sources import SourcesStage
from precompute.stages.verdict import VerdictStage
from xaicore import catalog
from xaicore.config import Study
from xaicore.models import naming
from xaicore.progress import Progress


@contextmanager
def _options(results: Path | str, progress: Progress | None, **more: Any) -> Iterator[Options]:
    with nullcontext(progress) if progress else console.progress_bar(always=True) as shown:
        yield Options(results=Path(results).expanduser().absolute(), progress=shown, **more)


def run(
    study: Study,
    results: Path | str = "results.duckdb",
    *,
    until_settled: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Outcome:
    """Compute the verdict and the scorecard of ``study``, as far as ``results`` lacks them.

    The options are ``budget``, in seconds or as in ``"10m"``, ``device``, ``batch_size`` and ``scheduler``. Without
    ``progress``, a bar is shown. Without ``say``, what the command line prints is left out.
    """
    stages: list[Callable[[Context], Stage]] = [
        LeaksOfARun,
        partial(VerdictStage, until_settled=until_settled),
        partial(ScorecardStage, until_settled=until_settled),
    ]
    with _options(results, progress, **options) as chosen:
        finished = pipeline.run([study], stages, chosen, trains=True)
    return Outcome.of(finished, chosen.results)


def _audited(
    study: Study,
    checkpoints: Sequence[Path | str],
    stages: Sequence[Callable[[Context], Stage]],
    options: Options,
    may_guess: bool = False,
) -> AuditOutcome:
    distinct = {Path(file).expanduser().resolve(): str(file) for file in checkpoints}
    requests = [replace(study, checkpoint=file) for file in distinct.values()] or [study]
    finished = pipeline.run(requests, stages, options, may_guess=may_guess)
    models = [naming.name_of(source, request.checkpoint) for request in requests for source in request.model]
    return AuditOutcome.of(finished, options.results, models)


def _listed(names: Sequence[str] | str) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _audit_stages(
    accept: Sequence[str] | str = (), min_recall: float | None = None
) -> list[Callable[[Context], Stage]]:
    check_min_recall(min_recall)
    return [
        LeaksStage,
        SourcesStage,
        partial(MistakesStage, min_recall=min_recall),
        partial(AuditStage, accepted=_listed(accept)),
        CarriersStage,
    ]


def audit(
    study: Study,
    results: Path | str = "results.duckdb",
    *,
    checkpoints: Sequence[Path | str] = (),
    accept: Sequence[str] | str = (),
    min_recall: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> AuditOutcome:
    """Check the data and the mistakes, and look for shortcuts, as far as ``results`` lacks that.

    Several ``checkpoints``, or several models, are compared on the same images. ``accept`` names doubts that a person
    has found harmless. A class whose recall is under ``min_recall`` is a fault. The options are those of ``run``.
    """
    stages = _audit_stages(accept, min_recall)
    with _options(results, progress, **options) as chosen:
        return _audited(study, checkpoints, stages, chosen)


def check(
    study: Study,
    results: Path | str = "results.duckdb",
    *,
    checkpoints: Sequence[Path | str] = (),
    accept: Sequence[str] | str = (),
    min_recall: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> AuditOutcome:
    """Say whether a model is fit to ship: do what ``audit`` does, and then find which heatmap to use."""
    check_min_recall(min_recall)
    announcer = Announcer()
    mistakes = partial(MistakesStage, min_recall=min_recall)
    announce_a_fault = partial(AnnouncementStage, announcer=announcer)
    stages: list[Callable[[Context], Stage]] = [
        LeaksStage,
        announce_a_fault,
        SourcesStage,
        mistakes,
        announce_a_fault,
        partial(AuditStage, accepted=_listed(accept), on_fault=announcer),
        partial(AnnouncementStage, announcer=announcer, is_final=True),
        CarriersStage,
        partial(VerdictStage, until_settled=True, announces=False),
        mistakes,  # again, for heatmaps by the method that the verdict names
    ]
    quick = replace(study, preset="quick", metrics=catalog.TESTS)
    with _options(results, progress, **options) as chosen:
        return _audited(quick, checkpoints, stages, chosen, may_guess=True)


def repair(
    study: Study,
    out: Path | str,
    results: Path | str = "results.duckdb",
    *,
    cues: Sequence[str] | str = (),
    min_recall: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> RepairOutcome:
    """Train the model's cues at fault away, or those that are named, and write the new weights to ``out``.

    The model is audited before, if it has not been, and the result afterwards. The options are those of ``run``.
    """
    stages = _audit_stages(min_recall=min_recall)
    with _options(results, progress, **options) as chosen:
        return repairing.repair(study, Path(out).expanduser(), _listed(cues), stages, chosen)


def lime(
    study: Study, results: Path | str, wanted: LimeOptions, *, progress: Progress | None = None, **options: Any
) -> pipeline.Finished:
    """Fill the LIME explorer ahead of time, with the options of ``run``."""
    with _options(results, progress, **options) as chosen:
        return pipeline.run([study], [partial(LimeStage, options=wanted)], chosen)
