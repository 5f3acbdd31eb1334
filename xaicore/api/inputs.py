"""From what a caller hands over to a model and its inputs."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from xaicore import drawing
from xaicore.config import ModelOptions
from xaicore.data import images
from xaicore.data.display import BandDisplay, first_bands
from xaicore.data.framing import Framing
from xaicore.data.preprocessing import Preprocessing
from xaicore.engine import device as devices
from xaicore.engine.backbone import Backbone
from xaicore.engine.copying import copy_module
from xaicore.engine.layers import OWN_PREFIX
from xaicore.engine.logits import Logits
from xaicore.engine.network import Network
from xaicore.errors import UserError
from xaicore.models import loading, naming
from xaicore.models.inputs import USUAL_SIZE, ImageKind
from xaicore.models.model import Model
from xaicore.models.origins import Origin
from xaicore.sizes import Size, size_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs:
    model: Model
    tensors: list[Tensor]
    """Normalised C×H×W images on the model's device."""
    pictures: list[Callable[[], np.ndarray]]
    """Each draws one of them."""
    several: bool = False
    """The caller expects a list in return."""
    note: str = ""


@contextmanager
def prepared(model: Any, x: Any, multi_label: bool) -> Iterator[Inputs]:
    """Give the model and the images, ready for the engine. A caller's module is left as it was."""
    if isinstance(model, os.PathLike):
        model = os.fspath(model)
    naming.check(model, ModelOptions())
    items, several = _items(x)
    with torch.inference_mode(False), ExitStack() as stack:
        if all(map(_is_picture, items)):
            found = _for_pictures(model, items, multi_label)
        else:
            tensors = [_checked(item) for item in items]
            if isinstance(model, str):
                model = loading.load(model, ModelOptions(), devices.pick())
            elif not isinstance(model, Model):
                model = stack.enter_context(_borrowed(model, tensors[0]))
            found = _for_tensors(model, tensors)
        model = replace(found.model, multi_label=multi_label or found.model.multi_label)
        yield replace(found, model=model, several=several)


def layer_name(layer: Any, model: Model) -> str:
    """Return the name of a module. A list of one is taken too, as pytorch-grad-cam wants it."""
    if isinstance(layer, list | tuple) and len(layer) == 1:
        layer = layer[0]
    if isinstance(layer, str):
        return layer
    named = list(model.backbone.module.named_modules())
    if model.origin and isinstance(model.origin.source, nn.Module):
        named += [(OWN_PREFIX + name, module) for name, module in model.origin.source.named_modules()]
    for name, module in named:
        if module is layer:
            return name.removeprefix(OWN_PREFIX)
    raise UserError("layer must be one of the model's own modules, or its name.")


def _items(x: Any) -> tuple[list[Any], bool]:
    """Return the images one by one, and whether a list is expected for them."""
    is_list = isinstance(x, list | tuple) and all(_is_picture(one) or getattr(one, "ndim", 0) == 3 for one in x)
    if is_list:
        items = list(x)
    elif _is_picture(x):
        items = [x]
    else:
        tensor = _tensor(x)
        items = list(tensor) if tensor.ndim == 4 else [tensor]
    if not items:
        raise UserError("x holds no image.")
    return items, is_list or len(items) > 1


def _is_picture(x: Any) -> bool:
    eight_bit = isinstance(x, np.ndarray) and x.dtype == np.uint8 and x.shape[2:] in ((), (1,), (3,))
    return eight_bit or isinstance(x, str | os.PathLike | Image.Image)


def _tensor(x: Any) -> Tensor:
    if isinstance(x, Tensor):
        return x.detach()
    values = np.asarray(x)
    if values.dtype.kind not in "buif":
        raise UserError(f"x must be a path, a PIL image or a C×H×W tensor, not a {type(x).__name__}.")
    return torch.from_numpy(np.array(values, values.dtype.newbyteorder("="), order="C"))


