"""Choosing among the variants of a method. The images that choose take no part in the verdict."""

from collections.abc import Iterable

import numpy as np

from xaicore import catalog
from xaicore.stats.scores import mean_of_known

_CHOOSING_IMAGES = 12


def families(methods: Iterable[str]) -> dict[str, list[str]]:
    """Return the variants of each method that has several."""
    variants: dict[str, list[str]] = {}
    for name in methods:
        family = catalog.family(name)
        if family != name:
            variants.setdefault(family, []).append(name)
    return {family: names for family, names in variants.items() if len(names) > 1}


def choosing(methods: Iterable[str]) -> int:
    """Return how many of the first images are set aside to choose among variants."""
    return _CHOOSING_IMAGES if families(methods) else 0


def choose(methods: list[str], values: np.ndarray) -> dict[str, str]:
    """Return each method's best variant, from the test × method × image scores of the images that were set aside."""
    test_means = mean_of_known(values, axis=2)
    means = np.nan_to_num(mean_of_known(test_means, axis=0), nan=-np.inf)
    mean_of = dict(zip(methods, means, strict=True))
    return {family: max(names, key=lambda name: mean_of[name]) for family, names in families(methods).items()}
