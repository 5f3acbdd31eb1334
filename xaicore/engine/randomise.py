"""Copies of a classifier in which some layers have random weights."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from xaicore.catalog import Options
from xaicore.draws import generator
from xaicore.engine.backbone import Backbone
from xaicore.records import Head

_KEPT_DEPTHS = 4


@dataclass(frozen=True)
class Scrambled:
    backbone: Backbone
    start: int
    """The first stage that differs from the original."""
    head: Head | None
    """The same for every seed. None where the seeds keep their own."""


def layers(backbone: Backbone, x: Tensor) -> list[str]:
    """Every module that owns weights, once, in the order in which the image meets them."""
    if "layers" not in backbone.memo:
        named = dict(backbone.module.named_modules())
        called: dict[str, int] = {}

        def note(name: str) -> None:
            called.setdefault(name, len(called))

        with backbone.working(1), torch.no_grad(), ExitStack() as hooks:
            for name, module in named.items():
                if not isinstance(module, torch.jit.ScriptModule):  # takes no hooks
                    hooks.enter_context(module.register_forward_pre_hook(lambda *_, name=name: note(name)))
            backbone.module(x[None].clone())

        def place(name: str) -> int:  # weights that a parent uses without calling their module
            return called[name] if name in called else place(name.rpartition(".")[0])

        owners = [name for name, module in named.items() if list(module.parameters(recurse=False))]
        backbone.memo["layers"] = sorted(owners, key=place)
    return backbone.memo["layers"]


def _fresh(name: str, like: Tensor, rng: np.random.Generator) -> Tensor:
    """Weights of a size that keeps the signal alive, so that the map is not flat for want of one."""
    noise = torch.from_numpy(rng.standard_normal(tuple(like.shape), dtype=np.float32))
    if like.ndim >= 2 and "weight" in name:
        noise *= math.sqrt((2 if like.ndim > 2 else 1) / like[0].numel())
    else:
        noise = 1 + 0.1 * noise if name == "weight" else (0.02 if name == "bias" else 0.1) * noise
    return noise


def _own_tensors(module: nn.Module, recurse: bool = False) -> Iterator[Tensor]:
    return chain(module.parameters(recurse), module.buffers(recurse))


def _scramble(backbone: Backbone, head: Head, names: list[str], with_head: bool, key: object) -> Scrambled:
    rng = generator("weights", backbone.name, key)
    new_head = None
    if with_head and head.weight is not None:
        weight = rng.standard_normal(head.weight.shape, dtype=np.float32) / math.sqrt(head.weight.shape[1])
        new_head = replace(head, weight=weight, bias=np.zeros(len(weight), np.float32))
    if not names:
        return Scrambled(backbone, len(backbone.stages), new_head)
    changed = {id(t) for name in names for t in _own_tensors(backbone.module.get_submodule(name))}
    # deepcopy takes what it finds in this table, so the copy shares every tensor that stays. TorchScript copies all.
    table = {id(t): t for t in _own_tensors(backbone.module, recurse=True) if id(t) not in changed}
    with backbone.lock:
        module = copy.deepcopy(backbone.module, table)
    for layer in map(module.get_submodule, names):
        for name, weights in layer.named_parameters(recurse=False):
            weights.data.copy_(_fresh(name, weights, rng))
        for name, statistic in layer.named_buffers(recurse=False):
            if name in ("running_mean", "running_var"):
                statistic.fill_(name == "running_var")
    return Scrambled(replace(backbone, module=module, memo={}), _first_stage(backbone, names), new_head)


def _first_stage(backbone: Backbone, names: list[str]) -> int:
    for index, stage in enumerate(backbone.stages):
        if any(not stage or f"{name}.".startswith(f"{stage}.") for name in names):
            return index
    return len(backbone.stages)


def _plan(backbone: Backbone, head: Head, x: Tensor, settings: Options) -> list[tuple[list[str], bool]]:
    """For each depth, the backbone's layers that change, and whether the head does."""
    names, headed = layers(backbone, x), head.weight is not None
    if settings["order"] == "alone":
        return [([], True)] * headed + [([name], False) for name in reversed(names)]
    total, depths = len(names) + headed, settings["depths"]
    counts = [1 + round((total - 1) * depth / (depths - 1)) - headed for depth in range(depths) if total]
    return [(names[len(names) - count :], True) for count in counts]


def cuts(backbone: Backbone, head: Head, x: Tensor, settings: Options) -> set[int]:
    """The stages at which a cascade's copies start."""
    plan = _plan(backbone, head, x, settings) if settings["order"] == "cascade" else []
    return {_first_stage(backbone, names) for names, _ in plan} - {0, len(backbone.stages)}


def keep_only(wanted: Backbone, backbones: Iterable[Backbone]) -> None:
    """Free the copies of the other backbones. They hold about twice a backbone's own weights."""
    for memo in (backbone.memo for backbone in backbones if backbone is not wanted):
        for key in [key for key, value in memo.items() if isinstance(value, Scrambled)]:
            del memo[key]


def scrambled(backbone: Backbone, head: Head, x: Tensor, settings: Options) -> Iterator[Scrambled]:
    """From the head down. The weights depend on the model's name and the depth alone."""
    plan = _plan(backbone, head, x, settings)
    for depth, (names, with_head) in enumerate(plan):
        key = (settings["order"], depth, len(plan))
        found = backbone.memo.get(key) or _scramble(backbone, head, names, with_head, key)
        if len(plan) <= _KEPT_DEPTHS:
            backbone.memo[key] = found
        yield found
