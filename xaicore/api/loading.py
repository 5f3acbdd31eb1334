"""``xaicore.load``."""

from collections.abc import Sequence
from typing import Any

import torch

from xaicore.config import ModelOptions
from xaicore.engine import device as devices
from xaicore.models import loading
from xaicore.models.model import Model


def load(
    model: Any,
    checkpoint: Any = None,
    *,
    size: int | tuple[int, int] | str | None = None,
    classes: Sequence[str] = (),
    mean: Sequence[float] = (),
    std: Sequence[float] = (),
    resize: str | None = None,
    crop: float | None = None,
    multi_label: bool = False,
    device: str = "auto",
) -> Model:
    """Load a model with its preprocessing and classes, from whatever ``--model`` takes, or from a torch module.

    ``size`` is the side of a square, or (height, width). What is not given comes from the model's own files. Print
    the result to see what it uses.
    """
    options = ModelOptions(
        checkpoint=checkpoint,
        size=size,
        classes=classes,
        mean=mean,
        std=std,
        resize=resize,
        crop=crop,
        multi_label=multi_label,
    )
    with torch.inference_mode(False):
        return loading.load(model, options, devices.pick(str(device)))
