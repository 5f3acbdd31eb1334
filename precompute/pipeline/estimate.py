"""How long work will take: what the catalog says it costs, at the pace that is measured here."""

import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from xaicore import catalog
from xaicore.config import Settings
from xaicore.engine.backbone import Backbone, noise
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.masks import Shared, leading
from xaicore.engine.network import Network
from xaicore.engine.ordering import places
from xaicore.models.model import Model
from xaicore.records import Cell

_SECONDS_A_CELL = 0.0005
_MOST_TIMED = 128


class Cost(NamedTuple):
    passes: float = 0
    """Forward passes of the model."""
    sorts: float = 0
    """Our own work, in units of one sort of a map's pixels."""


class _Pace(NamedTuple):
    seconds_a_pass: float
    seconds_a_sort: float


_PACES: WeakKeyDictionary[Backbone, dict[bool, _Pace]] = WeakKeyDictionary()


def _measure_pace(model: Model, half: bool) -> _Pace:
    size = model.preprocessor.size
    count = min(model.backbone.batch, _MOST_TIMED)
    order = Shared(np.arange(size.area, dtype=np.int32).reshape(size))
    network = Network(model.backbone, model.heads, half)
    x = model.trial_input()
    times = []
    for _ in range(2):  # the first batch of a shape is slower
        started = time.perf_counter()
        ForwardCache(x).logits(network, leading(order, np.arange(count) + 1, keep=False))
        times.append((time.perf_counter() - started) / count)
    values = noise(size)[0].astype(np.float64)
    started = time.perf_counter()
    places(values, np.random.default_rng(0))
    return _Pace(seconds_a_pass=min(times), seconds_a_sort=time.perf_counter() - started)


def seconds(model: Model, cost: Cost, half: bool = False) -> float:
    paces = _PACES.setdefault(model.backbone, {})
    if half not in paces:
        paces[half] = _measure_pace(model, half)
    return cost.passes * paces[half].seconds_a_pass + cost.sorts * paces[half].seconds_a_sort


def cost_of_maps(method: str, settings: Settings, maps: float) -> Cost:
    entry = catalog.method(method)
    return Cost(passes=maps * entry.passes(catalog.typed(method, settings[method])), sorts=maps * entry.sorts)


def cost_of_cells(cells: Sequence[Cell], settings: Settings) -> Cost:
    """Return the cost of those cells of one image."""

    @cache
    def typed(metric: str) -> object:
        return catalog.typed(metric, settings[metric])

    passes = sum(catalog.metric(name).image_passes(typed(name)) for name in {cell.metric for cell in cells})
    passes += sum(catalog.metric(cell.metric).passes(typed(cell.metric)) for cell in cells)
    sorts = sum(catalog.metric(cell.metric).sorts for cell in cells)
    for method in {cell.method for cell in cells}:
        metrics = {cell.metric: catalog.metric(cell.metric) for cell in cells if cell.method == method}
        seeds = len({cell.seed for cell in cells if cell.method == method})
        composites = sum(metric.on_composite for metric in metrics.values())
        of_image = 0.0
        if composites < len(metrics):
            of_image = 1 + sum(metric.maps(typed(name)) for name, metric in metrics.items())
        # A composite is explained for two classes. Seeds and classes share the passes of a method that allows it.
        maps = of_image + composites if catalog.method(method).shared else of_image * seeds + 2 * composites
        cost = cost_of_maps(method, settings, maps)
        passes += cost.passes
        sorts += cost.sorts
    return Cost(passes, sorts)


def seconds_for_cells(model: Model, cells: Sequence[Cell], settings: Settings, half: bool) -> float:
    return seconds(model, cost_of_cells(cells, settings), half) + _SECONDS_A_CELL * len(cells)
