"""``xaicore.explain`` and ``xaicore.score``, for any torch classifier."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaicore import catalog, config
from xaicore.data.regions import otsu
from xaicore.engine import metrics
from xaicore.engine.backbone import Backbone
from xaicore.engine.models.logits import Logits, ending, from_probabilities, refusal
from xaicore.engine.scene import Scene
from xaicore.engine.subject import NO_HEAD, Subject
from xaicore.errors import UserError, brief, unknown
from xaicore.records import Explanation, Score


def _input(model: nn.Module, x: Tensor | np.ndarray) -> Tensor:
    x = (
        x.detach()
        if isinstance(x, Tensor)
        else torch.from_numpy(np.array(x, np.asarray(x).dtype.newbyteorder("="), order="C"))
    )
    x = x[0] if x.ndim == 4 and len(x) == 1 else x
    if x.ndim != 3 or min(x.shape[1:]) < 2 or not x.is_floating_point():
        raise UserError(f"x must be one C×H×W image of floats, not {x.dtype} of shape {tuple(x.shape)}.")
    if not x.isfinite().all():
        raise UserError("x holds values that are not finite. Replace them, for instance with 0.")
    x = x.float() if x.element_size() < 4 else x
    return x.to(next((p for p in model.parameters() if p.is_floating_point()), x)).clone()


def _in_full_precision(model: nn.Module | torch.export.ExportedProgram) -> nn.Module:
    """At 16 bits, the small differences that methods live on are lost. Such a model is copied."""
    model = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    if not isinstance(model, nn.Module):
        raise UserError(f"model must be a torch module, not a {type(model).__name__}.")
    halved = any(weights.is_floating_point() and weights.element_size() < 4 for weights in model.parameters())
    return copy.deepcopy(model).float() if halved else model


@contextmanager
def _scene(
    model: nn.Module,
    x: Tensor | np.ndarray,
    target: int | None,
    seed: int,
    settings: config.Settings,
    layer: str | None,
    needs_logits: bool,
) -> Iterator[Scene]:
    model = _in_full_precision(model)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise UserError("seed must be a whole number from 0 to 2**32 - 1.")
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.inference_mode(False):
            x = _input(model, x)
            backbone = Backbone.sized(module := Logits(model).eval(), "own", x.device, x[0].numel(), layer=layer)
            try:
                scene = Scene(backbone, [NO_HEAD], x, int(seed), settings)
            except (RuntimeError, AssertionError) as error:
                raise UserError(f"The model cannot take x of shape {tuple(x.shape)} ({brief(error)}).") from error
            whole = Subject(scene.probe, scene.logits[0]).whole()
            kind, asked = ending(torch.from_numpy(whole[None]), module, x)
            backbone.meter.passes += asked
            if kind and needs_logits:
                raise refusal(kind)
            if kind == "probabilities":
                module.undo = from_probabilities
                scene = Scene(backbone, [NO_HEAD], x, int(seed), settings)
            if target is not None:
                if not 0 <= int(target) < len(whole):
                    raise UserError(f"target must be a class from 0 to {len(whole) - 1}, not {target}.")
                scene.logits[0] = replace(scene.logits[0], target=int(target))
            yield scene
    finally:
        for module, training in modes.items():
            module.training = training


def explain(
    model: nn.Module,
    x: Tensor | np.ndarray,
    method: str = "responsibility",
    target: int | None = None,
    seed: int = 0,
    *,
    layer: str | None = None,
    **settings: Any,
) -> Explanation:
    """Explain ``target``, by default the predicted class, for one normalised C×H×W image.

    ``model`` maps N×C×H×W to logits, and is left as it was. ``settings`` override the method's, as in
    ``calls=1000``. ``layer`` names the layer that HiResCAM and Grad-CAM read.
    """
    if method not in catalog.METHODS and not config.names_function(method):
        raise unknown("method", method, catalog.METHODS, ", or package.module:function")
    resolved = config.resolve(config.LIVE, {method: settings})
    with _scene(model, x, target, seed, resolved, layer, needs_logits=method != "responsibility") as scene:
        return replace(scene.explain(method, 0), model_calls=scene.backbone.meter.passes, layer=layer)


def _plane(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    plane = np.asarray(values.detach().cpu().double() if isinstance(values, Tensor) else values, dtype=np.float64)
    if plane.shape != shape or not np.isfinite(plane).all():
        raise UserError(f"{name} must be a {shape[0]}×{shape[1]} array of finite numbers; its shape is {plane.shape}.")
    return plane


def score(
    model: nn.Module,
    x: Tensor | np.ndarray,
    e: Explanation | Tensor | np.ndarray,
    metric: str = "faithfulness",
    roi: Tensor | np.ndarray | None = None,
    *,
    target: int | None = None,
    **settings: Any,
) -> Score:
    """Score an explanation, or a plain H×W map of ``target`` (by default the predicted class).

    ``roi`` is the H×W region for localisation; without it, Otsu's region is used.
    """
    if metric not in catalog.METRICS:
        raise unknown("metric", metric, catalog.SELECTABLE)
    if metric == "cause":
        raise UserError("cause pastes pieces of other images, so it needs a dataset. Use precompute.run.")
    owner = catalog.owner(metric)
    made = e if isinstance(e, Explanation) else None
    layers: list[Mapping[str, Any]] = [{made.method: made.settings}] if made else []
    resolved = config.resolve(*layers, {owner: settings})
    target, seed, layer = (made.target, made.seed, made.layer) if made else (target, 0, None)
    with _scene(model, x, target, seed, resolved, layer, needs_logits=True) as scene:
        values = _plane(made.map if made else e, tuple(scene.x.shape[1:]), "The map")
        if made is None and catalog.METRICS[owner].costly:
            return Score(None, f"{metric} explains the image again, so it needs the result of xaicore.explain.")
        if owner == "localization":
            bands_last = scene.x.cpu().float().numpy().transpose(1, 2, 0)
            scene.region = otsu(bands_last) if roi is None else _plane(roi, values.shape, "roi") != 0
        # The metric's draws are the same whatever seed the map was made with.
        case = replace(scene.case(made.method if made else "", 0, values), key=0)
        outcome = metrics.score_together(scene.probe, [(owner, case, resolved[owner])])[0]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome if metric == owner else outcome.parts.get(metric, Score(None, outcome.reason or "Not computed."))
