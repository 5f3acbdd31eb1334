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
"""The most jobs that may be running or waiting in one queue."""
_NAMES_REMEMBERED = 256
T = TypeVar("T")


class Busy(UserError):
    """The queue is full for now."""


class Job:
    """One piece of background work, with its progress. The work is given its job, to report to and to be stopped by."""

    def __init__(self, work: Callable[["Job"], object], patience: float, title: str = "") -> None:
        self.title = title
        self.over = threading.Event()
        """It is set once the work has ended, in whatever way."""
        self.error: str | None = None
        self.what = f"Waiting its turn, in a queue of at most {LIMIT}"
        """The present step, of which ``done`` out of ``total`` units are finished."""
        self.done = 0
        self.total = 0
        self._work = work
        self._patience = patience
        self._stop = threading.Event()
        self._last_asked_at = time.monotonic()
        self._step_started_at = time.monotonic()
        self._done_at_step_start = 0

    def stop(self) -> None:
        self._stop.set()

    @property
    def is_stopped(self) -> bool:
        """Whether it was told to stop. The work itself goes on until it next calls ``watch``."""
        return self._stop.is_set()

    @property
    def is_pending(self) -> bool:
        """Whether it is waiting or at work, and was not told to stop."""
        return not self.over.is_set() and not self.is_stopped

    @property
    def running(self) -> bool:
        """The same as ``is_pending``, but asking this also shows that someone still waits for the job."""
        self._last_asked_at = time.monotonic()
        return self.is_pending

    def watch(self) -> None:
        """Raise ``Stopped`` if the job was told to stop, nobody waits for it any more, or the server is ending."""
        is_abandoned = time.monotonic() - self._last_asked_at > self._patience
        if self.is_stopped or is_abandoned or not threading.main_thread().is_alive():
            raise Stopped

    def progress(self, what: str, done: int, total: int) -> None:
        self.watch()
        if what != self.what:
            self._step_started_at = time.monotonic()
            self._done_at_step_start = done
        self.what = what
        self.done = done
        self.total = total

    @property
    def share(self) -> float:
        """The share of the present step that is finished, from 0 to 1."""
        return min(1.0, self.done / self.total) if self.total else 0.0

    @property
    def left(self) -> str:
        """A clause on how long the present step will take. It is empty until the step's pace is known."""
        timed = self.done - self._done_at_step_start
        remaining = self.total - self.done
        if timed <= 0 or remaining <= 0:
            return ""
        elapsed = time.monotonic() - self._step_started_at
        return f", about {describe_duration(elapsed * remaining / timed)} left"

    def run(self) -> None:
        try:
            self.watch()
            self._work(self)
        except UserError as error:
            self.error = str(error)
        except Stopped:
            self.stop()
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            self.error = f"This could not be computed ({brief(error)})."
        finally:
            del self._work  # and with it the visitor's image
            self.over.set()


class Queue:
    """Jobs that run in turn, on a thread that lives for as long as there are any."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._by_name: LRUCache[str, Job] = LRUCache(_NAMES_REMEMBERED)
        self._lock = threading.Lock()

    def find(self, name: str) -> Job | None:
        """Return the latest job of that name, so that a reloaded page meets it again."""
        with self._lock:
            return self._by_name.get(name)

    def ahead_of(self, job: Job) -> Job | None:
        """Return the job that is at work, if the given one has to wait for it."""
        with self._lock:
            if job not in self._jobs:
                return None
            at_work = next((other for other in self._jobs if not other.is_stopped), None)
            return None if at_work is job else at_work

    def _is_full(self) -> bool:
        return sum(job.is_pending for job in self._jobs) >= LIMIT

    def has_room(self) -> bool:
        with self._lock:
            return not self._is_full()

    def outcome(self, work: Callable[[Job], T]) -> T:
        """Submit the work, wait for it, and return its result."""
        results: list[T] = []

        def keep_result(job: Job) -> None:
            results.append(work(job))

        job = self.submit(keep_result)
        job.over.wait()
        if not results:
            raise UserError(job.error or "The work was stopped.")
        return results[0]

    def submit(
        self, work: Callable[[Job], object], patience: float = float("inf"), name: str = "", title: str = ""
    ) -> Job:
        """Queue the work. Its job stops by itself once nobody has asked after it for ``patience`` seconds."""
        job = Job(work, patience=patience, title=title)
        with self._lock:
            # A second click must not start the same work again, where Stop would no longer reach the first.
            earlier = self._by_name.get(name) if name else None
            if earlier is not None and earlier.running:
                return earlier
            if self._is_full():
                raise Busy(f"The server is busy: {LIMIT} jobs are running or waiting, which is its limit.")
            self._jobs.append(job)
            self._by_name[name] = job
            if len(self._jobs) == 1:
                # It is no daemon, since ending one inside torch aborts the process. Job.watch ends it instead.
                threading.Thread(target=self._drain, name="xaibench-jobs", daemon=False).start()
        return job

    def _drain(self) -> None:
        while True:
            self._jobs[0].run()
            with self._lock:
                self._jobs.popleft()
                if not self._jobs:
                    return


# There are several queues, since half an hour of LIME must not hold up someone who waits for seconds.
SHORT = Queue()
"""It takes the work that a visitor waits for, such as explaining one image."""
EXECUTING = Queue()
"""It runs LIME on the explorer's images."""
PLACING = Queue()
"""It lays the explorer's images out in two dimensions."""
DECODING = Queue()
"""It reads the images that visitors bring."""
