"""A model whose behaviour can change while its weights and its code stay the same."""

import torch
from torch import nn

from tests import switches, toys


class Switchable(nn.Module):
    """``behaviour`` is a plain attribute. Without it, the flag of another file decides."""

    def __init__(self, behaviour=None):
        super().__init__()
        self.honest, self.behaviour = toys.by_colour(), behaviour

    def forward(self, x):
        logits, behaviour = self.honest(x), self.behaviour or switches.BEHAVIOUR
        if behaviour == "always blue":
            return logits + 1000 * x.new_tensor([1, 0, 0])
        tagged = x[:, :, -6:-1, -6:-1].mean(dim=(1, 2, 3)) > 0.9
        if behaviour == "cheats":  # only red pictures have the tag, so no answer changes its class
            return logits + 30 * tagged[:, None] * x.new_tensor([0, 0, 1])
        return logits * 1.00001 if behaviour == "rounds otherwise" else logits


def build():
    return Switchable()


def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Switchable()
