"""A user's own metric: ``function(model, x, target, heatmap, **settings)``, a number of which higher is better."""

import numpy as np
import torch

from xaicore.catalog import Options
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.user_code import call
from xaicore.errors import UserError
from xaicore.identity.seeds import seed_for
from xaicore.records import Score


def score(name: str, tested: MapUnderTest, settings: Options) -> Score:
    seed = seed_for(tested.key, name)
    returned = call(name, tested.output, settings, seed, tested.map.copy())
    if returned is None:
        return Score(None, "The metric gave no score.")
    if isinstance(returned, torch.Tensor):
        returned = returned.detach().cpu()
    values = np.asarray(returned)
    is_real = values.dtype.kind in "buif"  # bool, unsigned, integer or float
    if values.size != 1 or not is_real:
        raise UserError(f"{name} must return one number, or None.")
    return Score(float(values.item()))
