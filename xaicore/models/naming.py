"""What kind of model a name stands for, and what it is called. Nothing is loaded here."""

import os
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from xaicore import catalog
from xaicore.config import ModelOptions, names_function
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.models import architectures, huggingface
from xaicore.models.model import Model

_FILE_SUFFIXES = (".onnx", ".pt", ".pt2", ".pth", ".ts")


def path_of(source: str, folder: Path) -> Path | None:
    """Return the file or folder that the name means. A name that timm knows is that model, whatever lies there."""
    plain = "/" not in source and ":" not in source
    if source in catalog.MODELS or (plain and timm.is_model(source)):
        return None
    path = folder / Path(source).expanduser()
    return path if os.path.exists(path) else None  # noqa: PTH110, since a name may be too long for a path


def is_pretrained(source: Any, options: ModelOptions, folder: Path = Path()) -> bool:
    """Say whether it is one of timm's networks, which a run gives a head of its own."""
    if not isinstance(source, str) or options.checkpoint:
        return False
    return not (source.startswith(huggingface.HUB) or names_function(source) or path_of(source, folder))


def check(source: Any, options: ModelOptions) -> None:
    """Refuse what can be refused without loading anything."""
    if not isinstance(source, str):
        if not isinstance(source, nn.Module | Model | torch.export.ExportedProgram):
            raise UserError(f"model must be a torch module or a model's name, not a {type(source).__name__}.")
    elif is_pretrained(source, ModelOptions()):
        if Path(source).suffix.lower() in _FILE_SUFFIXES or source.startswith((".", "/", "~")):
            raise UserError(f"The model {source} does not exist. A function is named as package.module:function.")
        architectures.check_name(source, bool(options.checkpoint))


def name_of(source: Any, checkpoint: str | None = None, folder: Path = Path()) -> str:
    """Return the model's name for results and messages, in which files go by their names alone."""
    if isinstance(source, Model):
        name = source.name
    elif not isinstance(source, str):
        name = type(source).__name__
    else:
        path = path_of(source, folder)
        name = composed(path.resolve().name) if path else source
    return f"{name} ({composed(Path(checkpoint).name)})" if checkpoint else name
