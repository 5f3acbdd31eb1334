"""Copies of a network in which some layers have random weights."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from xaicore.catalog import Options
from xaicore.engine.backbone import Backbone, once_per_shape
from xaicore.engine.copying import copy_module, tensors_of
from xaicore.engine.network import Network
from xaicore.identity.seeds import generator

_COPIES_AT_ONCE = 4
"""So many copies hold about twice a backbone's own weights."""


class _Depth(NamedTuple):
    """What is random in one copy."""

    layers: list[str]
    head: bool


@dataclass(frozen=True)
class RandomCopies:
    """Copies that a backbone keeps for the next image, with all that they depend on."""

    key: Hashable
    networks: list[Network]


@once_per_shape
def weighted_layers(backbone: Backbone, x: Tensor) -> list[str]:
    """Return every module that owns weights, once, in the order in which an image meets them."""
    called: dict[str, int] = {}

    def note(name: str, *_: object) -> None:
        called.setdefault(name, len(called))

    def place(name: str) -> int:
        """A parent may use a module's weights without calling it."""
        return called[name] if name in called else place(name.rpartition(".")[0])

    hooks = (module.register_forward_pre_hook(partial(note, name)) for name, module in backbone.hookable_modules())
    backbone.trace(x, hooks)
    owners = [name for name, module in backbone.module.named_modules() if list(module.parameters(recurse=False))]
    return sorted(owners, key=place)


def _random_like(name: str, weights: Tensor, rng: np.random.Generator) -> Tensor:
    """Draw weights of a size that keeps the signal alive, so that the map is not flat for want of one."""
    noise = torch.from_numpy(rng.standard_normal(tuple(weights.shape), dtype=np.float32))
    if weights.ndim >= 2 and "weight" in name:
        gain = 2 if weights.ndim > 2 else 1
        return noise * math.sqrt(gain / weights[0].numel())
    if name == "weight":  # the scale of a normalisation
        return 1 + 0.1 * noise
    return (0.02 if name == "bias" else 0.1) * noise


def _with_random_layers(backbone: Backbone, names: list[str], rng: np.random.Generator) -> Backbone:
    changing = {id(t) for name in names for t in tensors_of(backbone.module.get_submodule(name), recurse=False)}
    staying = [tensor for tensor in tensors_of(backbone.module) if id(tensor) not in changing]
    # Copied together, the faster form and the unpatched one still share their weights.
    both = nn.ModuleList([backbone.module, backbone.unpatched or backbone.module])
    with backbone.lock:
        module, unpatched = copy_module(both, sharing=staying)
    for layer in map(module.get_submodule, names):
        for name, weights in layer.named_parameters(recurse=False):
            weights.data.copy_(_random_like(name, weights, rng))
        for name, statistic in layer.named_buffers(recurse=False):
            if name == "running_mean":
                statistic.fill_(0)
            elif name == "running_var":
                statistic.fill_(1)
    return replace(backbone, module=module, unpatched=unpatched if backbone.unpatched else None, random_copies=None)


def _random_copy(network: Network, depth: _Depth, key: object) -> Network:
    backbone = network.backbone
    heads = network.heads
    rng = generator("weights", backbone.name, key)
    if depth.head and heads[0].weight is not None:  # one random head serves all seeds
        classes, features = heads[0].weight.shape
        weight = rng.standard_normal((classes, features), dtype=np.float32) / math.sqrt(features)
        heads = (replace(heads[0], weight=weight, bias=np.zeros(classes, np.float32)),)
    return Network(
        backbone=_with_random_layers(backbone, depth.layers, rng) if depth.layers else backbone,
        heads=heads,
        half=network.half,
        original=backbone,
        start=_first_changed_stage(backbone, depth.layers),
    )


def _first_changed_stage(backbone: Backbone, names: list[str]) -> int:
    for index, stage in enumerate(backbone.stages):
        if any(not stage or f"{name}.".startswith(f"{stage}.") for name in names):
            return index
    return len(backbone.stages)


def _depths(network: Network, x: Tensor, settings: Options) -> list[_Depth]:
    names = weighted_layers(network.backbone, x)
    heads = 0 if network.heads[0].weight is None else 1
    if settings["order"] == "alone":
        head_alone = [_Depth(layers=[], head=True)] if heads else []
        return head_alone + [_Depth(layers=[name], head=False) for name in reversed(names)]
    total = len(names) + heads
    if not total:
        return []
    steps = settings["depths"] - 1
    counts = [1 + round((total - 1) * step / steps) - heads for step in range(steps + 1)]
    return [_Depth(layers=names[len(names) - count :], head=True) for count in counts]


def are_kept(settings: Options) -> bool:
    """Say whether all copies are at hand at once, and are kept for the next image."""
    return settings["order"] == "cascade" and settings["depths"] <= _COPIES_AT_ONCE


def keep_only(wanted: Collection[Backbone], backbones: Iterable[Backbone]) -> None:
    """Free the copies of all other backbones."""
    for backbone in backbones:
        if backbone not in wanted:
            backbone.random_copies = None


def scrambled(network: Network, x: Tensor, settings: Options) -> Iterator[list[Network]]:
    """Give the copies from the head down, a few at a time. Their weights depend on the model's name and the depth."""
    backbone = network.backbone
    order = settings["order"]
    depths = _depths(network, x, settings)
    # A cascade replaces the head, so its copies serve any heads of that shape.
    heads = getattr(network.heads[0].weight, "shape", None) if order == "cascade" else network.heads
    for start in range(0, len(depths), _COPIES_AT_ONCE):
        key = (heads, network.half, order, start, len(depths))
        if backbone.random_copies is None or backbone.random_copies.key != key:
            backbone.random_copies = None  # so that the old ones are freed first
            numbers = range(start, min(start + _COPIES_AT_ONCE, len(depths)))
            copies = [_random_copy(network, depths[number], (order, number, len(depths))) for number in numbers]
            backbone.random_copies = RandomCopies(key, copies)
        yield backbone.random_copies.networks
