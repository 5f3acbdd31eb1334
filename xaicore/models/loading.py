"""The one way from what the user names to a ``Model``."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from xaicore.config import ModelOptions
from xaicore.data.preprocessing import Preprocessing
from xaicore.engine import batcher
from xaicore.engine.backbone import Backbone, noise
from xaicore.engine.device import expect_images
from xaicore.engine.logits import Logits
from xaicore.engine.network import Network
from xaicore.errors import UserError, brief
from xaicore.models import endings, inputs, naming, opening, speedups, stages
from xaicore.models.inputs import ImageKind
from xaicore.models.model import Model
from xaicore.models.opened import Opened, WrongSize, digest
from xaicore.models.origins import Origin
from xaicore.models.sizes import fitted
from xaicore.sizes import SIDES, Size

_UNSTEADY = 0.05
"""Outputs that move by this share with the other images of a batch come from a model in training mode."""


def load(
    source: Any,
    options: ModelOptions,
    device: torch.device,
    *,
    images: ImageKind | None = None,
    folder: Path = Path(),
    headless_at: Size | None = None,
    exact_size: Size | None = None,
) -> Model:
    """Load a model, for those images if they are known. Its files and modules are named from ``folder``.

    With ``headless_at``, one of timm's networks comes without its classifier, at that size unless the options choose
    one. A size is fitted to the model's patches, unless it is given as ``exact_size``.
    """
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if folder == Path():
        naming.check(source, options)
    if isinstance(source, Model):
        return source
    origin = Origin(source, options, folder.absolute())
    build = partial(_at_size, origin, device, images, headless_at is not None)
    if exact_size:
        return build(exact_size)
    try:
        return fitted(build, options.size or headless_at, chosen=options.size is not None)
    except WrongSize:
        # A model that states no size and takes no square may have been built for the images as they are.
        if options.size is None and images and images.size and all(side in SIDES for side in images.size):
            with suppress(UserError):
                return fitted(build, images.size, chosen=True)
        raise


def _at_size(
    origin: Origin, device: torch.device, images: ImageKind | None, headless: bool, size: Size | None
) -> Model:
    options = origin.options
    name = naming.name_of(origin.source, options.checkpoint, origin.folder)
    ours = naming.is_pretrained(origin.source, options, origin.folder)
    opened = opening.open_source(origin, size, device, images.bands if images and headless else None)
    size = size or inputs.usual_size(opened, images)
    preprocessor, takes_pixels = inputs.preprocessing(name, opened, options, images, size, headless)
    expect_images(preprocessor.shape)
    weights = _weights_digest(opened.module, ours) + opened.code
    module = opened.module if ours else _giving_logits(opened, preprocessor, takes_pixels)
    backbone = Backbone.sized(
        module.eval().requires_grad_(False).to(device), name, device, preprocessor.shape, pad=True
    )
    trial = backbone.send(noise(preprocessor.shape, 2))
    outputs = _first_outputs(backbone, trial, opened)
    has_labels = False
    if not ours:
        _check_steady(backbone, trial, outputs)
        has_labels = endings.undo_ending(backbone, outputs, trial[0])
    if opened.known:
        backbone = speedups.faster(backbone, trial, keep_names=not ours)
    if ours:
        backbone = replace(backbone, stages=tuple(stages.split(backbone.module, trial)[0]))
    count = outputs.shape[1]
    if len(options.classes) not in (0, count):
        raise UserError(f"The model has {count} outputs. --classes must give as many different names.")
    stated_names = opened.classes if len(opened.classes) == count else ()
    return Model(
        name=name,
        network=Network(backbone),
        preprocessor=preprocessor,
        weights=weights,
        outputs=count,
        names=tuple(options.classes) or stated_names,
        multi_label=options.multi_label or opened.multi_label or has_labels,
        takes_pixels=takes_pixels,
        origin=origin,
        notes=opened.notes,
    )


def _weights_digest(module: nn.Module, ours: bool) -> str:
    state = module.state_dict()
    if not state:
        return ""
    # A pretrained network's positions are interpolated to the size, and processors round that differently.
    return digest({key: value for key, value in state.items() if not (ours and "pos_embed" in key)})


def _giving_logits(opened: Opened, preprocessor: Preprocessing, takes_pixels: bool) -> Logits:
    module = opened.module.float()
    if not takes_pixels:
        return Logits(module, blue_first=opened.blue_first)
    scale = torch.tensor(preprocessor.std).view(-1, 1, 1)
    shift = torch.tensor(preprocessor.mean).view(-1, 1, 1)
    return Logits(module, scale, shift, opened.blue_first)


def _first_outputs(backbone: Backbone, trial: torch.Tensor, opened: Opened) -> np.ndarray:
    try:
        return batcher.whole_images(Network(backbone), trial)[:, 0]
    except UserError:
        raise
    except Exception as error:  # anyone's code
        bands, *sides = trial.shape[1:]
        advice = "" if opened.size else " Give its size with --size."
        raise WrongSize(
            f"{backbone.name} cannot take {bands}-band images of {Size(*sides)} pixels ({brief(error)}).{advice}",
            usual=opened.size,
        ) from error


def _check_steady(backbone: Backbone, trial: torch.Tensor, outputs: np.ndarray) -> None:
    again = batcher.whole_images(Network(backbone), torch.stack([trial[0], trial[1] + 2]))[0, 0]
    if np.abs(again - outputs[0]).max() > _UNSTEADY * max(1.0, np.abs(outputs[0]).max()):
        raise UserError(
            f"{backbone.name} answers differently for the same image, as a model does that was saved while training. "
            "Call model.eval() before exporting it."
        )
