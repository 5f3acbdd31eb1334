"""The model's answers for a caller's tensors, and the classes that the caller asks about."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from xaicore.engine import jobs
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.layers import spatial_layer
from xaicore.engine.logits import Logits
from xaicore.engine.target import Target
from xaicore.errors import UserError, brief, unknown
from xaicore.models import endings
from xaicore.models.model import Model

_MOST_NAMES_LISTED = 50


@dataclass(frozen=True, eq=False)
class Answers:
    model: Model
    """With its outputs counted, and with what they turned out to be."""
    images: list[ForwardCache]
    logits: list[np.ndarray]

    def target(self, image: int, asked: Any) -> Target:
        """Return the target for a class's number or name, or for None that of the predicted class."""
        model = self.model
        if asked is None:
            return model.target(int(self.logits[image].argmax()))
        if isinstance(asked, str):
            if asked not in model.names:
                raise unknown("class", asked, model.names if len(model.names) < _MOST_NAMES_LISTED else ())
            return model.target(model.names.index(asked))
        if not 0 <= int(asked) < model.outputs:
            raise UserError(f"target must be a class from 0 to {model.outputs - 1}, not {asked}.")
        return model.target(int(asked))


def ask(model: Model, tensors: list[Tensor], reads_layer: bool = False, layer: str | None = None) -> Answers:
    """Run the images. If a CAM of the predicted class will follow, the same pass reads its layer."""
    network = model.first_network()

    def whole(image: ForwardCache) -> np.ndarray:
        if reads_layer:
            image.at_layer(network, spatial_layer(model.backbone, image.x, layer), head=0, target=None)
        logits = image.whole(network)[0]
        if not np.isfinite(logits).all():
            raise UserError("The model's output is not finite for this image.")
        return logits

    def run_all() -> tuple[list[ForwardCache], list[np.ndarray]]:
        images = [ForwardCache(x) for x in tensors]
        return images, jobs.each(whole, images)

    module = model.backbone.module
    try:
        images, logits = run_all()
        # A module that did not come through ``load`` has not been seen to answer before.
        if not model.outputs and isinstance(module, Logits):
            has_labels = endings.undo_ending(model.backbone, np.stack(logits), tensors[0])
            model = replace(model, multi_label=model.multi_label or has_labels)
            if module.ending:
                images, logits = run_all()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"The model cannot take x of shape {tuple(tensors[0].shape)} ({brief(error)}).") from error
    return Answers(replace(model, outputs=len(logits[0])), images, logits)


def for_each(values: Any, count: int, name: str) -> list[Any]:
    """Return one value for each image, from one for all or from a list."""
    if isinstance(values, Tensor | np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple):
        return [values] * count
    if len(values) != count:
        raise UserError(f"There are {count} images, and {name} has {len(values)} items.")
    return list(values)
