"""Running many methods and metrics at once, so that their questions to the model share batches.

Each job is a plain function on a greenlet. One runs at a time, until it needs an answer. When all of them wait, the
batcher answers. Captum and Quantus call back into our code, so generators would not do.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import torch
from greenlet import getcurrent, greenlet

from xaicore.engine import batcher, global_seeds
from xaicore.errors import Stopped

T = TypeVar("T")
_MOST_RESERVED_BYTES = 384 << 20
"""The memory that waiting jobs may hold between them."""


@dataclass
class _Group:
    """The jobs that one scheduler runs in turn."""

    scheduler: greenlet
    jobs: list["_Job"] = field(default_factory=list)
    questions: list[batcher.Question] = field(default_factory=list)
    """The questions that have been asked and not yet answered."""
    reserved_bytes: int = 0


class _Job(greenlet):
    def __init__(self, group: _Group, work: Callable[[], Any]) -> None:
        super().__init__(parent=group.scheduler)
        self.group = group
        self.work = work
        self.is_ready: Callable[[], bool] = lambda: True
        self.outcome: Any = None
        group.jobs.append(self)

    def run(self) -> None:
        self.outcome = attempt(self.work)


def _current_job() -> _Job | None:
    current = getcurrent()
    return current if isinstance(current, _Job) else None


def _restoring_grad_mode() -> AbstractContextManager[None]:
    """Restore torch's gradient mode after a switch. It belongs to the thread, which all greenlets share."""
    return torch.set_grad_enabled(torch.is_grad_enabled())


def attempt(work: Callable[[], T]) -> T | Exception:
    """Return the work's result or its error, so that one failure stops no other work."""
    try:
        return work()
    except Stopped:
        raise
    except Exception as error:
        return error


def value(outcome: T | Exception) -> T:
    """Return the result of an attempt, or raise its error."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def rounds(works: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Run the works as jobs, and yield before each round of batches. The first error among them is raised last."""
    group = _Group(scheduler=getcurrent())
    started = [_Job(group, work) for work in works]
    try:
        while group.jobs:
            ready = [job for job in group.jobs if job.is_ready()]
            if not ready:
                yield
                _answer_questions(group)
            for job in ready:
                if job.is_ready():  # an earlier job may have taken the memory that this one waits for
                    with _restoring_grad_mode():
                        job.switch()
            group.jobs = [job for job in group.jobs if not job.dead]
    finally:
        for job in reversed(group.jobs):
            with _restoring_grad_mode():
                job.throw()
    for job in started:
        value(job.outcome)


def _answer_questions(group: _Group) -> None:
    questions = group.questions
    group.questions = []
    assert questions, "The jobs wait for each other."
    batcher.answer(questions)


def wait_until(is_ready: Callable[[], bool]) -> None:
    """Let the other jobs run until the condition holds. Outside a job, this returns at once."""
    job = _current_job()
    if job is None:
        return
    job.is_ready = is_ready
    with global_seeds.set_aside(), _restoring_grad_mode():
        job.group.scheduler.switch()


def together(works: Sequence[Callable[[], T]]) -> list[T | Exception]:
    """Run the works as jobs that share batches, and return each one's result or error."""
    if len(works) < 2:
        return [attempt(work) for work in works]
    parent = _current_job()
    if parent is None:
        return _in_a_new_group(works)
    jobs = [_Job(parent.group, work) for work in works]
    wait_until(lambda: all(job.dead for job in jobs))
    return [job.outcome for job in jobs]


def _in_a_new_group(works: Sequence[Callable[[], T]]) -> list[T | Exception]:
    outcomes: list[T | Exception] = []

    def parent() -> None:
        outcomes.extend(together(works))

    for _ in rounds([parent]):
        pass
    return outcomes


def each(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Apply the function to all items as jobs that share batches. Return the results, or raise the first error."""
    outcomes = together([partial(function, item) for item in items])
    return [value(outcome) for outcome in outcomes]


def ask(question: batcher.Question) -> Any:
    """Return the batcher's answer. Within a job, the question waits to be batched with those of the other jobs."""
    job = _current_job()
    if job is None:
        batcher.answer([question])
    else:
        job.group.questions.append(question)
        wait_until(lambda: question.answer is not None)
    return value(question.answer)


@contextmanager
def room_for(size: int) -> Iterator[None]:
    """Reserve ``size`` bytes for work that holds them while it waits.

    A job waits here until its bytes fit beside those of the others, or until it would be the only one.
    """
    job = _current_job()
    if job is None:
        yield
        return
    group = job.group
    wait_until(lambda: group.reserved_bytes == 0 or group.reserved_bytes + size <= _MOST_RESERVED_BYTES)
    group.reserved_bytes += size
    try:
        yield
    finally:
        group.reserved_bytes -= size


def on_a_thread(work: Callable[[], T]) -> T:
    """Run work that releases the GIL on a thread. The other jobs get a turn meanwhile, and may start threads too."""
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work)
        wait_until(lambda: True)
        return future.result()
