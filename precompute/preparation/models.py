"""Loading a study's models for its datasets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from precompute.preparation.datasets import stated_name
from xaicore import config
from xaicore.config import ModelOptions, Study
from xaicore.data.dataset import Dataset
from xaicore.engine.logits import Logits
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.models import identity, loading, naming
from xaicore.models.inputs import ImageKind
from xaicore.models.model import Model
from xaicore.models.origins import Origin
from xaicore.progress import Say
from xaicore.sizes import SIDES, Size


class Loader:
    """Loads the model at that place in a request. ``folder`` tells apart checkpoints that are called the same."""

    def __init__(self, request: Study, place: int, folder: str, device: torch.device) -> None:
        self.request = request
        self.place = place
        self.folder = folder
        self.device = device
        self.source = request.model[place]
        self.gets_head = naming.is_pretrained(self.source, request.model_options)
        self._backbones: dict[tuple[int, Size], Model] = {}

    def usual_size(self, dataset: Dataset) -> Size | None:
        """Return the preset's size for a backbone. The user's own model has none."""
        if not self.gets_head:
            return None
        preset = config.PRESETS[self.request.preset]
        return Size.of(preset.size if preset.enlarge else max(SIDES[0], min(preset.size, dataset.side)))

    def load(self, dataset: Dataset, say: Say) -> Model:
        asked = self.request.size or self.usual_size(dataset)
        model = self._backbone(dataset, asked) if self.gets_head and asked else self._own(dataset)
        size = model.preprocessor.size
        if asked and size != asked:
            say(f"{model.name} cannot see the whole of a {asked} px image, so it gets them at {size} px.")
        return model

    def _backbone(self, dataset: Dataset, size: Size) -> Model:
        """Datasets of one size and band count share it."""
        key = (dataset.bands, size)
        if key not in self._backbones:
            options = ModelOptions(size=self.request.size)
            images = _kind_of(dataset)
            self._backbones[key] = loading.load(self.source, options, self.device, images=images, headless_at=size)
        model = self._backbones[key]
        framing = dataset.framing(model.preprocessor.size)
        return replace(model, preprocessor=replace(model.preprocessor, framing=framing))

    def _own(self, dataset: Dataset) -> Model:
        if isinstance(self.source, Model):
            model = self._again(self.source, dataset)
        else:
            model = self._for_images(Origin(self.source, self.request.model_options), dataset)
        name = model.name
        if self.folder:
            name = f"{name.removesuffix(')')} in {composed(self.folder)})"
        names = [naming.name_of(source, self.request.checkpoint) for source in self.request.model]
        if names.count(names[self.place]) > 1:
            name = f"{name} {self.place + 1}"
        return replace(model, name=name)

    def _again(self, loaded: Model, dataset: Dataset) -> Model:
        """Load a ``Model`` anew for these images, so that its study is the same as if it had been named."""
        assert loaded.origin
        origin = replace(loaded.origin, options=loaded.origin.options.overridden_by(self.request.model_options))
        held = loaded.backbone.module
        if isinstance(origin.source, torch.nn.Module) and isinstance(held, Logits):
            origin = replace(origin, source=held.model)  # the caller may have trained theirs further since
        model = self._for_images(origin, dataset)
        same_weights = identity.weights_part(model.weights) == identity.weights_part(loaded.weights)
        if not same_weights and model.preprocessor.size == loaded.preprocessor.size:
            raise UserError(f"The files of {loaded.name} have changed since it was loaded. Load it again.")
        return model

    def _for_images(self, origin: Origin, dataset: Dataset) -> Model:
        options = origin.options
        exact_size = None
        if dataset.source.normalisation:  # a torch dataset gives its images as the model wants them
            mean, std = dataset.source.normalisation
            options = replace(options, size=None, classes=(), mean=mean, std=std, resize="bicubic", crop=0)
            exact_size = dataset.size
        return loading.load(
            origin.source, options, self.device, images=_kind_of(dataset), folder=origin.folder, exact_size=exact_size
        )


def _kind_of(dataset: Dataset) -> ImageKind:
    return ImageKind(
        name=dataset.name,
        bands=dataset.bands,
        side=dataset.side,
        size=dataset.size,
        sensor=dataset.sensor,
        framing=dataset.framing,
        statistics=cache(lambda size: dataset.statistics(dataset.framing(size))[:2]),
    )


def recipe(data: Any, dataset: Dataset, model: Model) -> dict[str, Any]:
    """Return the dataset and the model as a study file names them. Files go by their names alone."""
    assert model.origin
    options = model.origin.options.given()
    options.pop("multi_label", None)
    if "checkpoint" in options:
        options["checkpoint"] = composed(Path(options["checkpoint"]).name)
    if "size" in options:
        options["size"] = options["size"].option
    return {
        "data": [stated_name(data) if isinstance(data, str) else dataset.name],
        "model": [naming.name_of(model.origin.source, folder=model.origin.folder)],
        **{name: list(value) if isinstance(value, tuple) else value for name, value in options.items()},
    }


def folders_that_tell_apart(checkpoints: Sequence[str | None]) -> list[str]:
    """For each file that is called like another, return the nearest folder that tells it apart."""
    paths = [Path(checkpoint or "").expanduser().resolve() for checkpoint in checkpoints]

    def folder_of(path: Path) -> str:
        namesakes = [other.parts[::-1] for other in paths if other != path and other.name == path.name]
        if not namesakes:
            return ""
        for level, part in enumerate(path.parts[::-1]):
            if all(other[level : level + 1] != (part,) for other in namesakes):
                return part
        return f"place {paths.index(path) + 1}"

    return [folder_of(path) for path in paths]
