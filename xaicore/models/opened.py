"""A module as it comes from its source, with what that source states about it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from xaicore.errors import UserError
from xaicore.sizes import Size


class WrongSize(UserError):
    """The model cannot be built for, or fed, images of this size. ``usual`` is the size that it was made for."""

    def __init__(self, message: str, usual: Size | None = None) -> None:
        super().__init__(message)
        self.usual = usual


@dataclass(frozen=True, eq=False)
class Opened:
    """Only the loader sees this. It settles what is stated here against the options and the images."""

    module: nn.Module
    size: Size | None = None
    bands: int | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    guessed: bool = False
    """The normalisation is only the architecture's usual one, and so no use for sensor data."""
    resize: str = "bilinear"
    crop: float | tuple[float, float] = 0
    """As the option, or one share for the height and one for the width. The next two are as in ``Framing``."""
    squeezed: bool = False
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
    summed = hashlib.sha256()
    for tensor in (value for value in state.values() if isinstance(value, Tensor)):
        tensor = tensor.dequantize() if tensor.is_quantized else tensor
        summed.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return summed.hexdigest()[:16]


def label_names(names: Any) -> tuple[str, ...]:
    """From a list, or a table either way round between outputs and names."""
    if isinstance(names, dict):
        by_name = all(isinstance(value, int) for value in names.values())
        names = sorted(names, key=names.__getitem__) if by_name else [names[key] for key in sorted(names, key=int)]
    return tuple(map(str, names)) if isinstance(names, list | tuple) else ()


def extra(package: str, why: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise UserError(f"{why} needs {package}. Install it with: pip install {package}") from error
