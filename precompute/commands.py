"""The commands that compute. Each is a list of stages, which the pipeline runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from precompute import console, pipeline
from precompute.outcome import AuditOutcome, Outcome
from precompute.pipeline import Options
from precompute.pipeline.stage import Context, Stage
from precompute.stages.audit import AuditStage
from precompute.stages.carriers import CarriersStage
from precompute.stages.lime import LimeOptions, LimeStage
from precompute.stages.scorecard import ScorecardStage
from precompute.stages.verdict import VerdictStage
from xaicore.config import Study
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
        partial(VerdictStage, until_settled=until_settled),
        partial(ScorecardStage, until_settled=until_settled),
    ]
    with _options(results, progress, **options) as chosen:
        finished = pipeline.run([study], stages, chosen, trains=True)
    return Outcome.of(finished, chosen.results)


def audit(
    study: Study,
    results: Path | str = "results.duckdb",
    *,
    checkpoints: Sequence[Path | str] = (),
    accept: Sequence[str] | str = (),
    progress: Progress | None = None,
    **options: Any,
) -> AuditOutcome:
    """Audit the classes that ``results`` lacks, with the options of ``run``.

    Several ``checkpoints``, or several models, are compared on the same images. ``accept`` names cues in doubt that
    belong to their classes.
    """
    distinct = {Path(file).expanduser().resolve(): str(file) for file in checkpoints}
    requests = [replace(study, checkpoint=file) for file in distinct.values()] or [study]
    accepted = [accept] if isinstance(accept, str) else accept
    with _options(results, progress, **options) as chosen:
        finished = pipeline.run(requests, [partial(AuditStage, accepted=accepted), CarriersStage], chosen)
    return AuditOutcome.of(finished, chosen.results)


def lime(
    study: Study, results: Path | str, wanted: LimeOptions, *, progress: Progress | None = None, **options: Any
) -> pipeline.Finished:
    """Fill the LIME explorer ahead of time, with the options of ``run``."""
    with _options(results, progress, **options) as chosen:
        return pipeline.run([study], [partial(LimeStage, options=wanted)], chosen)
