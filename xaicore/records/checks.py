"""What the checks of the data and of the mistakes find, as it is stored. No field holds the name of a file."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from xaicore.records.repairs import Repair
from xaicore.stats.accuracy import Tally, pooled

Trait = Literal["size", "aspect ratio", "format", "bit depth", "JPEG quality"]
Relation = Literal["exact copy", "near copy", "same group"]


class Example(NamedTuple):
    """A picture with its caption. These and the pairs are stored apart, and leave only with the images."""

    pixels: np.ndarray
    title: str
    lines: list[str]


Examples = dict[str, list[Example]]
"""By the address of the concern that they show."""
WORST_MISTAKES = "worst mistakes"
"""The key of the examples that belong to no concern. Each mistake has its image and then its heatmap."""


class File(NamedTuple):
    name: str
    label: str
    split: Literal["test", "training"]


class Pair(NamedTuple):
    first: File
    second: File
    relation: Relation


@dataclass(frozen=True, kw_only=True)
class Leaks:
    """A leaked test image is counted once, under the closest of its relations to a training image."""

    test_images: int
    training_images: int
    """Validation images are searched for leaks too, but do not count here: alone, they clear no test image."""
    exact: int
    near: int
    grouped: int
    positions: list[int]
    """The places of the leaked images in the test order."""
    repaired_on: list[int] = field(default_factory=list)
    """The places of the others that a repair of this model has used. That is no fault, but they too are left out."""
    left_out_by_class: dict[int, int] = field(default_factory=dict)
    """How many of both each class has."""
    on_unseen: Tally
    on_leaked: Tally
    """The model's right answers on the leaked images, and above on those that are not left out."""
    across_classes: int
    """The files that have a copy in another class."""
    crowded: int
    """The images that look so much alike that only their exact copies could be found."""
    group_columns: list[str]

    @property
    def leaked(self) -> int:
        return self.exact + self.near + self.grouped

    @property
    def left_out(self) -> frozenset[int]:
        return frozenset([*self.positions, *self.repaired_on])

    @property
    def on_all(self) -> Tally:
        return pooled([self.on_unseen, self.on_leaked])


@dataclass(frozen=True, kw_only=True)
class Giveaway:
    """A trait of the files that tells one class from the others, or the test images from the training images."""

    label: int | None
    """None stands for the test images."""
    trait: Trait
    rule: str
    """Words that follow "the images", such as "are 512×512 pixels"."""
    own: Tally
    others: Tally
    also: list[Trait]
    """The other traits that do so too, but less well."""
    split: Literal["test", "training"] = "test"
    """The images that were counted for a class."""

    @property
    def address(self) -> str:
        return "splits" if self.label is None else f"source {self.label}"


@dataclass(frozen=True, kw_only=True)
class Sources:
    giveaways: list[Giveaway]
    has_files: bool
    """The images came from files. Those of a torch dataset have no traits."""


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The test images that have one value in a further column of the labels file."""

    column: str
    value: str = ""
    """It is empty where it may not leave."""
    accuracy: Tally
    others: Tally
    is_worse: bool


class Mistake(NamedTuple):
    label: int
    predicted: int
    probability: float


@dataclass(frozen=True, kw_only=True)
class Mistakes:
    confusion: list[tuple[int, int, int]]
    """A true class, a predicted class and their number of images. It leaves out the leaked ones, as all else does."""
    on_leaked: dict[int, Tally]
    """By class, the right answers on the leaked images."""
    slices: list[Slice]
    unused_columns: list[str]
    """Those with too many different values to slice by."""
    worst: list[Mistake] = field(default_factory=list)
    method: str = ""
    """The method behind the heatmaps of the worst mistakes."""
    min_recall: float | None = None

    @cached_property
    def answers(self) -> dict[int, Counter[int]]:
        """For each class that has images, how often the model gave each answer."""
        answers: dict[int, Counter[int]] = {}
        for label, predicted, images in self.confusion:
            answers.setdefault(label, Counter())[predicted] = images
        return answers

    @cached_property
    def recalls(self) -> dict[int, Tally]:
        return {label: Tally(given[label], given.total()) for label, given in self.answers.items()}

    def taken_for(self, label: int) -> list[tuple[int, float]]:
        """Return the wrong answers for a class, the commonest first, each with its share of the class's images."""
        given = self.answers[label]
        return [(other, images / given.total()) for other, images in given.most_common() if other != label]


@dataclass(frozen=True, kw_only=True)
class Checks:
    """All that is stored for one model. A check that has yet to run is None."""

    leaks: Leaks | None = None
    sources: Sources | None = None
    mistakes: Mistakes | None = None
    repair: Repair | None = None
    """What made this model, if a repair did."""
    accepted: list[str] = field(default_factory=list)
    """The addresses of the doubts that the user has accepted."""

    @property
    def missing(self) -> list[str]:
        return [kind for kind in ("leaks", "sources", "mistakes") if getattr(self, kind) is None]
