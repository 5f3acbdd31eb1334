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
_LEAST_COUNTS = {"images": 0, "costly_images": 0, "pictures": 0, "seeds": 1}
_MODEL_OPTIONS = [entry.name for entry in fields(ModelOptions) if entry.name != "multi_label"]


def _sources(given: Any) -> tuple:
    """Return the distinct datasets or models that were given: names and paths as text, and objects as they are."""
    is_sequence = isinstance(given, list | tuple)
    is_one_dataset = is_sequence and given and isinstance(given[0], tuple)  # a list of (image, label)
    sources = given if is_sequence and not is_one_dataset else [given]
    distinct = {}
    for source in sources:
        if source is None:
            continue
        if isinstance(source, os.PathLike):
            source = os.fspath(source)
        key = source if isinstance(source, str) else id(source)
        distinct[key] = source
    return tuple(distinct.values())


def _distinct_names(given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(name) for name in listed(given)))


@dataclass(frozen=True)
class Study:
    """What to run. Empty and None fields take the preset's value. A study is checked when it is made."""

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
        self._tidy()
        self._check()

    def _tidy(self) -> None:
        model_options = self.model_options
        tidy: dict[str, Any] = {name: getattr(model_options, name) for name in _MODEL_OPTIONS}
        tidy["data"] = _sources(self.data)
        tidy["model"] = _sources(self.model)
        tidy["methods"] = _distinct_names(self.methods)
        tidy["metrics"] = _distinct_names(self.metrics)
        for name in ("preset", "masks", "layer"):
            value = getattr(self, name)
            if value is not None:
                tidy[name] = str(value)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen

    def _check(self) -> None:
        if self.preset not in PRESETS:
            raise unknown("preset", str(self.preset), PRESETS)
        if self.precision not in _PRECISIONS:
            raise unknown("precision", str(self.precision), _PRECISIONS)
        for method in self.methods:
            if method != ALL:
                check_method(method)
        for metric in self.metrics:
            check_metric(metric)
        for name, least in _LEAST_COUNTS.items():
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < least):
                raise UserError(f"{name.replace('_', '-')} must be a whole number of at least {least}.")
        self.settings_for("")  # resolving the settings checks them

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in _MODEL_OPTIONS})

    @property
    def chosen_methods(self) -> tuple[str, ...]:
        """The methods that are named. If none is, the preset's methods and any method that has variants."""
        varied = [catalog.family(owner) for owner in self.settings_for("") if catalog.family(owner) != owner]
        names: list[str] = []
        for name in self.methods or (*PRESETS[self.preset].methods, *varied):
            if name == ALL:
                names.extend(catalog.METHODS)
            else:
                names.append(name)
        return tuple(dict.fromkeys(names))

    @property
    def chosen_metrics(self) -> tuple[str, ...]:
        return tuple(self.metrics or PRESETS[self.preset].metrics)

    def settings_for(self, dataset: str) -> Settings:
        """Lay the dataset's training settings, then ``layer``, then ``settings`` over the preset."""
        for_dataset = {"training": _RADAR_TRAINING} if dataset == "mstar" else {}
        for_layer = {}
        if self.layer:
            cams = [name for name, method in catalog.METHODS.items() if method.needs == "layer"]
            for_layer = {name: {"layer": self.layer} for name in cams}
        return with_variants(for_dataset, for_layer, self.settings, preset=self.preset)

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
        return study._with_paths_from(path.parent)

    def _with_paths_from(self, folder: Path) -> "Study":
        def path_to(name: str) -> str:
            return str(folder / on_disk(name))

        def is_model_file(name: str) -> bool:
            return Path(path_to(name)).exists() and name not in catalog.MODELS

        return replace(
            self,
            model=[path_to(name) if is_model_file(name) else name for name in self.model],
            data=[name if name in catalog.DATASETS else path_to(name) for name in self.data],
            masks=path_to(self.masks) if self.masks else self.masks,
            checkpoint=path_to(self.checkpoint) if self.checkpoint else self.checkpoint,
        )
