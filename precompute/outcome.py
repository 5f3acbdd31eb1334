"""What ``precompute.run``, ``audit`` and ``check`` return."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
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
from xaicore import records
from xaicore.content import Block, Text, html, text
from xaicore.findings import audit, composites, first_page, verdict, wording
from xaicore.records.audits import OUTCOMES
from xaicore.store.reader import Results
from xaicore.verdict.analysis import Analysis, analyse
from xaicore.verdict.audits import model_groups


@dataclass(frozen=True, repr=False)
class Verdict:
    """Which methods to use, for each study of a run. It shows itself as text, and in a notebook with its picture."""

    results: Path
    analyses: tuple[Analysis, ...] = ()

    def __repr__(self) -> str:
        return "\n\n".join(map(summary.verdict, self.analyses))

    def _repr_html_(self) -> str:
        # The file may have been moved since the run. Only the pictures need it.
        with Results(self.results) if self.results.is_file() else nullcontext() as opened:
            blocks: list[Block] = []
            for analysis in self.analyses:
                picture = composites.picture_of_the_test(opened, analysis) if opened else []
                blocks += [Text(wording.subject(analysis), "note"), verdict.finding(analysis, picture=picture)]
            return str(html.style() + html.render(blocks))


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
    """The number of scores that failed, keyed as "method: reason"."""
    failed_images: dict[str, list[str]] = field(default_factory=dict)
    """The images on which scores failed, keyed by the reason."""
    search_passes: int = 0
    """The passes that went into making composites."""
    announced: list[str] = field(default_factory=list)
    """The studies whose verdict has been printed."""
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
    """What ``precompute.audit`` or ``precompute.check`` did and found. It shows itself as the report's first page."""

    outcome: records.Outcome = "incomplete"
    """The gravest of the models' outcomes."""
    models: list[str]
    classifiers: list[str] = field(default_factory=list)
    """It is empty if the budget ran out before the work was planned."""
    classes: int
    """The classes that this call audited."""
    stopped: bool
    audits: pd.DataFrame = field(default_factory=pd.DataFrame)
    """This and the next three are the views of those names, for these models."""
    findings: pd.DataFrame = field(default_factory=pd.DataFrame)
    cues: pd.DataFrame = field(default_factory=pd.DataFrame)
    cue_images: pd.DataFrame = field(default_factory=pd.DataFrame)
    _texts: dict[bool, str] = field(default_factory=dict)
    _html: str | None = None

    @classmethod
    def of(cls, finished: Finished, path: Path, models: list[str]) -> Self:
        """``models`` are their names, as far as those are known without loading them."""
        classes = sum(stage.classes for stage in finished.stages if isinstance(stage, AuditStage))
        outcome = cls(models=models, classes=classes, stopped=finished.stopped)
        if finished.was_planned:
            outcome.classifiers = finished.classifiers
            with Results(path) as results:
                outcome._read(results)
        return outcome

    def _read(self, results: Results) -> None:
        self.audits = results.view("audits", self.classifiers)
        self.findings = results.view("findings", self.classifiers)
        self.cues = results.view("cues", self.classifiers)
        self.cue_images = results.view("cue_images", self.classifiers)
        self.models = self.audits.model.tolist()
        self.outcome = min(self.audits.outcome, key=OUTCOMES.index)
        self._texts = {images: "\n\n".join(self._paragraphs(results, images)) for images in (True, False)}
        blocks: list[Block] = []
        for group in model_groups(results, self.classifiers):
            if len(group) > 1:
                blocks.append(first_page.choice(group))
            blocks += [block for model in group for block in first_page.blocks(results, model)]
        self._html = str(html.style() + html.render(blocks))

    def _paragraphs(self, results: Results, images: bool) -> Iterator[str]:
        for group in model_groups(results, self.classifiers, images):
            yield from (first_page.as_text(results, model) for model in group)
            if len(group) > 1:
                yield text.render([first_page.choice(group), *audit.differences(group)])

    def as_text(self, images: bool = True) -> str:
        """Without ``images``, it holds nothing that may leave only with those, and so suits a public log."""
        return self._texts.get(images, "The check is incomplete, since the budget ran out before it began.")

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str | None:
        return self._html
