"""Long work in the background, one job at a time, with a limit on how many may wait."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from cachetools import LRUCache

from xaicore.config import describe_duration
from xaicore.errors import Stopped, UserError, brief

LIMIT = 8
T = TypeVar("T")


class Busy(UserError):
    """The queue is full for now."""


class Job:
    def __init__(self, work: Callable[["Job"], object], patience: float, title: str = "") -> None:
        self._work, self._patience, self.title = work, patience, title
        self._wanted = self._since = time.monotonic()
        self._stop = threading.Event()
        self.over = threading.Event()
        self.error: str | None = None
        self.what, self.done, self.total = f"Waiting its turn, in a queue of at most {LIMIT}", 0, 0
        self._first = 0

    def stop(self) -> None:
        self._stop.set()

    @property
    def running(self) -> bool:
        """Asking also shows that someone still waits for it."""
        self._wanted = time.monotonic()
        return not (self.over.is_set() or self._stop.is_set())

    def watch(self) -> None:
        if (
            self._stop.is_set()
            or time.monotonic() - self._wanted > self._patience
            or not threading.main_thread().is_alive()
        ):
            raise Stopped

    def progress(self, what: str, done: int, total: int) -> None:
        self.watch()
        if what != self.what:
            self._since, self._first = time.monotonic(), done
        self.what, self.done, self.total = what, done, total

    @property
    def share(self) -> float:
        return min(1.0, self.done / self.total) if self.total else 0.0

    @property
    def left(self) -> str:
        """A clause on how long the present step will take, once its pace is known."""
        gained, to_do = self.done - self._first, self.total - self.done
        if min(gained, to_do) <= 0:
            return ""
        return f", about {describe_duration((time.monotonic() - self._since) * to_do / gained)} left"

    def run(self) -> None:
        try:
            self.watch()
            self._work(self)
        except UserError as error:
            self.error = str(error)
        except Stopped:
            self._stop.set()
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            self.error = f"This could not be computed ({brief(error)})."
        finally:
            del self._work  # and with it the visitor's image
            self.over.set()


class Queue:
    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._named: LRUCache[str, Job] = LRUCache(256)
        self._lock = threading.Lock()

    def find(self, name: str) -> Job | None:
        """The latest job of that name, so that a reloaded page meets it again."""
        with self._lock:
            return self._named.get(name)

    def ahead_of(self, job: Job) -> Job | None:
        """The one at work, if this one has to wait for it."""
        with self._lock:
            first = next((other for other in self._jobs if not other._stop.is_set()), job)
            return None if first is job or job not in self._jobs else first

    def _is_full(self) -> bool:
        return sum(not (job.over.is_set() or job._stop.is_set()) for job in self._jobs) >= LIMIT

    def has_room(self) -> bool:
        with self._lock:
            return not self._is_full()

    def outcome(self, work: Callable[[Job], T]) -> T:
        """Wait for what the work gives."""
        made: list[T] = []
        (job := self.submit(lambda job: made.append(work(job)))).over.wait()
        if not made:
            raise UserError(job.error or "The work was stopped.")
        return made[0]

    def submit(
        self, work: Callable[[Job], object], patience: float = float("inf"), name: str = "", title: str = ""
    ) -> Job:
        """The job stops by itself once nobody has asked after it for ``patience`` seconds."""
        job = Job(work, patience, title)
        with self._lock:
            # A second click must not start the same work again, where Stop would no longer reach the first.
            if name and (same := self._named.get(name)) and same.running:
                return same
            if self._is_full():
                raise Busy(f"The server is busy: {LIMIT} jobs are running or waiting, which is its limit.")
            self._jobs.append(job)
            self._named[name] = job
            if len(self._jobs) == 1:
                # Not a daemon: ending one inside torch aborts the process. Job.watch ends it instead.
                threading.Thread(target=self._drain, name="xaibench-jobs", daemon=False).start()
        return job

    def _drain(self) -> None:
        while True:
            self._jobs[0].run()
            with self._lock:
                self._jobs.popleft()
                if not self._jobs:
                    return


# Half an hour of LIME must not hold up someone who waits for seconds.
SHORT, EXECUTING, PLACING, DECODING = Queue(), Queue(), Queue(), Queue()
