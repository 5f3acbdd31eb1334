"""A user's own method: ``function(model, x, target, **settings)``, which returns H×W or C×H×W."""

import torch

from xaicore.catalog import Options
from xaicore.engine import user_code
from xaicore.engine.methods.common import over_bands
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import UserError
from xaicore.records import Attribution


def explain(name: str, output: TargetOutput, settings: Options, seed: int) -> Attribution:
    returned = user_code.call(name, output, settings, seed)
    values = returned if isinstance(returned, torch.Tensor) else torch.from_numpy(returned.copy())
    bands = len(output.x)
    allowed_leading_axes = ((), (1,), (bands,), (1, 1), (1, bands))
    if values.shape[-2:] != output.shape or values.shape[:-2] not in allowed_leading_axes:
        raise UserError(f"{name} returned shape {tuple(values.shape)}. It must return H×W or C×H×W, as x is.")
    planes = values.reshape(1, -1, *output.shape)
    summed = over_bands(planes)
    if planes.shape[1] != bands:  # one plane for all bands says nothing of their shares
        return Attribution(summed.map)
    return summed
