"""A module as it comes from its source, with what that source states about it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from xaicore.errors import UserError
from xaicore.sizes import Size

DIGEST_LETTERS = 16


class WrongSize(UserError):
    """The model cannot be built for, or fed, images of this size. ``usual`` is the size that it was made for."""

    def __init__(self, message: str, usual: Size | None = None) -> None:
        super().__init__(message)
        self.usual = usual


@dataclass(frozen=True, eq=False)
class Opened:
    """Only the loader sees this record, and settles what it states against the user's options and the images."""

    module: nn.Module
    size: Size | None = None
    bands: int | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    guessed: bool = False
    """The normalisation is only the architecture's usual one, and so no use for sensor data."""
    resize: str = "bilinear"
    crop: float | tuple[float, float] = 0
    """The share that a central crop keeps, as in ``--crop``, or one share for the height and one for the width."""
    squeezed: bool = False
    """This and ``rounds_down`` are as in ``Framing``."""
    rounds_down: bool = False
    blue_first: bool = False
    classes: tuple[str, ...] = ()
    multi_label: bool = False
    code: str = ""
    """A digest of what, beside the weights, decides what the module does."""
    known: bool = False
    """It is an architecture that we built, whose layers may be laid out for speed."""
    notes: tuple[str, ...] = ()


def digest(state: Mapping[str, Any]) -> str:
    """Return a short hash of the bytes of a state dict's tensors, in order. Their names have no part in it."""
    combined = hashlib.sha256()
    for value in state.values():
        if not isinstance(value, Tensor):
            continue
        tensor = value.dequantize() if value.is_quantized else value
        as_bytes = tensor.detach().cpu().contiguous().flatten().view(torch.uint8)
        combined.update(as_bytes.numpy().data)
    return combined.hexdigest()[:DIGEST_LETTERS]


def label_names(names: Any) -> tuple[str, ...]:
    """Return class names in the order of the outputs, from a list or from a dict either way round. Else return none."""
    if isinstance(names, list | tuple):
        ordered = names
    elif not isinstance(names, dict):
        ordered = []
    elif all(isinstance(value, int) for value in names.values()):  # from name to output
        ordered = sorted(names, key=lambda name: names[name])
    else:  # from output to name, where JSON has made the outputs into strings
        ordered = [names[output] for output in sorted(names, key=int)]
    return tuple(str(name) for name in ordered)
