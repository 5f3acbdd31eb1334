"""What a repair changed, as it is stored with the repaired model."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from xaicore.stats.accuracy import Tally

Way = Literal["last layer", "whole network"]


class Used(NamedTuple):
    """The images that made a repair and any before it, by the digests of their pixels."""

    trained_on: frozenset[str] = frozenset()
    cut_from: frozenset[str] = frozenset()
    """Those that a cue may have been cut from."""


class Effect(NamedTuple):
    """What one cue does to one model."""

    flips: Tally
    """Of the other classes' images that do not get the cue's class, those that get it with the cue."""
    with_cue: dict[int, Tally]
    without: dict[int, Tally]
    """Each class's recall with the cue on none of its images, and above on all."""

    @property
    def accuracy(self) -> float:
        """The mean of those recalls, which the cue can neither raise nor lower unfairly."""
        return float(np.mean([recall.share for recall in (*self.with_cue.values(), *self.without.values())]))


@dataclass(frozen=True, kw_only=True)
class Change:
    label: int
    id: str
    name: str
    before: Effect
    after: Effect


@dataclass(frozen=True, kw_only=True)
class Repair:
    """Both models were measured on the same test images, which played no part in the repair."""

    original: str
    """The name of the model that was repaired."""
    way: Way
    trained_on: int
    set_aside: int
    """How many of those were test images."""
    changes: list[Change]
    accuracy_before: Tally
    accuracy_after: Tally
    """Both are on the images as they are."""
