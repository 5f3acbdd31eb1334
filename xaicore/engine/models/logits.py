"""Making sure that someone's model gives logits."""

from collections.abc import Callable
from contextlib import suppress
from typing import Self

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
        self.undo: Callable[[Tensor], Tensor] | None = None
        """From the model's probabilities to logits. Its gradients are of no use where they flatten out."""

    def train(self, mode: bool = True) -> Self:
        with suppress(NotImplementedError):  # torch.export's modules refuse, which leaves those after them unset
            self.model.train(mode)
        for module in self.modules():
            module.training = mode
        return self

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.scale is None else x * self.scale + self.shift
        if size := _fixed_batch(self.model):
            filled = torch.cat([x, x[:1].expand(-len(x) % size, -1, -1, -1)])
            return torch.cat([self._logits(part) for part in filled.split(size)])[: len(x)]
        return self._logits(x)

    def _logits(self, x: Tensor) -> Tensor:
        output = self.model(x)
        output = getattr(output, "logits", output)
        if not isinstance(output, Tensor) or output.shape[:1] != x.shape[:1] or output.shape[2:].numel() != 1:
            what = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise UserError(f"The model returns {what}. It must return one row of logits for each image.")
        output = output.reshape(len(x), -1)
        output = self.undo(output) if self.undo else output
        # A single logit z speaks for the second class. This pair has the same probabilities as its sigmoid.
        return torch.cat([-output, output], dim=1) / 2 if output.shape[1] == 1 else output


def _fixed_batch(model: nn.Module) -> int | None:
    """Unless told otherwise, torch.export builds in the batch size of its example."""
    nodes = model.graph.nodes if isinstance(model, torch.fx.GraphModule) else ()
    example = next((node.meta.get("val") for node in nodes if node.op == "placeholder"), None)
    return example.shape[0] if example is not None and isinstance(example.shape[0], int) else None


def squashed(outputs: Tensor) -> str | None:
    """What these N×classes outputs look like, if not logits."""
    outputs = outputs.double()
    if outputs.shape[1] == 2 and torch.equal(outputs[:, 0], -outputs[:, 1]):  # a single output, as paired above
        outputs = 2 * outputs[:, 1:]
    if outputs.min() >= 0 and outputs.max() <= 1:
        return "probabilities"
    return "log-probabilities" if outputs.logsumexp(dim=1).abs().max() < 1e-4 else None


def ending(outputs: Tensor, model: nn.Module, x: Tensor) -> tuple[str | None, int]:
    """What a model that ends in a softmax or a sigmoid returns, and how many more images it was asked about."""
    if not squashed(outputs):
        return None, 0
    # Logits can lie between 0 and 1 by chance, but not for wild inputs too.
    noise = 30 * torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    with torch.no_grad():
        wild = model(torch.stack([noise, -noise, 30 * x, -30 * x, 30 + 0 * x, -30 + 0 * x])).cpu()
    both = torch.cat([outputs.to(wild), wild])
    # A hard decision, or a constant, has no logits behind it to ask for.
    return squashed(both) if len(both.unique()) > 2 else None, len(wild)


def from_probabilities(chances: Tensor) -> Tensor:
    if chances.shape[1] == 1:
        return torch.logit(chances, torch.finfo(chances.dtype).eps / 2)
    return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()


def refusal(kind: str) -> UserError:
    return UserError(
        f"The model returns {kind}, which flatten out and would make every score wrong. "
        "Remove its last softmax or sigmoid, so that it returns logits."
    )
