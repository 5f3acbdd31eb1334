"""Classifiers ready to answer. The few most recent stay loaded, and are shared by all visitors."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch import Tensor

from xaicore.data import pixels
from xaicore.engine import device as devices
from xaicore.engine.backbone import Backbone
from xaicore.engine.models import pretrained
from xaicore.engine.scene import as_input
from xaicore.engine.subject import NO_HEAD
from xaicore.errors import UserError
from xaicore.records import Classifier, Framing, Head, Look

_LOADING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    backbone: Backbone
    head: Head
    classes: tuple[str, ...]
    framing: Framing
    look: Look
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def input(self, framed: np.ndarray) -> Tensor:
        return as_input(pixels.normalise(framed, self.mean, self.std), self.backbone)


@lru_cache(maxsize=4)
def _network(name: str, shape: tuple[int, int] | None, device: str) -> pretrained.Network:
    devices.tune_process()
    where = devices.pick(os.environ.get("XAIBENCH_DEVICE", device) if device == "auto" else device)
    return pretrained.features(name, *shape, where) if shape else pretrained.imagenet(name, where)


def network(name: str, shape: tuple[int, int] | None = None, device: str = "auto") -> pretrained.Network:
    """With its ImageNet classifier or, for a ``shape`` of (bands, size), without."""
    with _LOADING:
        return _network(name, shape, device)


def is_downloaded(name: str) -> bool:
    return pretrained.downloaded(pretrained.timm_name(name)) is not None


def imagenet(name: str, device: str = "auto") -> Model:
    found = network(name, None, device)
    framing = Framing(found.size, found.bands)
    return Model(name, found.backbone, NO_HEAD, found.classes, framing, Look(), found.mean, found.std)


def assemble(classifier: Classifier, head: Head, backbone: Backbone) -> Model:
    looks = (classifier.classes, classifier.framing, classifier.look, classifier.mean, classifier.std)
    return Model(f"{classifier.dataset}/{classifier.model}", backbone, head, *looks)


def stored(classifier: Classifier, head: Head, device: str = "auto") -> Model:
    """A classifier from a results file. Only timm's own list of models can be loaded this way."""
    if classifier.own:
        raise UserError(
            f"{classifier.model} is someone's own model, and a results file does not hold its weights. "
            "Its owner can explain images with xaicore.explain."
        )
    if head.weight is None:
        raise UserError(
            "This results file was shared without its images, and so without the head that was trained on them."
        )
    found = network(classifier.model, (classifier.framing.bands, classifier.framing.size), device)
    if found.size != classifier.framing.size:
        raise UserError(
            f"At {classifier.framing.size} pixels {classifier.model} misses a part of the image. Run the study again."
        )
    if found.weights != classifier.weights:
        raise UserError(
            f"The weights of {classifier.model} here are not those that this head was trained on. "
            "Run the study again on this machine."
        )
    return assemble(classifier, head, found.backbone)
