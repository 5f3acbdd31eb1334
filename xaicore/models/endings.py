"""Finding out whether a model returns probabilities, so that its last step can be undone."""

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from xaicore.engine import batcher
from xaicore.engine.backbone import Backbone
from xaicore.engine.logits import Ending, Logits
from xaicore.engine.network import Network

_WILD = 30
"""So many deviations from blank, far outside any real image."""


def undo_ending(backbone: Backbone, outputs: np.ndarray, x: Tensor) -> bool:
    """Make the backbone give logits, judging by its N×classes outputs so far and by wild forms of the image ``x``.

    Return whether it ends in a sigmoid for each of several labels.
    """
    module = backbone.module
    if not isinstance(module, Logits) or not _ending_of(outputs):
        return False
    # Logits can lie between 0 and 1 by chance, but not for wild inputs too.
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    plain = torch.ones_like(x)
    wild = _WILD * torch.stack([noise, -noise, x, -x, plain, -plain])
    outputs = np.concatenate([outputs, batcher.whole_images(Network(backbone), wild)[:, 0]])
    # A hard decision, or a constant, has no logits behind it to ask for.
    module.ending = _ending_of(outputs) if len(np.unique(outputs)) > 2 else None
    return module.ending == "sigmoid" and not _is_single_output(outputs)


def _is_single_output(outputs: np.ndarray) -> bool:
    """``Logits`` turns a single output z into the pair −z/2 and z/2."""
    return outputs.shape[1] == 2 and np.array_equal(outputs[:, 0], -outputs[:, 1])


def _ending_of(outputs: np.ndarray) -> Ending | None:
    if _is_single_output(outputs):
        outputs = 2 * outputs[:, 1:]
    if outputs.min() >= 0 and outputs.max() <= 1:
        sums_to_one = outputs.shape[1] > 1 and np.abs(outputs.sum(axis=1) - 1).max() < 2e-3
        return "softmax" if sums_to_one else "sigmoid"
    return "log-softmax" if np.abs(logsumexp(outputs, axis=1)).max() < 1e-4 else None
