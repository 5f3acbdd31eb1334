"""Choosing among the settings of a method. The images that choose take no part in the verdict."""

from collections.abc import Iterable

import numpy as np

from xaicore import catalog
from xaicore.stats.scores import mean_of_known

_CHOOSING = 12


def families(methods: Iterable[str]) -> dict[str, list[str]]:
    """The contenders of each method that has several."""
    found: dict[str, list[str]] = {}
    for name in (name for name in methods if catalog.family(name) != name):
        found.setdefault(catalog.family(name), []).append(name)
    return {name: members for name, members in found.items() if len(members) > 1}


def choosing(methods: Iterable[str]) -> int:
    """How many of the first images choose the settings."""
    return _CHOOSING * bool(families(methods))


def choose(methods: list[str], values: np.ndarray) -> dict[str, str]:
    """Each family's best contender, from the tests × method × image scores of those images."""
    means = dict(zip(methods, np.nan_to_num(mean_of_known(mean_of_known(values, 2), 0), nan=-np.inf), strict=True))
    return {name: max(members, key=means.__getitem__) for name, members in families(methods).items()}
