"""``xaicore.explain``."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

from torch import Tensor

from xaicore import catalog, config
from xaicore.api import answers, inputs
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.explanation import Explanation
from xaicore.errors import UserError

_VALUES_AT_ONCE = 8 << 20
"""Images are explained together, so that they share batches, in groups of about so many values."""


def explain(
    model: Any,
    x: Any,
    method: str = "responsibility",
    target: Any = None,
    seed: int = 0,
    *,
    layer: Any = None,
    multi_label: bool = False,
    baselines: Any = None,
    **settings: Any,
) -> Any:
    """Explain ``target``, by default the predicted class. Return an ``Explanation``, or for several images a list.

    ``model`` is from ``load``, or a torch module, which is left as it was. ``x`` is a path, a PIL image, a normalised
    C×H×W tensor, a list of those, or an N×C×H×W batch. ``target`` is a class's number or name, or one for each image.
    ``settings`` override the method's, as in ``calls=1000``. ``layer`` is the module, or its name, that a CAM reads.
    ``baselines`` are other real images, given as ``x`` is, for Expected Gradients.
    """
    config.check_method(method)
    config.resolve({method: settings})
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise UserError("seed must be a whole number from 0 to 2**32 - 1.")
    if baselines is not None and method not in catalog.METHODS:  # to someone's own method it is a setting like any
        settings["baselines"] = baselines
        baselines = None
    reads_layer = catalog.method(method).needs == "layer"
    with inputs.prepared(model, x, multi_label) as given:
        if reads_layer and layer is not None:
            settings["layer"] = inputs.layer_name(layer, given.model)
        resolved = config.resolve({method: settings}, preset="live")
        targets = answers.for_each(target, len(given.tensors), "target")
        others = _baselines(baselines, method, given)

        def explain_one(answered: answers.Answers, start: int, index: int) -> Explanation:
            model = answered.model
            asked = answered.target(index, targets[start + index])
            image = answered.images[index]
            evaluation = ImageEvaluation(
                model.first_network(), image, int(seed), resolved, targets=[asked], baselines=others
            )
            made = evaluation.explain(method, 0)
            return replace(
                made,
                label=model.classes[asked.index],
                multi_label=model.multi_label,
                picture=given.pictures[start + index],
                note=" ".join(filter(None, (made.note, given.note))) or None,
            )

        ready = given.model
        passes_before = ready.backbone.meter.passes
        explanations: list[Explanation] = []
        step = max(1, _VALUES_AT_ONCE // given.tensors[0].numel())
        for start in range(0, len(targets), step):
            tensors = given.tensors[start : start + step]
            answered = answers.ask(ready, tensors, reads_layer and target is None, settings.get("layer"))
            ready = answered.model
            explanations += jobs.each(partial(explain_one, answered, start), range(len(tensors)))
        if given.several:
            return explanations
        return replace(explanations[0], model_calls=ready.backbone.meter.passes - passes_before)


def _baselines(images: Any, method: str, given: inputs.Inputs) -> list[Tensor]:
    if images is None:
        return []
    if not catalog.method(method).takes_baselines:
        raise UserError(f"{method} takes no baselines.")
    shape = given.tensors[0].shape
    with inputs.prepared(given.model, images, multi_label=False) as others:
        if any(each.shape != shape for each in (*others.tensors, *given.tensors)):
            raise UserError(f"The baselines and the images must all have one shape: {tuple(shape)}.")
        return others.tensors
