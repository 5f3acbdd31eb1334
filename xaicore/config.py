"""Presets, and the description of a study as the command line, a TOML file or Python gives it."""

import math
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import platformdirs

from xaicore import catalog
from xaicore.errors import UserError, unknown
from xaicore.names import composed, on_disk

Settings = dict[str, dict[str, Any]]
"""Options by owner: a method, a metric, or ``training``."""

SIZES = range(32, 1025)
TRAINING = {"rate": 0.001, "batch": 4, "epochs": 30, "patience": 5, "validation": 0.15, "views": 0}
RADAR_TRAINING = {"epochs": 100, "patience": 10}
LIVE: Settings = {"responsibility": {"calls": 600, "mask": True}}
"""Where the live page, ``xaibench explain`` and the Python API depart from `standard`."""

_CHOICES = {
    "baseline": ("blank", "noise"),
    "order": ("cascade", "alone"),
    "similarity": ("spearman", "ssim"),
}
_LIMITS: dict[str, tuple[float, float]] = {
    "views": (0, 100),
    "cells": (0, 10_000),
    "confidence": (0, 1),
    "validation": (0.01, 0.5),
    "window": (0.005, 1),
    "stride": (0.005, 1),
    "runs": (3, 100_000),
    "segments": (2, 1000),
    "grid": (2, 32),
    "depths": (2, 100),
    "calls": (20, 100_000),
    "samples": (2, 100_000),
    "steps": (2, 10_000),
}


@dataclass(frozen=True)
class Preset:
    size: int
    seeds: int
    images: int | None
    """None stands for the dataset's own sample size, here and in ``costly_images``."""
    costly_images: int | None
    pictures: int = 40
    """The most images that get the two tests."""
    methods: tuple[str, ...] = catalog.DEFAULT_METHODS
    metrics: tuple[str, ...] = catalog.SELECTABLE
    enlarge: bool = False
    settings: Settings = field(default_factory=dict)


PRESETS = {
    "quick": Preset(
        96,
        seeds=1,
        images=20,
        costly_images=10,
        settings={
            "lime": {"segments": 24, "samples": 96},
            "gradientshap": {"samples": 8},
            "occlusion": {"window": 1 / 4, "stride": 1 / 8},
            "responsibility": {"calls": 100},
            "robustness": {"draws": 2},
            "faithfulness": {"runs": 48},
            "randomization": {"depths": 3},
            "insertion": {"steps": 10},
            "deletion": {"steps": 10},
        },
    ),
    "standard": Preset(96, seeds=3, images=None, costly_images=21),
    "paper": Preset(
        224,
        seeds=3,
        images=None,
        costly_images=None,
        methods=catalog.PAPER_METHODS,
        metrics=(*catalog.TESTS, *catalog.RANKED),
        enlarge=True,
        settings={
            "training": {"views": 2},
            "lime": {"segments": 100, "samples": 16},
            "gradientshap": {"samples": 5, "baseline": "noise"},
            "occlusion": {"window": 15 / 224, "stride": 8 / 224},
            "robustness": {"draws": 10},
            "faithfulness": {"runs": 10, "cells": 0},
            "randomization": {"order": "alone", "similarity": "ssim"},
        },
    ),
}


def cache_folder() -> Path:
    return Path(os.environ.get("XAIBENCH_CACHE") or platformdirs.user_cache_path("xaibench")).expanduser()


def names_function(name: str) -> bool:
    """Whether a model or method is given as ``package.module:function``."""
    return re.fullmatch(r"[\w.]+:\w+", name) is not None


def _check_value(owner: str, key: str, value: Any, default: Any) -> None:
    if isinstance(default, str):
        if value not in _CHOICES[key]:
            raise unknown(f"value of {owner}.{key}", str(value), _CHOICES[key])
    elif isinstance(default, bool):
        if not isinstance(value, bool):
            raise UserError(f"{owner}.{key} must be true or false, not {value!r}.")
    else:
        whole = isinstance(default, int)
        low, high = _LIMITS.get(key, (1 if whole else 1e-9, 100_000))
        number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
        if not (number and low <= value <= high):
            kind = "a whole number" if whole else "a number"
            raise UserError(f"{owner}.{key} must be {kind} from {low:g} to {high:g}, not {value!r}.")


