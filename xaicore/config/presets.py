"""The presets, and the settings that they and the user's own choices come to."""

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
"""In place of methods: every one that suits the model."""
_MOST_VARIANTS = 24
_TRAINING_PRESETS = {"paper": {"views": 2}}


@dataclass(frozen=True)
class Preset:
    """Its settings stand in the catalog, with each method and metric."""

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


PRESETS = {
    "quick": Preset(96, seeds=1, images=20, costly_images=10),
    "standard": Preset(96, seeds=3, images=None, costly_images=21),
    "paper": Preset(
        224,
        seeds=3,
        images=None,
        costly_images=None,
        methods=catalog.PAPER_METHODS,
        metrics=(*catalog.TESTS, *catalog.RANKED),
        enlarge=True,
    ),
}


def names_function(name: str) -> bool:
    """Whether a model or method is given as ``package.module:function``."""
    return re.fullmatch(r"[\w.]+:\w+", name) is not None


def check_method(name: str) -> None:
    if name not in catalog.METHODS and not names_function(name):
        raise unknown("method", name, catalog.METHODS, ", or package.module:function")


def check_metric(name: str, known: Collection[str] = catalog.SELECTABLE) -> None:
    if name not in known and not names_function(name):
        raise unknown("metric", name, catalog.SELECTABLE, ", or package.module:function")


def with_variants(*layers: Mapping[str, Options], preset: str) -> Settings:
    """As ``resolve``, but the last layer may list values for a built-in method. Each mix of them is a contender."""
    lists: dict[str, dict[str, list]] = {}
    for owner in (owner for owner in layers[-1] if owner in catalog.METHODS):
        if listed := {key: list(each) for key, each in layers[-1][owner].items() if isinstance(each, list | tuple)}:
            lists[owner] = listed
    plain = {
        owner: {key: value for key, value in options.items() if key not in lists.get(owner, ())}
        for owner, options in layers[-1].items()
    }
    found: Settings = {}
    for owner, listed in lists.items():
        if not 0 < prod(map(len, listed.values())) <= _MOST_VARIANTS:
            raise UserError(f"The lists of {owner} must come to between 1 and {_MOST_VARIANTS} settings in all.")
        mixes = [dict(zip(listed, values, strict=True)) for values in product(*listed.values())]
        each = [resolve(*layers[:-1], {owner: plain[owner] | mix}, preset=preset)[owner] for mix in mixes]
        named = {catalog.variant(owner, {key: mix[key] for key in listed}): mix for mix in each}
        found |= {owner: each[0]} if len(named) == 1 else {owner: each[0] | listed, **named}
    others = {owner: options for owner, options in plain.items() if owner not in found}
    return resolve(*layers[:-1], others, preset=preset) | found


def variants(methods: Iterable[str], settings: Settings) -> list[str]:
    """Those methods, each that has listed settings replaced by its contenders."""
    return [one for name in methods for one in [key for key in settings if key.startswith(f"{name}[")] or [name]]


def resolve(*layers: Mapping[str, Options], preset: str = "standard") -> Settings:
    """The preset's settings, with each layer of overrides laid over them, and checked."""
    entries = {name: catalog.entry(name) for name in (*catalog.METHODS, *catalog.SELECTABLE)}
    kinds = {"training": TrainingSettings} | {name: entry.settings for name, entry in entries.items()}
    given: dict[str, Options] = {"training": _TRAINING_PRESETS.get(preset, {})}
    given |= {name: entry.presets.get(preset, {}) for name, entry in entries.items()}
    for owner, options in (pair for layer in layers for pair in layer.items()):
        if owner not in given and not names_function(owner):
            raise unknown("section", owner, kinds)
        given[owner] = {**given.get(owner, {}), **options}
    # The options of someone's own method are known only to it.
    return {owner: kinds[owner].checked(owner, each) if owner in kinds else dict(each) for owner, each in given.items()}
