"""One entry for each method, metric, dataset and model, with all that the rest must know of it."""

from typing import Any

from xaicore.catalog.datasets import DATASETS, Archive, NamedDataset, dataset_label, is_generated
from xaicore.catalog.methods import (
    CONTROLS,
    DEFAULT_METHODS,
    METHODS,
    PAPER_METHODS,
    Method,
    family,
    in_order,
    label,
    method,
    setting_words,
    variant,
)
from xaicore.catalog.metrics import (
    DIRECTIONS,
    METRICS,
    PARTS,
    RANKED,
    SCORECARD,
    SELECTABLE,
    TESTS,
    Better,
    Metric,
    metric,
    metrics_in_order,
    owner,
)
from xaicore.catalog.models import MODELS, model_label
from xaicore.catalog.settings import Options, TypedSettings


def entry(name: str) -> Method | Metric:
    """Look up a method or a metric. A part of a metric gives the entry of the whole metric."""
    if name in METRICS:
        return METRICS[owner(name)]
    return method(name)


def revision(name: str) -> int:
    return entry(name).revision


def typed(name: str, options: Options) -> Any:
    """Return a method's or metric's settings as the object that its code takes. They are not checked again."""
    return entry(name).settings.model_construct(**options)
