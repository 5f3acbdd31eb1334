"""The presets, and the settings that result when the user's choices are laid over them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from pydantic import Field

from xaicore import catalog
from xaicore.catalog import Options, TypedSettings
from xaicore.errors import UserError, unknown

Settings = dict[str, dict[str, Any]]
"""Options by owner: a method, a metric, or ``training``."""


class TrainingSettings(TypedSettings):
    rate: float = Field(0.001, gt=0, le=100_000)
    batch: int = Field(4, ge=1, le=100_000)
    epochs: int = Field(30, ge=1, le=100_000)
    patience: int = Field(5, ge=1, le=100_000)
    validation: float = Field(0.15, ge=0.01, le=0.5)
    views: int = Field(0, ge=0, le=100)


ALL = "all"
"""In a list of methods, this stands for every method that suits the model."""
_MOST_VARIANTS = 24
_TRAINING_PRESETS = {"paper": {"views": 2}}


@dataclass(frozen=True)
class Preset:
    """The extent of a study. A preset's settings are in the catalog, with each method and metric."""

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
    """Images that are smaller than ``size`` are scaled up to it."""


PRESETS = {
    "quick": Preset(size=96, seeds=1, images=20, costly_images=10),
    "standard": Preset(size=96, seeds=3, images=None, costly_images=21),
    "paper": Preset(
        size=224,
        seeds=3,
        images=None,
        costly_images=None,
        methods=catalog.PAPER_METHODS,
        metrics=(*catalog.TESTS, *catalog.RANKED),
        enlarge=True,
    ),
}


def names_function(name: str) -> bool:
    """Tell whether a model or method is given as ``package.module:function``."""
    return re.fullmatch(r"[\w.]+:\w+", name) is not None


def check_method(name: str) -> None:
    if name not in catalog.METHODS and not names_function(name):
        raise unknown("method", name, catalog.METHODS, ", or package.module:function")


def check_metric(name: str, known: Collection[str] = catalog.SELECTABLE) -> None:
    if name not in known and not names_function(name):
        raise unknown("metric", name, catalog.SELECTABLE, ", or package.module:function")


def resolve(*layers: Mapping[str, Options], preset: str = "standard") -> Settings:
    """Lay each layer of overrides over the preset's settings, check the result, and fill in the defaults."""
    types: dict[str, type[TypedSettings]] = {"training": TrainingSettings}
    merged: dict[str, Options] = {"training": _TRAINING_PRESETS.get(preset, {})}
    for name in (*catalog.METHODS, *catalog.SELECTABLE):
        entry = catalog.entry(name)
        types[name] = entry.settings
        merged[name] = entry.presets.get(preset, {})

    for layer in layers:
        for owner, options in layer.items():
            if owner not in merged and not names_function(owner):
                raise unknown("section", owner, types)
            merged[owner] = {**merged.get(owner, {}), **options}

    settings: Settings = {}
    for owner, options in merged.items():
        if owner in types:
            settings[owner] = types[owner].checked(owner, options)
        else:  # only someone's own method knows which options it takes
            settings[owner] = dict(options)
    return settings


def with_variants(*layers: Mapping[str, Options], preset: str) -> Settings:
    """Resolve settings whose last layer may list several values for a built-in method.

    Each combination of the listed values is a variant, and gets a section of its own, such as ``lime[segments=20]``.
    """
    *lower_layers, last_layer = layers
    without_lists = {}
    expanded: Settings = {}
    for owner, options in last_layer.items():
        if owner in catalog.METHODS and _listed_values(options):
            expanded |= _expand(owner, options, lower_layers, preset)
        else:
            without_lists[owner] = options
    return resolve(*lower_layers, without_lists, preset=preset) | expanded


def _listed_values(options: Options) -> dict[str, list]:
    return {key: list(value) for key, value in options.items() if isinstance(value, list | tuple)}


def _expand(method: str, options: Options, lower_layers: list[Mapping[str, Options]], preset: str) -> Settings:
    """Return a section for each variant of a method, after the method's own section, which keeps the lists."""
    lists = _listed_values(options)
    combinations = prod(len(values) for values in lists.values())
    if not 0 < combinations <= _MOST_VARIANTS:
        raise UserError(f"The lists of {method} must come to between 1 and {_MOST_VARIANTS} settings in all.")

    sections: Settings = {}
    for values in product(*lists.values()):
        combination = dict(zip(lists, values, strict=True))
        settings = resolve(*lower_layers, {method: {**options, **combination}}, preset=preset)[method]
        # The name takes the checked values, so that 1 and 1.0 are one variant.
        name = catalog.variant(method, {key: settings[key] for key in lists})
        sections[name] = settings

    first = next(iter(sections.values()))
    if len(sections) == 1:
        return {method: first}
    return {method: first | lists, **sections}


def variants(methods: Iterable[str], settings: Settings) -> list[str]:
    """Replace each method that has listed settings by its variants."""
    names = []
    for method in methods:
        its_variants = [owner for owner in settings if owner.startswith(f"{method}[")]
        names += its_variants or [method]
    return names
