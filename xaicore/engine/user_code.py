"""Calling a user's own method or metric, so that nothing it does reaches the model or any other cell."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from xaicore.catalog import Options
from xaicore.engine import batcher
from xaicore.engine.backbone import Backbone
from xaicore.engine.copying import copy_module
from xaicore.engine.global_seeds import seeded
from xaicore.engine.importing import load_function, source_digest
from xaicore.engine.logits import Logits
from xaicore.engine.target_output import TargetOutput
from xaicore.engine.tolerance import same_logits
from xaicore.errors import ModelChanged, UserError

SOURCE = "source-digest"
"""The setting under which a digest of the function's file is kept, so that editing the file makes new cells."""
METHOD_ARGUMENTS = ("model", "x", "target")
METRIC_ARGUMENTS = (*METHOD_ARGUMENTS, "heatmap")
_TORCH_LAYERS = {kind for kind in vars(nn).values() if isinstance(kind, type) and issubclass(kind, nn.Module)}
"""Another model of the same run may use those that this one does not."""


def checked_settings(name: str, settings: Options, arguments: Sequence[str] = METHOD_ARGUMENTS) -> dict[str, object]:
    """Import the function, refuse it if it cannot take these settings, and add the digest of its file to them."""
    function = load_function(name)
    try:
        inspect.signature(function).bind(*arguments, **settings)
    except TypeError as error:
        raise UserError(f"{name} must take ({', '.join(arguments)}) and its settings by name: {error}.") from error
    return {**settings, SOURCE: source_digest(function)[:16]}


def call(name: str, output: TargetOutput, settings: Options, seed: int, *more: object) -> Any:
    """Call the function on its own copy of the model, with the global generators seeded.

    ``more`` follows the target.
    """
    function = load_function(name)
    options = copy.deepcopy({key: value for key, value in settings.items() if key != SOURCE})
    with output.waiting():  # the method is not charged for our precautions
        expected = output.image.whole(replace(output.network, half=False))
        module = _private_copy(output.network.backbone)
    try:
        with seeded(seed, output.x.device), output.model(module) as model, _torch_restored(module, output.x.device):
            return function(model, output.x.clone(), output.column, *more, **options)
    finally:
        with output.waiting():
            _check_unchanged(name, output, expected)


def _private_copy(backbone: Backbone) -> nn.Module:
    """Return the model in its author's classes and memory layout, sharing no weights with ours."""
    with backbone.lock:
        module = copy_module(backbone.unpatched or backbone.module)
    if backbone.unpatched:
        for weights in module.parameters():
            weights.data = weights.data.clone(memory_format=torch.contiguous_format)
    return module.model if isinstance(module, Logits) and module.is_needless else module


@contextmanager
def _torch_restored(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Put back the settings of torch that hold for every model, which some explanation libraries change."""
    global_hooks = [hooks for name, hooks in vars(nn.modules.module).items() if name.startswith("_global_")]
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_autocast_enabled, device.type, torch.is_autocast_enabled(device.type))
        stack.callback(vars(functional).update, dict(vars(functional)))
        for hooks in global_hooks:
            if isinstance(hooks, dict):
                stack.callback(_refill, hooks, dict(hooks))
        for kind in {type(part) for part in module.modules()} | _TORCH_LAYERS:
            stack.callback(_restore_forward, kind, inspect.getattr_static(kind, "forward"))
        yield


def _refill(hooks: dict, before: dict) -> None:
    hooks.clear()
    hooks.update(before)


def _restore_forward(kind: type, forward: object) -> None:
    if inspect.getattr_static(kind, "forward") is not forward:
        kind.forward = forward  # type: ignore[attr-defined]


def _check_unchanged(name: str, output: TargetOutput, expected: np.ndarray) -> None:
    """A copy cannot guard what the model reads from outside itself, such as a flag in its file."""
    try:
        now = batcher.whole_images(replace(output.network, half=False), output.x[None])[0]
    except Exception:  # it gave an answer before
        now = np.full_like(expected, np.nan)
    if not same_logits(now, expected).all():
        raise ModelChanged(
            f"The model answers differently since {name} ran, so that must have changed something outside its own "
            "copy of the model, such as a global variable. Nothing was stored after that. Make it undo the change."
        )
