"""``xaibench repair``: audit a model, train its cues away, and audit the result from scratch."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from precompute import clean_labels, pipeline
from precompute.outcome import AuditOutcome
from precompute.pipeline import Options
from precompute.pipeline.stage import Context, Stage
from precompute.preparation import checks
from precompute.stages.repair import ProofStage, TrainingStage
from xaicore.config import Study
from xaicore.errors import UserError
from xaicore.models import checkpoint_writing, naming, trained_on
from xaicore.models.model import Model
from xaicore.models.origins import Origin
from xaicore.store.reader import Results
from xaicore.verdict import coverage, repairs
from xaicore.verdict.audits import Audit, model_groups

Result = Literal["repaired", "left alone", "did not help", "cannot be trained away", "incomplete", "unfinished"]


@dataclass(repr=False, kw_only=True)
class RepairOutcome:
    result: Result
    sentence: str
    before: AuditOutcome
    after: AuditOutcome | None = None
    """The audit of the new checkpoint, if one was written."""
    labels: Path | None = None
    """The labels file without the leaked images, if any leak."""

    @property
    def outcome(self) -> str:
        """That of the repaired model, or of the original if it was not repaired."""
        return (self.after or self.before).outcome

    def __repr__(self) -> str:
        labels = f"\n{self.labels} lists the images without those that leak. Give it as --data." if self.labels else ""
        return f"{self.after or self.before!r}\n\n{self.sentence}{labels}"

    def _repr_html_(self) -> str | None:
        return (self.after or self.before)._repr_html_()


def _checked(study: Study, out: Path) -> Origin:
    checks.check_names(study)
    if len(study.data) > 1 or len(study.model) > 1:
        raise UserError("A repair takes one model and one dataset.")
    [model] = study.model
    origin = Origin(model, study.model_options)
    if isinstance(model, Model) and model.origin:
        origin = replace(model.origin, options=model.origin.options.overridden_by(study.model_options))
    checkpoint_writing.check_writable(origin, out)
    if out.exists() and trained_on.read(out) is None:
        raise UserError(f"{out} exists already, and a repair never overwrites a file. Give --out another name.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error
    return origin


def _of_new_weights(study: Study, origin: Origin, out: Path) -> Study:
    options = origin.options.given()
    options.pop("multi_label", None)
    if checkpoint_writing.writes_a_folder(origin, out):
        return replace(study, **options, model=str(out.absolute()))
    options["checkpoint"] = str(out)
    return replace(study, **options, model=origin.source)


def _audit(results: Results, outcome: AuditOutcome) -> Audit:
    [[audit]] = model_groups(results, outcome.classifiers)
    return audit


def _objection(audit: Audit) -> Result | None:
    """Return what speaks against a model that has no shortcut at fault."""
    if audit.outcome == "fails":
        return "cannot be trained away"
    return None if coverage.is_complete(audit) else "incomplete"


def repair(
    study: Study, out: Path, cues: Sequence[str], audit: Sequence[Callable[[Context], Stage]], options: Options
) -> RepairOutcome:
    """``audit`` holds the stages of an audit. Both audits and the training share one budget."""
    origin = _checked(study, out)
    options = replace(options, started=options.started or time.monotonic())

    def run(request: Study, last: Callable[[Context], Stage]) -> tuple[pipeline.Finished, AuditOutcome]:
        finished = pipeline.run([request], [*audit, last], options, may_guess=True)
        return finished, AuditOutcome.of(finished, options.results, [naming.name_of(origin.source, request.checkpoint)])

    finished, before = run(study, partial(TrainingStage, out=out, names=cues))
    outcome = RepairOutcome(result="unfinished", sentence="The repair is not finished.", before=before)
    if finished.stopped:
        return outcome
    training = finished.stages[-1]
    assert isinstance(training, TrainingStage)
    with Results(options.results) as results:
        original = _audit(results, before)
        pairs = results.pairs(original.classifier.id)
    leaked = {first.name for first, second, _ in pairs if (first.split, second.split) == ("test", "training")}
    if leaked:
        outcome.labels = clean_labels.write(training.subject.dataset.source, leaked, out)
    if training.trained is None:
        return replace(outcome, result=_objection(original) or "left alone", sentence=repairs.why_not(original))

    finished, outcome.after = run(_of_new_weights(study, origin, out), partial(ProofStage, trained=training.trained))
    if finished.stopped:
        return outcome
    with Results(options.results) as results:
        repaired = _audit(results, outcome.after)
    result = "did not help" if repairs.shortfalls(repaired) else _objection(repaired) or "repaired"
    return replace(outcome, result=result, sentence=repairs.conclusion(repaired))
