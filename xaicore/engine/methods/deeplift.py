"""DeepLIFT (Shrikumar, Greenside and Kundaje 2017): the rescale rule, against the blank image."""

from captum.attr import DeepLift

from xaicore.catalog import TypedSettings
from xaicore.engine.masks import plain
from xaicore.engine.methods.activations import for_captum
from xaicore.engine.methods.common import as_input, over_bands
from xaicore.engine.target_output import TargetOutput
from xaicore.errors import NotApplicable
from xaicore.records import Attribution

_SUPPORTED = ("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh")
# The attributions' sum may miss the logit's rise by these shares of the two logits and of the absolute attributions.
_TOLERANCE_OF_LOGITS = 1e-3
_TOLERANCE_OF_ATTRIBUTIONS = 1e-5


def explain(output: TargetOutput, settings: TypedSettings, seed: int) -> Attribution:
    whole = output.values(plain(True), exact=True)[0]
    blank = output.values(plain(False), exact=True)[0]
    with for_captum(output, "DeepLIFT", _SUPPORTED) as model:
        attributions = DeepLift(model.module).attribute(as_input(output), target=output.column).detach()
    # They add up to the logit's rise wherever DeepLIFT's rules hold, which is not so where two branches are multiplied.
    gap = abs(float(attributions.sum()) - (whole - blank))
    allowed_gap = _TOLERANCE_OF_LOGITS * (abs(whole) + abs(blank))
    allowed_gap += _TOLERANCE_OF_ATTRIBUTIONS * float(attributions.abs().sum())
    if gap > allowed_gap:
        raise NotApplicable("DeepLIFT has no rule for some step of this model: its map does not add up.")
    return over_bands(attributions)
