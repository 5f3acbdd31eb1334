"""Making sure that someone's model gives logits."""

import torch
from torch import Tensor, nn

from xaicore.errors import UserError


class Logits(nn.Module):
    """N×classes from the user's model. ``scale`` and ``shift`` first undo a normalisation it does not want."""

    scale: Tensor | None
    shift: Tensor

    def __init__(self, model: nn.Module, scale: Tensor | None = None, shift: Tensor | None = None) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer("shift", shift, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        output = self.model(x if self.scale is None else x * self.scale + self.shift)
        output = getattr(output, "logits", output)
        if not isinstance(output, Tensor) or output.shape[:1] != x.shape[:1] or output.shape[2:].numel() != 1:
            what = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise UserError(f"The model returns {what}. It must return one row of logits for each image.")
        output = output.reshape(len(x), -1)
        # A single logit z speaks for the second class. This pair has the same probabilities as its sigmoid.
        return torch.cat([-output, output], dim=1) / 2 if output.shape[1] == 1 else output


def squashed(outputs: Tensor) -> str | None:
    """What these N×classes outputs look like, if not logits."""
    outputs = outputs.double()
    if outputs.shape[1] == 2 and torch.equal(outputs[:, 0], -outputs[:, 1]):  # a single output, as paired above
        outputs = 2 * outputs[:, 1:]
    if outputs.min() >= 0 and outputs.max() <= 1:
        return "probabilities"
    return "log-probabilities" if outputs.logsumexp(dim=1).abs().max() < 1e-4 else None


def refuse_squashed(outputs: Tensor, model: nn.Module, x: Tensor) -> int:
    """Raise if the model ends in a softmax or a sigmoid. Returns how many more images it was asked about."""
    if not squashed(outputs):
        return 0
    # Logits can lie between 0 and 1 by chance, but not for wild inputs too.
    noise = 30 * torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    with torch.no_grad():
        wild = model(torch.stack([noise, -noise, 30 * x, -30 * x, 30 + 0 * x, -30 + 0 * x])).cpu()
    both = torch.cat([outputs.to(wild), wild])
    # A hard decision, or a constant, has no logits behind it to ask for.
    if (kind := squashed(both)) and len(both.unique()) > 2:
        raise UserError(
            f"The model returns {kind}, which flatten out and would make every score wrong. "
            "Remove its last softmax or sigmoid, so that it returns logits."
        )
    return len(wild)
