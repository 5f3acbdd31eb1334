"""Splitting a module into stages, so that a randomised copy can start from the original's activations."""

import torch
from torch import Tensor, nn

_DEEPEST = 4
"""The levels of submodules that are looked into."""


def _is_chain(module: nn.Module, x: Tensor, expected: Tensor) -> bool:
    """Say whether the module only runs its children in turn. Other people's classes are never assumed to."""
    known = type(module) is nn.Sequential or type(module).__module__.startswith("timm.")
    if not known or not list(module.children()) or list(module.parameters(recurse=False)):
        return False
    try:
        for child in module.children():
            x = child(x.clone())
        return x.shape == expected.shape and torch.equal(x, expected)
    except (RuntimeError, TypeError, ValueError, AttributeError, AssertionError, IndexError):
        return False


@torch.no_grad()
def split(module: nn.Module, x: Tensor, prefix: str = "", levels: int = _DEEPEST) -> tuple[list[str], Tensor]:
    """Return the names of the finest stages that give exactly the module's output for ``x``, and that output."""
    output = module(x.clone())
    if not levels or not isinstance(output, Tensor) or not _is_chain(module, x, output):
        return [prefix], output
    names = []
    for name, child in module.named_children():
        inner, x = split(child, x, f"{prefix}.{name}".lstrip("."), levels - 1)
        names += inner
    return names, output
