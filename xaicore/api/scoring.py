"""``xaicore.score``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from xaicore import catalog, config
from xaicore.api import answers, inputs
from xaicore.data.regions import otsu
from xaicore.engine import jobs, metrics
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.explanation import Explanation
from xaicore.errors import UserError
from xaicore.records import Score


def score(
    model: Any,
    x: Any,
    e: Any,
    metric: str | Sequence[str] = "faithfulness",
    roi: Any = None,
    *,
    target: Any = None,
    **settings: Any,
) -> Any:
    """Score an explanation, or a plain H×W map of ``target`` (by default the predicted class).

    Return a ``Score``, or for several metrics a dict of them by name. Several images, with an explanation and any
    ``roi`` for each, give a list. ``roi`` is the H×W region for localisation; without it, Otsu's region is used.
    """
    names = [metric] if isinstance(metric, str) else list(metric)
    for name in names:
        config.check_metric(name, catalog.METRICS)
        if catalog.metric(name).on_composite:
            raise UserError(f"{name} pastes pieces of other images, so it needs a dataset. Use precompute.run.")
    by_metric = _settings_by_metric(names, settings)
    explanations = e if isinstance(e, list | tuple) else [e]
    multi_label = any(getattr(explanation, "multi_label", False) for explanation in explanations)
    with inputs.prepared(model, x, multi_label) as given:
        count = len(given.tensors)
        if given.several and not isinstance(e, Explanation):
            maps = list(e)
            regions = [None] * count if roi is None else list(roi)
        else:
            maps = [e]
            regions = [roi]
        if not len(maps) == len(regions) == count:
            raise UserError(f"There are {count} images. Give an explanation, and any roi, for each.")
        targets = answers.for_each(target, count, "target")
        ready = given.model
        found: list[Any] = []
        for tensor, explanation, region, asked in zip(given.tensors, maps, regions, targets, strict=True):
            answered = answers.ask(ready, [tensor])
            ready = answered.model
            scores = _score_one(answered, explanation, names, roi=region, target=asked, settings=by_metric)
            found.append(scores[metric] if isinstance(metric, str) else scores)
    return found if given.several else found[0]


def _settings_by_metric(names: Sequence[str], settings: dict[str, Any]) -> config.Settings:
    """A setting goes to each metric that has it. One that none has goes to all, so that the first refuses it."""
    fields = {catalog.owner(name): catalog.entry(name).settings.model_fields for name in names}
    known = {key for keys in fields.values() for key in keys}
    return {
        owner: {key: value for key, value in settings.items() if key in keys or key not in known}
        for owner, keys in fields.items()
    }


def _plane(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    plane = np.asarray(values.detach().cpu().double() if isinstance(values, Tensor) else values, dtype=np.float64)
    if plane.shape != shape or not np.isfinite(plane).all():
        raise UserError(f"{name} must be a {shape[0]}×{shape[1]} array of finite numbers; its shape is {plane.shape}.")
    return plane


def _score_one(
    answered: answers.Answers, e: Any, names: list[str], *, roi: Any, target: Any, settings: config.Settings
) -> dict[str, Score]:
    (image,) = answered.images
    made = e if isinstance(e, Explanation) else None
    asked = answered.target(0, made.target if made else target)
    resolved = config.resolve({made.method: made.settings} if made else {}, settings)
    values = _plane(made.map if made else e, tuple(image.x.shape[1:]), "The map")
    region = None
    if "localization" in names:
        bands_last = image.x.cpu().float().numpy().transpose(1, 2, 0)
        region = otsu(bands_last) if roi is None else _plane(roi, values.shape, "roi") != 0
    evaluation = ImageEvaluation(
        answered.model.first_network(),
        image,
        made.seed if made else 0,
        resolved,
        region=region,
        targets=[asked],
        baselines=made.baselines if made else (),
    )
    # The metric's draws are the same whatever seed the map was made with.
    tested = replace(evaluation.under_test(made.method if made else "", 0, values), key=0)

    def one(name: str) -> Score:
        if made is None and catalog.entry(name).needs == "method":
            return Score(None, f"{name} explains the image again, so it needs the result of xaicore.explain.")
        owner = catalog.owner(name)
        whole = metrics.score(owner, tested, resolved[owner])
        return whole if name == owner else whole.parts.get(name, Score(None, whole.reason or "Not computed."))

    return dict(zip(names, jobs.each(one, names), strict=True))
