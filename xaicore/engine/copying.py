"""Copies of a torch module, which may hold anything."""

import copy
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

Modules = TypeVar("Modules", bound=nn.Module)


def tensors_of(module: nn.Module, recurse: bool = True) -> Iterator[Tensor]:
    """Return a module's weights and buffers."""
    return chain(module.parameters(recurse), module.buffers(recurse))


@torch.no_grad()  # TorchScript's copies of weights would otherwise stay tied to the original's
def copy_module(module: Modules, sharing: Iterable[Tensor] = ()) -> Modules:
    """Return a deep copy that shares only those tensors, and what cannot be copied, such as a lock or a session.

    TorchScript copies every tensor.
    """
    shared = {id(tensor): tensor for tensor in sharing}
    try:
        return copy.deepcopy(module, dict(shared))  # deepcopy takes what it finds in this table as copied already
    except (TypeError, RuntimeError):
        return copy.deepcopy(module, shared | {id(value): value for value in _uncopyable_attributes(module)})


def _uncopyable_attributes(module: nn.Module) -> list:
    own = {id(part): part for part in (*module.modules(), *tensors_of(module))}
    found = []
    for value in (value for part in module.modules() for value in vars(part).values()):
        try:
            copy.deepcopy(value, dict(own))
        except (TypeError, RuntimeError):
            found.append(value)
    return found
