"""Sending tasks to a Dask cluster. Workers get the models and the pixels from here, and write nothing."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from typing import Any, Self

from distributed import Client, Future, KilledWorker, get_worker

from precompute.pipeline.local import run_together
from precompute.pipeline.shipping import ShippedModels
from precompute.pipeline.stage import Context, Delivery, Task
from xaicore.errors import Stopped, UserError, brief
from xaicore.progress import unwatched

_TASKS_A_THREAD = 2
"""So that a worker has its next task at hand when it finishes one."""
_SECONDS_BETWEEN_POLLS = 0.1


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}. Start one with 'dask scheduler'.") from error


def _on_worker(plugin: str, task: Task) -> tuple[list[Any], dict[str, str]]:
    """Return all of the task's results, and the worker's provenance."""
    shipped: Any = get_worker().plugins[plugin]
    deliveries = list(run_together({task: shipped.models(task.studies)}, unwatched))
    return [result for delivery in deliveries for result in delivery.results], deliveries[-1].provenance


class Cluster:
    """The workers keep the models for as long as this is entered."""

    def __init__(self, client: Client, context: Context, device: str, batch_size: int | None) -> None:
        self.client = client
        self.context = context
        self.shipped = ShippedModels(context, device, batch_size)
        self._waiting: dict[Future, Task] = {}
        self._order = count()

    def __enter__(self) -> Self:
        with _cluster_errors():
            self.client.register_plugin(self.shipped)
            if not self.client.nthreads():
                self.context.say("The scheduler has no workers yet. Start some with 'dask worker'.")
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self.client.cancel(list(self._waiting))
            self.client.unregister_worker_plugin(self.shipped.name)

    def compute(self, tasks: Iterable[Task]) -> Generator[Delivery, None, None]:
        unsent = iter(tasks)
        while True:
            with _cluster_errors():
                self._submit(unsent)
                if not self._waiting:
                    return
                self.context.watch()
                time.sleep(_SECONDS_BETWEEN_POLLS)
                for future in [future for future in self._waiting if future.done()]:
                    yield _delivery(future, self._waiting.pop(future))

    def _submit(self, unsent: Iterator[Task]) -> None:
        threads = max(1, sum(self.client.nthreads().values()))
        for task in islice(unsent, max(0, _TASKS_A_THREAD * threads - len(self._waiting))):
            future = self.client.submit(_on_worker, self.shipped.name, task, pure=False, priority=-next(self._order))
            self._waiting[future] = task


def _delivery(future: Future, task: Task) -> Delivery:
    try:
        results, provenance = future.result()
    except KilledWorker:
        return Delivery(task=task, results=[], provenance={}, lost=RuntimeError("workers died on this image"))
    return Delivery(task=task, results=results, provenance=provenance)


@contextmanager
def _cluster_errors() -> Iterator[None]:
    try:
        yield
    except (UserError, Stopped):
        raise
    except Exception as error:
        raise UserError(f"The cluster failed ({brief(error)}). Finished work is kept; run again to go on.") from error
