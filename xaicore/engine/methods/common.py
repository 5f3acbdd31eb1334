"""What the methods that look at gradients share."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from xaicore.records import Attribution

_CHUNK = 64


def over_bands(values: Tensor) -> Attribution:
    """From 1×C×H×W attributions to a map, with each band's share."""
    planes = values[0].detach().cpu().double().numpy()
    weights = np.abs(planes).sum(axis=(1, 2))
    return Attribution(planes.sum(axis=0), weights / weights.sum() if weights.sum() else None)


def mean_in_chunks(samples: int, mean_of: Callable[[int], Tensor]) -> Tensor:
    """Captum holds all samples of a call at once, so many are taken in several calls."""
    counts = [min(_CHUNK, samples - done) for done in range(0, samples, _CHUNK)]
    total = mean_of(counts[0]) * (counts[0] / samples)
    for count in counts[1:]:
        total = total + mean_of(count) * (count / samples)
    return total
