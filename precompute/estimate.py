"""How long cells will take: their forward passes, times the measured time of one."""

import time
from collections.abc import Sequence

from precompute.plan import Plan
from xaicore import catalog
from xaicore.config import Settings
from xaicore.engine.backbone import noise
from xaicore.records import Cell

_SECONDS_A_CELL = 0.004  # outside the model
_PART_RUN_AGAIN = 0.55  # of a pass, when the layers above some depth are randomised
_SEARCH = 120  # for one pasted picture
_LAYERS = 60  # for randomising each layer alone; a guess for any model


def pass_seconds(plan: Plan) -> float:
    backbone, framing = plan.prepared.backbone, plan.prepared.classifier.framing
    if "pass seconds" not in backbone.memo:
        images = noise((framing.bands, framing.size, framing.size), min(backbone.batch, 16))
        backbone.features(images)  # the first batch of a shape is slower
        started = time.perf_counter()
        backbone.features(images)
        backbone.memo["pass seconds"] = (time.perf_counter() - started) / len(images)
    return backbone.memo["pass seconds"]


def passes(cells: Sequence[Cell], settings: Settings, size: int) -> float:
    total = 0.0
    for name in {cell.method for cell in cells}:
        method, mine = catalog.method(name), [cell for cell in cells if cell.method == name]
        metrics, seeds = {cell.metric for cell in mine}, len({cell.seed for cell in mine})
        one = method.passes(settings[name], size)
        all_seeds = one if method.shared else one * seeds
        total += ("cause" in metrics) * (one if method.shared else 2 * one)
        total += ("removal" in metrics) * 4 * (settings["removal"]["steps"] - 1)
        total += (
            all_seeds * bool(metrics - {"cause"}) * (1 + settings["robustness"]["draws"] * ("robustness" in metrics))
        )
        if "randomization" in metrics:
            depths = settings["randomization"]["depths"] if settings["randomization"]["order"] == "cascade" else _LAYERS
            total += one * depths * _PART_RUN_AGAIN
        total += seeds * sum(settings[m]["steps"] for m in ("insertion", "deletion") if m in metrics)
    total += _SEARCH * any(cell.metric == "cause" for cell in cells)
    return total + 2 * settings["faithfulness"]["runs"] * any(cell.metric == "faithfulness" for cell in cells)


def seconds(plan: Plan, cells: Sequence[Cell]) -> float:
    size = plan.prepared.classifier.framing.size
    return passes(cells, plan.settings, size) * pass_seconds(plan) + _SECONDS_A_CELL * len(cells)
