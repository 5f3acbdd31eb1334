"""What the methods that take gradients at the input share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from torch import Tensor

from xaicore.engine import jobs
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution

_CHUNK_BYTES = 16 << 20
_LARGEST_CHUNK = 64
_COPIES_OF_A_CHUNK = 5
"""So many are held by Captum and the batcher between them."""


def as_input(output: TargetOutput) -> Tensor:
    """Return a 1×C×H×W copy of the image that requires a gradient."""
    return output.x[None].clone().requires_grad_()


def over_bands(values: Tensor) -> Attribution:
    """Sum 1×C×H×W attributions into a map, and note each band's share of their absolute total."""
    planes = values[0].detach().cpu().numpy()
    band_totals = np.abs(planes).sum(axis=(1, 2), dtype=np.float64)
    total = band_totals.sum()
    return Attribution(map=planes.sum(axis=0, dtype=np.float64), bands=band_totals / total if total else None)


def chunk_size(output: TargetOutput) -> int:
    """Return how many samples Captum is given in one call."""
    return max(1, min(_LARGEST_CHUNK, _CHUNK_BYTES // output.x.nbytes))


@contextmanager
def room_for(output: TargetOutput, samples: int) -> Iterator[None]:
    """Reserve the memory for one chunk of so many samples. The wait for it does not count as the method's time."""
    chunk_bytes = min(samples, chunk_size(output)) * output.x.nbytes
    with ExitStack() as reservation:
        with output.waiting():
            reservation.enter_context(jobs.room_for(_COPIES_OF_A_CHUNK * chunk_bytes))
        yield


def mean_in_chunks(output: TargetOutput, samples: int, attributions: Callable[[int], Tensor]) -> Attribution:
    """Average the attributions of so many samples, a chunk at a time, since Captum holds all those of a call at once.

    ``attributions`` is told how many samples to take. It returns their N×C×H×W attributions, or the 1×C×H×W sum.
    """
    chunk = chunk_size(output)
    total = output.x.new_zeros(())
    with room_for(output, samples):
        for done in range(0, samples, chunk):
            count = min(chunk, samples - done)
            total = total + attributions(count).detach().sum(dim=0, keepdim=True)
        return over_bands(total / samples)
