"""Images in both of their versions, ready for the model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from xaicore.audit.examiner import Examiner
from xaicore.audit.pictures import Picture
from xaicore.data.source import Item
from xaicore.data.survey import each
from xaicore.progress import Progress
from xaicore.repair.evening import Evener

_DRAWS = 2
"""Each image gives so many pairs, with other forms of the cue."""
_AT_ONCE = 48


class Pool(NamedTuple):
    inputs: Tensor
    """Pairs × 2 × C×H×W, normalised, in 16 bits. The version without a cue comes first."""
    labels: Tensor
    cue_labels: Tensor
    """The class of each pair's cue."""


def make(
    items: Sequence[Item], read: Callable[[Item], Picture], evener: Evener, examiner: Examiner, progress: Progress
) -> Pool:
    preprocessor = examiner.model.preprocessor
    inputs = torch.empty((_DRAWS * len(items), 2, *preprocessor.shape), dtype=torch.float16)
    labels: list[tuple[int, int]] = []
    for start in range(0, len(items), _AT_ONCE):
        progress("Spreading the cues over all classes", start, len(items))
        pictures = list(each(read, items[start : start + _AT_ONCE]))
        for _ in range(_DRAWS):
            for without, with_cue, cue in evener.versions(pictures):
                both = [preprocessor.normalise(examiner.framed(version.pixels)) for version in (without, with_cue)]
                inputs[len(labels)] = torch.from_numpy(np.stack(both))
                labels.append((without.label, cue.label))
    return Pool(inputs, *torch.tensor(labels).T)
