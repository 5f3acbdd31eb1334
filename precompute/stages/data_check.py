"""What the checks of the data and of the mistakes share: each stores one record for a model."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from precompute.pipeline.stage import Context, Stage, Task
from precompute.preparation.subject import Subject
from xaicore.identity.seeds import identity

_REVISION = 1
"""Raise it when a check would find other things."""


class CheckStage(Stage):
    kind: ClassVar[str]
    """Its field of ``Checks``."""

    def __init__(self, context: Context) -> None:
        """An outdated record is deleted at once, so that it cannot clear a model if the budget then runs out."""
        super().__init__(context)
        for subject in context.subjects:
            stored = context.writer.read.check_basis(subject.classifier.id, self.kind)
            if stored is not None and stored != self.basis(subject):
                context.writer.drop_check(subject.classifier.id, self.kind)

    def basis(self, subject: Subject) -> str:
        """Return a hash of what the check depends on, beside the model."""
        return identity(_REVISION, subject.dataset.listing, [*map(sorted, subject.used_by_repair)])

    def is_done(self, subject: Subject) -> bool:
        return self.context.writer.read.check_basis(subject.classifier.id, self.kind) is not None

    def keep(self, subject: Subject, record: Any, **more: Any) -> None:
        self.context.writer.add_check(subject.classifier.id, self.kind, record, basis=self.basis(subject), **more)

    @abstractmethod
    def check(self, subject: Subject) -> Iterable[Iterable[Task]]:
        """Check one model, and ``keep`` the record. Whatever needs the model is given as rounds of tasks."""

    def rounds(self) -> Iterator[Iterable[Task]]:
        for subject in self.context.subjects:
            if not self.is_done(subject):
                yield from self.check(subject)
