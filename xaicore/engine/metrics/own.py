"""Someone's own metric: ``function(model, x, target, heatmap, **settings)``, a number of which higher is better."""

import numpy as np
import torch

from xaicore.catalog import Options
from xaicore.engine.metrics.map_under_test import MapUnderTest
from xaicore.engine.user_code import call
from xaicore.errors import UserError
from xaicore.identity.seeds import seed_for
from xaicore.records import Score


def score(name: str, tested: MapUnderTest, settings: Options) -> Score:
    made = call(name, tested.output, settings, seed_for(tested.key, name), tested.map.copy())
    if made is None:
        return Score(None, "The metric gave no score.")
    values = np.asarray(made.detach().cpu() if isinstance(made, torch.Tensor) else made)
    if values.size != 1 or values.dtype.kind not in "buif":
        raise UserError(f"{name} must return one number, or None.")
    return Score(float(values.item()))
