"""The description of a study, as the command line, a TOML file or Python gives it."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from xaicore import catalog
from xaicore.config.model_options import ModelOptions, listed
from xaicore.config.presets import ALL, PRESETS, Settings, check_method, check_metric, with_variants
from xaicore.errors import UserError, unknown
from xaicore.identity.names import on_disk

_RADAR_TRAINING = {"epochs": 100, "patience": 10}
_PRECISIONS = ("full", "half")
_MODEL_OPTIONS = [entry.name for entry in fields(ModelOptions) if entry.name != "multi_label"]


def _sources(given: Any) -> tuple:
    """Names and paths as text, and objects as they are. A list of (image, label) is one dataset."""
    several = isinstance(given, list | tuple) and not (given and isinstance(given[0], tuple))
    found = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in (given if several else [given])]
    return tuple({one if isinstance(one, str) else id(one): one for one in found if one is not None}.values())


@dataclass(frozen=True)
class Study:
    """What to run. Empty and None fields take the preset's value. Checked when made."""

    data: Any = ()
    """One or several: a name, a folder, a CSV file, or a torch dataset of (normalised C×H×W, label)."""
    model: Any = ()
    """One or several of whatever ``xaicore.load`` takes or gives."""
    preset: str = "standard"
    methods: Any = ()
    metrics: Any = ()
    images: int | None = None
    costly_images: int | None = None
    seeds: int | None = None
    size: Any = None
    """One number for a square, or the height and the width: (128, 384) or "128x384"."""
    masks: str | None = None
    checkpoint: str | None = None
    classes: Any = ()
    mean: Any = ()
    std: Any = ()
    layer: str | None = None
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    pictures: int | None = None
    resize: str | None = None
    crop: float | None = None
    allow_low_accuracy: bool = False
    precision: str = "full"

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {name: getattr(self.model_options, name) for name in _MODEL_OPTIONS}
        tidy |= {name: _sources(getattr(self, name)) for name in ("data", "model")}
        tidy |= {name: tuple(dict.fromkeys(map(str, listed(getattr(self, name))))) for name in ("methods", "metrics")}
        tidy |= {
            name: str(value) for name in ("preset", "masks", "layer") if (value := getattr(self, name)) is not None
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        for kind, name, known in (("preset", self.preset, PRESETS), ("precision", self.precision, _PRECISIONS)):
            if name not in known:
                raise unknown(kind, str(name), known)
        for method in (method for method in self.methods if method != ALL):
            check_method(method)
        for metric in self.metrics:
            check_metric(metric)
        for name, least in (("images", 0), ("costly_images", 0), ("pictures", 0), ("seeds", 1)):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < least):
                raise UserError(f"{name.replace('_', '-')} must be a whole number of at least {least}.")
        self.settings_for("")

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in _MODEL_OPTIONS})

    @property
    def chosen_methods(self) -> tuple[str, ...]:
        """The methods that are named, or else the preset's and any whose settings are listed, which asks for it."""
        with_lists = [catalog.family(owner) for owner in self.settings_for("") if catalog.family(owner) != owner]
        names: list[str] = []
        for name in self.methods or (*PRESETS[self.preset].methods, *with_lists):
            names += catalog.METHODS if name == ALL else [name]
        return tuple(dict.fromkeys(names))

    @property
    def chosen_metrics(self) -> tuple[str, ...]:
        return tuple(self.metrics or PRESETS[self.preset].metrics)

    def settings_for(self, dataset: str) -> Settings:
        radar = {"training": _RADAR_TRAINING} if dataset == "mstar" else {}
        layers = [name for name, method in catalog.METHODS.items() if self.layer and method.needs == "layer"]
        return with_variants(radar, {name: {"layer": self.layer} for name in layers}, self.settings, preset=self.preset)

    @classmethod
    def from_toml(cls, path: Path | str) -> "Study":
        """Read a study file. Relative paths in it start from the file's folder."""
        path = Path(path).absolute()
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read {path.name} as a TOML file in UTF-8: {error}") from error
        keys = [entry.name for entry in fields(cls) if entry.name != "settings"]
        sections = {name: value for name, value in table.items() if isinstance(value, dict)}
        plain = {name.replace("-", "_"): value for name, value in table.items() if name not in sections}
        for key in plain:
            if key not in keys:
                raise unknown(f"key in {path.name}", key, keys)
        study = cls(**plain, settings=sections)
        if not all(isinstance(name, str) for name in (*study.data, *study.model)):
            raise UserError(f"data and model in {path.name} must be names, in quotes.")
        return replace(
            study,
            model=[
                str(file) if (file := path.parent / on_disk(name)).exists() and name not in catalog.MODELS else name
                for name in study.model
            ],
            data=[name if name in catalog.DATASETS else str(path.parent / on_disk(name)) for name in study.data],
            masks=study.masks and str(path.parent / on_disk(study.masks)),
            checkpoint=study.checkpoint and str(path.parent / on_disk(study.checkpoint)),
        )
