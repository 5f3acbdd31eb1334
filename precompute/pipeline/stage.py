"""What a stage is. To add a kind of work, write a ``Stage`` with its ``Task``, and list it in a command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import torch

from precompute.preparation.studies import OpenStudy, open_study
from precompute.preparation.subject import Subject
from xaicore.config import Study
from xaicore.errors import brief
from xaicore.models.model import Model
from xaicore.progress import Progress, Say, Watch
from xaicore.records import StoredStudy
from xaicore.store.writer import Writer


@dataclass(eq=False, kw_only=True)
class Context:
    """What the pipeline has opened, and shares among its stages."""

    writer: Writer
    device: torch.device
    watch: Watch
    progress: Progress
    say: Say
    subjects: list[Subject] = field(default_factory=list)
    studies: dict[str, OpenStudy] = field(default_factory=dict)
    """Those that a stage has asked for, by id."""
    assistants: dict[str, Model] = field(default_factory=dict)
    """Models that tasks use, and that belong to no study. A stage adds them when it is made."""

    def model(self, key: str) -> Model:
        return self.assistants[key] if key in self.assistants else self.studies[key].subject.model

    def study(self, subject: Subject, request: Study | None = None) -> OpenStudy:
        """Return the study that holds the subject's results under a request's settings, by default the user's."""
        opened = open_study(subject, request or subject.request, self.writer)
        return self.studies.setdefault(opened.id, opened)

    def existing_study(self, subject: Subject, stored: StoredStudy) -> OpenStudy:
        return self.studies.setdefault(stored.id, OpenStudy(subject, stored, self.writer))


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC):
    """Work that can be done on any machine. It holds its images, and touches neither the file nor the dataset."""

    studies: tuple[str, ...]
    """The ids of the studies whose models it needs, and the names of any assistants."""
    seconds: float
    """Its estimated time."""
    shares_batches: ClassVar[bool] = True
    """A GPU's batches are too large for one such task to fill, so several run at once."""

    @abstractmethod
    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[Any], None]) -> None:
        """Hand each result to ``deliver``. What has been delivered is kept, even if ``watch`` then stops the rest."""


class Planned(NamedTuple):
    what: str
    """The start of a sentence, which the estimated time ends."""
    seconds: float


class Stage(ABC):
    """One kind of work. When it is made, it finds out what the results file lacks."""

    activity: ClassVar[str]
    """What the progress bar says."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def planned(self, study: OpenStudy) -> Planned | None:
        """Describe what is left to do for that study, if anything is and its time can be foretold."""
        return None

    @abstractmethod
    def rounds(self) -> Iterator[Iterable[Task]]:
        """Give the tasks in rounds. Each is stored before the next is asked for, so a stopping rule fits between."""

    def store(self, task: Any, results: list[Any]) -> None:
        """Write what one of its tasks has delivered. Only a stage without tasks can do without this."""
        raise NotImplementedError

    def lose(self, task: Any, error: Exception) -> None:
        """Deal with a task that killed the workers which tried it."""
        self.context.say(f"A part of the work failed ({brief(error)}). The next run tries it again.")


@dataclass(frozen=True, kw_only=True)
class Delivery:
    task: Task
    results: list[Any]
    provenance: dict[str, str]
    is_last: bool = True
    lost: Exception | None = None


class Workers(Protocol):
    def compute(self, tasks: Iterable[Task]) -> Generator[Delivery, None, None]:
        """Take tasks as there is room for them, and end when all are done."""
