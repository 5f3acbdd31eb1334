"""DeepLIFT (Shrikumar, Greenside and Kundaje 2017): the rescale rule, against the blank image."""

from captum.attr import DeepLift

from xaicore.catalog import TypedSettings
from xaicore.engine.masks import plain
from xaicore.engine.methods.activations import for_captum
from xaicore.engine.methods.common import over_bands
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    whole, blank = (output.logits(plain(keep), exact=True)[0, output.column] for keep in (True, False))
    with for_captum(output, "DeepLIFT", ("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh")) as (model, _):
        shares = DeepLift(model).attribute(output.x[None].clone().requires_grad_(), target=output.column).detach()
    # Its shares add up to the logit's rise wherever its rules hold. They do not where two branches are multiplied.
    allowed = 1e-3 * (abs(whole) + abs(blank)) + 1e-5 * float(shares.abs().sum())
    if abs(float(shares.sum()) - (whole - blank)) > allowed:
        raise NotApplicable("DeepLIFT has no rule for some step of this model: its map does not add up.")
    return over_bands(shares)
