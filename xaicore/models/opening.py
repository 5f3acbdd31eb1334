"""From each kind of source to its module. The user's own object is copied, and never changed."""

import copy
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from xaicore.config import names_function
from xaicore.engine.copying import copy_module
from xaicore.engine.importing import load_function, source_digest
from xaicore.errors import UserError, brief
from xaicore.models import architectures, checkpoints, exported, huggingface, naming
from xaicore.models.opened import Opened
from xaicore.models.origins import Origin
from xaicore.sizes import Size

_CODE_LETTERS = 8


def open_source(origin: Origin, size: Size | None, device: torch.device, headless_bands: int | None) -> Opened:
    """With ``headless_bands``, one of timm's networks comes for so many bands, and without its classifier."""
    source = origin.source
    checkpoint = None
    if origin.options.checkpoint:
        checkpoint = checkpoints.read(origin.folder / Path(origin.options.checkpoint).expanduser())
    if not isinstance(source, str):
        opened = _from_memory(source, size, device)
    elif names_function(source):
        opened = _from_function(source, origin.folder)
    elif source.startswith(huggingface.HUB):
        opened = huggingface.open_saved(source, size)
    elif path := naming.path_of(source, origin.folder):
        opened = huggingface.open_saved(str(path), size) if path.is_dir() else exported.open_file(path, device)
    elif checkpoint:
        return architectures.for_checkpoint(source, checkpoint, size)
    else:
        return architectures.pretrained(source, size, headless_bands)
    if checkpoint is None:
        return opened
    notes = checkpoints.load_into(opened.module, checkpoint, naming.name_of(source, folder=origin.folder))
    return replace(opened, classes=checkpoint.classes or opened.classes, notes=opened.notes + notes)


def _from_function(name: str, folder: Path) -> Opened:
    function = load_function(name, folder)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            model = function()
    except Exception as error:  # anyone's code
        raise UserError(f"Calling {name}() failed ({brief(error)}).") from error
    if not isinstance(model, nn.Module):
        raise UserError(f"{name}() must return a torch module, and returned a {type(model).__name__}.")
    # The function may return a module that its caller goes on using.
    if not _holds_closures(model):
        model = copy_module(model)
    opened = architectures.stated_by_timm(model, crops=False) if hasattr(model, "pretrained_cfg") else Opened(model)
    return replace(opened, guessed=True, code=source_digest(function)[:_CODE_LETTERS])


def _holds_closures(model: nn.Module) -> bool:
    """A copy of such a model would still run the original's layers, which would get no checkpoint and no device."""
    for module in model.modules():
        held = (*vars(module).values(), *module._forward_hooks.values(), *module._forward_pre_hooks.values())
        if any(getattr(value, "__closure__", None) for value in held):
            return True
    return False


def _from_memory(given: Any, size: Size | None, device: torch.device) -> Opened:
    try:
        if isinstance(given, torch.export.ExportedProgram):
            model = exported.on_device(copy.deepcopy(given), device)
        else:
            model = copy_module(given)
    except Exception as error:  # anyone's model may hold anything
        raise UserError(f"The model cannot be copied ({brief(error)}). Give it as package.module:function.") from error
    code = _code_digest(model)
    library = type(model).__module__.partition(".")[0]
    if hasattr(model, "pretrained_cfg"):
        opened = replace(architectures.stated_by_timm(model, crops=size is None), guessed=True)
    elif library == "transformers":
        opened = huggingface.stated_by_transformers(model, str(model.name_or_path), {"trust_remote_code": False})
    elif library == "torchvision":
        opened = architectures.stated_by_torchvision(model)
    else:
        opened = exported.with_shape(model, code)
    return replace(opened, code=code)


def _code_digest(model: nn.Module) -> str:
    """A module in memory may have no file, so its printed form and the bytecode of its ``forward`` methods stand in."""
    bytecodes = []
    for module in model.modules():
        scripted = isinstance(module, torch.jit.ScriptModule)
        code = None if scripted else getattr(type(module).forward, "__code__", None)
        if code and "/torch/" not in Path(code.co_filename).as_posix():
            numbers = [constant for constant in code.co_consts if isinstance(constant, int | float)]
            bytecodes.append((code.co_code, code.co_names, numbers))
    return hashlib.sha256(repr((model, bytecodes)).encode()).hexdigest()[:_CODE_LETTERS]