def resolve(*layers: Mapping[str, Mapping[str, Any]]) -> Settings:
    """The `standard` settings with each layer of overrides checked and laid over them."""
    settings: Settings = {"training": dict(TRAINING)}
    settings |= {name: dict(entry.settings) for name, entry in catalog.METHODS.items()}
    settings |= {name: dict(catalog.METRICS[name].settings) for name in catalog.SELECTABLE}
    for layer in layers:
        for owner, options in layer.items():
            if names_function(owner):  # someone's own method, whose options only it knows
                settings[owner] = {**settings.get(owner, {}), **options}
                continue
            if owner not in settings:
                raise unknown("section", owner, settings)
            for key, value in options.items():
                if key not in settings[owner]:
                    raise unknown(f"setting of {owner}", key, settings[owner])
                _check_value(owner, key, value, settings[owner][key])
                settings[owner][key] = value
    if settings["occlusion"]["stride"] > settings["occlusion"]["window"]:
        raise UserError("occlusion.stride must not exceed occlusion.window, or pixels would be skipped.")
    if settings["faithfulness"]["cells"] >= settings["faithfulness"]["grid"] ** 2:
        raise UserError("faithfulness.cells must be fewer than the grid has (grid × grid).")
    return settings


@dataclass(frozen=True)
class Study:
    """What to run. Empty and None fields take the preset's value. Checked when made."""

    data: Sequence[str] = ()
    model: Sequence[str] = ()
    preset: str = "standard"
    methods: Sequence[str] = ()
    metrics: Sequence[str] = ()
    images: int | None = None
    costly_images: int | None = None
    seeds: int | None = None
    size: int | None = None
    masks: str | None = None
    checkpoint: str | None = None
    classes: Sequence[str] = ()
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    layer: str | None = None
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    pictures: int | None = None

    def __post_init__(self) -> None:
        for name in ("data", "model", "methods", "metrics", "classes", "mean", "std"):
            self._make_tuple(name)
        for name in ("preset", "masks", "checkpoint", "layer"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        if self.preset not in PRESETS:
            raise unknown("preset", self.preset, PRESETS)
        for method in self.methods:
            if method not in catalog.METHODS and not names_function(method):
                raise unknown("method", method, catalog.METHODS, ", or package.module:function")
        for metric in self.metrics:
            if metric not in catalog.SELECTABLE:
                raise unknown("metric", metric, catalog.SELECTABLE)
        for name, least in (("images", 0), ("costly_images", 0), ("pictures", 0), ("seeds", 1)):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < least):
                raise UserError(f"{name.replace('_', '-')} must be a whole number of at least {least}.")
        if self.size is not None and (type(self.size) is not int or self.size not in SIZES):
            raise UserError(f"size must be a whole number of pixels from {SIZES[0]} to {SIZES[-1]}.")
        if len(self.mean) != len(self.std) or any(value <= 0 for value in self.std):
            raise UserError("Give mean and std together, with one value a band and std above 0.")
        resolve(PRESETS[self.preset].settings, self.settings)

    def _make_tuple(self, name: str) -> None:
        given = getattr(self, name)
        values = list(given) if isinstance(given, list | tuple) else [given]
        if name in ("mean", "std"):
            if not all(isinstance(value, int | float) and math.isfinite(value) for value in values):
                raise UserError(f"{name} must be a list of numbers, one a band.")
        elif name == "classes":
            values = [composed(str(value)) for value in values]
        else:
            values = list(dict.fromkeys(map(str, values)))
        object.__setattr__(self, name, tuple(values))

    def settings_for(self, dataset: str) -> Settings:
        radar = {"training": RADAR_TRAINING} if dataset == "mstar" else {}
        return resolve(PRESETS[self.preset].settings, radar, self.settings)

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
        return replace(
            study,
            data=[name if name in catalog.DATASETS else str(path.parent / on_disk(name)) for name in study.data],
            masks=study.masks and str(path.parent / on_disk(study.masks)),
            checkpoint=study.checkpoint and str(path.parent / on_disk(study.checkpoint)),
        )


def parse_duration(text: str) -> float:
    """Seconds in a text such as ``90s``, ``10m`` or ``1h30m``."""
    part = r"(\d+(?:\.\d+)?)\s*(h|min|m|s)\s*"
    if not re.fullmatch(f"(?:{part})+", text.strip().lower()):
        raise UserError(f"Cannot read the budget '{text}'. Give it a unit, as in 90s, 10m or 1h30m.")
    units = {"h": 3600, "min": 60, "m": 60, "s": 1}
    return sum(float(number) * units[unit] for number, unit in re.findall(part, text.lower()))


def describe_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