def _checked(given: Any) -> Tensor:
    x = _tensor(given)
    if x.ndim != 3 or min(x.shape[1:]) < 2 or not x.is_floating_point():
        raise UserError(
            f"x must be a C×H×W image of floats, or a batch of them, not {x.dtype} of shape {tuple(x.shape)}."
        )
    if not x.sum().isfinite() and not x.isfinite().all():
        raise UserError("x holds values that are not finite. Replace them, for instance with 0.")
    return x.float() if x.element_size() < 4 else x


def _stretched(x: Tensor) -> np.ndarray:
    """Draw a tensor whose normalisation is not known, with each band from its darkest value to its brightest."""
    values = x.cpu().float().numpy().transpose(1, 2, 0)
    low = tuple(values.min(axis=(0, 1)).tolist())
    high = tuple(values.max(axis=(0, 1)).tolist())
    return drawing.picture(values, BandDisplay(names=(), shown=first_bands(len(x)), low=low, high=high))


@contextmanager
def _borrowed(module: Any, x: Tensor) -> Iterator[Model]:
    """Run the caller's own module. In 16 bits small differences are lost, so such a one is copied to 32."""
    if isinstance(module, torch.export.ExportedProgram):
        module = module.module()
    is_half = any(weights.is_floating_point() and weights.element_size() < 4 for weights in module.parameters())
    device = next((weights.device for weights in module.parameters()), x.device)
    bands = len(x)
    unknown = Preprocessing(Framing(Size.of(x.shape[1:]), bands), (0.0,) * bands, (1.0,) * bands, BandDisplay())
    modes = {each: each.training for each in module.modules()}
    try:
        giving_logits = Logits(copy_module(module).float() if is_half else module).eval()
        yield Model(
            name=type(module).__name__,
            network=Network(Backbone.sized(giving_logits, "own", device, x.shape)),
            preprocessor=unknown,
            weights="",
            outputs=0,  # it has not been seen to answer yet
            origin=Origin(module, ModelOptions()),
        )
    finally:
        for each, training in modes.items():
            each.training = training


def _for_tensors(model: Model, tensors: list[Tensor]) -> Inputs:
    weights = (each for each in model.backbone.module.parameters() if each.is_floating_point())
    dtype = next(weights, tensors[0]).dtype
    sent = [tensor.to(model.backbone.device, dtype, copy=True) for tensor in tensors]
    return Inputs(model=model, tensors=sent, pictures=[partial(_stretched, tensor) for tensor in sent])


def _for_pictures(model: Any, pictures: list[Any], multi_label: bool) -> Inputs:
    note = ""
    if not isinstance(model, Model):
        in_memory = isinstance(model, nn.Module)
        model = _loaded_for(model, pictures[0], multi_label)
        if in_memory:
            note = f"{model.preprocessing} For other preprocessing, pass the model through xaicore.load."
    framed = [model.preprocessor.read(picture)[0] for picture in pictures]
    return Inputs(
        model=model,
        tensors=[model.input(pixels) for pixels in framed],
        pictures=[partial(drawing.picture, pixels, model.preprocessor.display) for pixels in framed],
        note=note,
    )


def _loaded_for(source: Any, picture: Any, multi_label: bool) -> Model:
    if isinstance(picture, str | os.PathLike):
        raster = images.read_image(Path(picture).expanduser(), thin=True)
    else:
        raster = images.in_memory(picture)
    size = size_of(raster.values)
    bands = raster.values.shape[2]
    kind = ImageKind(
        name="The image", bands=bands, side=min(max(size), USUAL_SIZE.height), size=size, sensor=bands not in (1, 3)
    )
    parameters = source.parameters() if isinstance(source, nn.Module) else ()
    device = next((weights.device for weights in parameters), None) or devices.pick()
    return loading.load(source, ModelOptions(multi_label=multi_label), device, images=kind)
