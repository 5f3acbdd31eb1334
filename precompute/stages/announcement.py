"""Saying a model's outcome as soon as it is known, while the rest of the work goes on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from precompute.pipeline.stage import Context, Stage, Task
from xaicore.findings import first_page
from xaicore.verdict.audits import model_groups


@dataclass
class Announcer:
    """It says each model's outcome once."""

    said: set[str] = field(default_factory=set)

    def __call__(self, context: Context, is_final: bool = False) -> None:
        """Until the audit is over, only a fault settles the outcome."""
        waiting = [subject.classifier.id for subject in context.subjects if subject.classifier.id not in self.said]
        for group in model_groups(context.writer.read, waiting):
            for audit in group:
                if is_final or audit.outcome == "fails":
                    self.said.add(audit.classifier.id)
                    context.say(f"\n{first_page.announcement(audit)}\n")


class AnnouncementStage(Stage):
    activity = "Auditing"

    def __init__(self, context: Context, announcer: Announcer, is_final: bool = False) -> None:
        super().__init__(context)
        self._announcer = announcer
        self._is_final = is_final

    def rounds(self) -> Iterator[Iterable[Task]]:
        self._announcer(self.context, self._is_final)
        yield from ()
