"""Models on their way to Dask's workers."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import cloudpickle
import numpy as np
import torch
from distributed import WorkerPlugin
from torch import nn

from precompute.pipeline.stage import Context
from precompute.preparation.subject import Subject
from xaicore.engine import device as devices
from xaicore.engine import randomise
from xaicore.engine.backbone import Backbone, noise
from xaicore.engine.copying import copy_module
from xaicore.engine.network import Network
from xaicore.engine.tolerance import same_logits
from xaicore.errors import UserError, brief
from xaicore.models.model import Model
from xaicore.records import Head

_VERSION = version("xaibench")
_PROBES = 32
_PROBE_VALUES = 16 << 20


def _load_script(saved: bytes) -> torch.jit.ScriptModule:
    return torch.jit.load(io.BytesIO(saved), map_location="cpu")


class _Pickler(cloudpickle.Pickler):
    """Takes classes that were defined inside a function, and TorchScript, which only saves itself."""

    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, torch.jit.ScriptModule):
            return super().reducer_override(value)
        saved = io.BytesIO()
        torch.jit.save(value, saved)
        return _load_script, (saved.getvalue(),)


def _packed(backbone: Backbone) -> bytes:
    """Return it as bytes, so that the scheduler builds no model."""
    packed = io.BytesIO()
    try:
        # Kept together, the faster form and the unpatched one still share their weights.
        modules = nn.ModuleList([backbone.module, backbone.unpatched or backbone.module])
        _Pickler(packed).dump((copy_module(modules).cpu(), backbone.name, backbone.stages))
    except Exception as error:  # anyone's model may hold anything
        raise UserError(
            f"{backbone.name} cannot be sent to workers ({brief(error)}). Run it without --scheduler."
        ) from error
    return packed.getvalue()


@dataclass(frozen=True, eq=False, kw_only=True)
class _Shipped:
    """A model without its backbone, and answers by which a worker knows that it has the same one."""

    fields: dict[str, Any]
    heads: tuple[Head, ...]
    backbone: int
    probes: list[np.ndarray]
    logits: np.ndarray

    @classmethod
    def of(cls, model: Model, probes: list[np.ndarray]) -> "_Shipped":
        kept = ("name", "preprocessor", "weights", "outputs", "names")
        return cls(
            fields={name: getattr(model, name) for name in kept},
            heads=model.heads,
            backbone=id(model.backbone),
            probes=probes,
            logits=model.predict(probes),
        )


def _probes(subject: Subject) -> list[np.ndarray]:
    preprocessor = subject.model.preprocessor
    count = min(_PROBES, max(1, _PROBE_VALUES // preprocessor.values_per_image))
    return [preprocessor.frame(item.load()) for item in subject.dataset.test[:count]]


class ShippedModels(WorkerPlugin):
    """The scheduler hands this to every worker, also to one that joins later or restarts."""

    def __init__(self, context: Context, device: str, batch_size: int | None) -> None:
        self.name = f"xaibench-{uuid4()}"
        self._version = _VERSION
        self._device = device
        self._batch_size = batch_size
        probes = {key: _probes(study.subject) for key, study in context.studies.items()}
        for key, model in context.assistants.items():
            probes[key] = list(np.moveaxis(noise(model.preprocessor.shape), 1, 3))
        self._shipped = {key: _Shipped.of(context.model(key), images) for key, images in probes.items()}
        backbones = {context.model(key).backbone for key in probes}
        self._packed = {id(backbone): _packed(backbone) for backbone in backbones}
        self._backbones: dict[int, Backbone] = {}
        self._models: dict[str, Model] = {}

    def models(self, studies: Sequence[str]) -> list[Model]:
        """On a worker, return the models of those studies."""
        if self._version != _VERSION:
            raise UserError(f"A worker has xaibench {_VERSION}. Install {self._version} on all.")
        for key in studies:
            if key not in self._models:
                self._models[key] = self._unpack(self._shipped[key])
        models = [self._models[key] for key in studies]
        randomise.keep_only({model.backbone for model in models}, self._backbones.values())
        return models

    def _unpack(self, shipped: _Shipped) -> Model:
        if shipped.backbone not in self._backbones:
            shape = shipped.fields["preprocessor"].shape
            self._backbones[shipped.backbone] = self._backbone(self._packed[shipped.backbone], shape)
        model = Model(network=Network(self._backbones[shipped.backbone], shipped.heads), **shipped.fields)
        if not same_logits(model.predict(shipped.probes), shipped.logits).all():
            raise UserError(
                f"{model.name} answers differently on a worker than here. Give the workers the same files of its "
                "code, and start them again."
            )
        return model

    def _backbone(self, packed: bytes, shape: tuple[int, ...]) -> Backbone:
        devices.tune_process()
        device, _ = devices.claim(self._device)
        modules, name, stages = pickle.loads(packed)
        module, unpatched = modules.to(device)
        backbone = Backbone.sized(module, name, device, shape, stages=stages, pad=True)
        backbone.unpatched = None if unpatched is module else unpatched
        backbone.use_batch(self._batch_size)
        return backbone
