"""What ``precompute.run`` and ``precompute.audit`` return."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from precompute import summary
from precompute.pipeline import Finished
from precompute.pipeline.stage import Stage
from precompute.stages.audit import AuditStage
from precompute.stages.cells import CellStage
from precompute.stages.verdict import VerdictStage
from xaicore.store.reader import Results
from xaicore.verdict import advice, reliance
from xaicore.verdict.analysis import Analysis, analyse


@dataclass(frozen=True, repr=False)
class Verdict:
    """Which methods to use, for each study of a run. It shows itself as text, and in a notebook with its picture."""

    results: Path
    analyses: tuple[Analysis, ...] = ()

    def __repr__(self) -> str:
        return "\n\n".join(map(summary.verdict, self.analyses))

    def _repr_html_(self) -> str:
        from xaicore.ui.content import composites, markup, verdict_tables, wording

        parts = [f"<style>{markup.asset('style.css')}</style>"]
        for analysis in self.analyses:
            parts += [markup.paragraph(wording.subject(analysis), "note"), markup.verdict(*advice.tell(analysis))]
            if found := analysis.recommendation:
                parts.append(verdict_tables.scores(analysis, found).html())
            if found and self.results.is_file():
                with Results(self.results) as opened:
                    parts.append(composites.picture_of_the_test(opened, analysis))
        return "".join(map(str, parts))


@dataclass(repr=False, kw_only=True)
class Outcome:
    """What ``precompute.run`` did. Its tables are read from the results file when the call ends."""

    studies: list[str]
    stopped: bool
    """The budget ended it. The same call goes on from there."""
    passes: int
    """The passes of the model on this machine, for maps and scores."""
    model_seconds: float
    cells: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    """By "method: reason", the scores that failed."""
    failed_images: dict[str, list[str]] = field(default_factory=dict)
    """By reason, the images on which scores failed."""
    search_passes: int = 0
    """The passes that went into making composites."""
    announced: list[str] = field(default_factory=list)
    """The studies whose verdict has been said."""
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    """This and the next two are the views of those names, for the run's studies."""
    verdicts: pd.DataFrame = field(default_factory=pd.DataFrame)
    accuracy: pd.DataFrame = field(default_factory=pd.DataFrame)
    verdict: Verdict = Verdict(Path())

    @classmethod
    def of(cls, finished: Finished, path: Path) -> Self:
        outcome = cls(
            studies=finished.studies,
            stopped=finished.stopped,
            passes=finished.passes,
            model_seconds=finished.model_seconds,
        )
        for stage in finished.stages:
            outcome._add(stage)
        if outcome.studies:
            outcome._read(path)
        return outcome

    def _add(self, stage: Stage) -> None:
        if isinstance(stage, CellStage):
            self.cells += stage.cells
            self.failures += stage.failures
            for reason, names in stage.failed_images.items():
                self.failed_images[reason] = list(dict.fromkeys([*self.failed_images.get(reason, ()), *names]))
        if isinstance(stage, VerdictStage):
            self.search_passes = stage.search_passes
            self.announced = stage.announced

    def _read(self, path: Path) -> None:
        with Results(path) as results:
            self.scores = results.view("scores", self.studies)
            self.verdicts = results.view("verdicts", self.studies)
            self.accuracy = results.view("accuracy", self.studies)
            studies = [study for study in results.studies() if study.id in self.studies]
            self.verdict = Verdict(path, tuple(analyse(results, study) for study in studies))

    def __repr__(self) -> str:
        ending = ", until the budget was spent" if self.stopped else ""
        return f"{self.verdict!r}\n{self.cells:,} new scores{ending}.".strip()

    def _repr_html_(self) -> str:
        return self.verdict._repr_html_()


@dataclass(repr=False, kw_only=True)
class AuditOutcome:
    """What ``precompute.audit`` did and found."""

    classifiers: list[str]
    classes: int
    """The classes that this call audited."""
    stopped: bool
    cues: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The view of that name, for these models."""
    findings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, finished: Finished, path: Path) -> Self:
        classes = sum(stage.classes for stage in finished.stages if isinstance(stage, AuditStage))
        outcome = cls(classifiers=finished.classifiers, classes=classes, stopped=finished.stopped)
        if outcome.classifiers and path.exists():
            with Results(path) as results:
                outcome.cues = results.view("cues", outcome.classifiers)
                for group in reliance.model_groups(results, outcome.classifiers):
                    outcome.findings += reliance.in_text(group)
        return outcome

    def __repr__(self) -> str:
        return "\n".join(self.findings)
