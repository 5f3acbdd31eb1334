"""Whether the way that files were saved gives a class away, or differs between the splits.

Either shows that the images came from different sources. A simple rule on one trait is sought, since a reader can
check it.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from xaicore.data.dataset import Dataset
from xaicore.data.source import Item
from xaicore.data.survey import Facts
from xaicore.records.checks import Giveaway, Trait
from xaicore.stats.accuracy import Tally, p_of_lower

_LEAST_GAP_OF_A_CLASS, _LEAST_GAP_OF_SPLITS = 0.5, 0.3
"""By how much the shares that follow a rule must differ. Photos of giraffes are upright more often by nature."""
_ALPHA = 0.01
"""It is shared among all rules and classes."""
_COMMONEST = 50
_THRESHOLDS = np.linspace(0.02, 0.98, 49)
_MOST_CLASSES_NAMED = 10


def _bits(facts: Facts) -> str:
    return "32-bit" if facts.white == 1 else f"{round(math.log2(facts.white + 1))}-bit"


DESCRIPTIONS: dict[Trait, Callable[[Facts], str]] = {
    "size": lambda facts: f"{facts.width}×{facts.height} pixels",
    "format": lambda facts: f"{facts.format} files",
    "bit depth": lambda facts: f"{_bits(facts)} files",
    "JPEG quality": lambda facts: f"JPEG files of quality {facts.quality}" if facts.quality else "",
    "aspect ratio": lambda facts: f"{facts.width / facts.height:.3g} times as wide as high",
}
"""Each gives words that follow "the images are". Of two traits that tell equally much, the first is named."""
_MEASURES: dict[Trait, tuple[Callable[[Facts], float], str]] = {
    "size": (lambda facts: max(facts.width, facts.height), "are at most {:g} pixels on their longer side"),
    "JPEG quality": (lambda facts: facts.quality or math.inf, "are JPEG files of quality {:g} or less"),
    "aspect ratio": (lambda facts: round(facts.width / facts.height, 2), "are at most {:g} times as wide as high"),
}


class _Rule(NamedTuple):
    trait: Trait
    words: str
    holds: np.ndarray
    """A bool for each image."""


class Found(NamedTuple):
    giveaway: Giveaway
    own: list[Item]
    others: list[Item]
    """The images on each side that follow the pattern."""


def _rules(facts: Sequence[Facts], traits: Sequence[Trait]) -> Iterator[_Rule]:
    for trait in traits:
        descriptions = [DESCRIPTIONS[trait](each) for each in facts]
        described = np.array(descriptions)
        for description, _ in Counter(filter(None, descriptions)).most_common(_COMMONEST):
            yield _Rule(trait, f"are {description}", described == description)
        if trait in _MEASURES:
            measure, words = _MEASURES[trait]
            values = np.array([measure(each) for each in facts])
            for limit in np.unique(np.quantile(values, _THRESHOLDS, method="lower")):
                if np.isfinite(limit):
                    yield _Rule(trait, words.format(limit), values <= limit)


def _told_apart(
    dataset: Dataset, items: Sequence[Item], groups: np.ndarray, least_gap: float
) -> Iterator[tuple[int, dict[str, Any], list[Item], list[Item]]]:
    """Give the groups that some rule tells from the rest, the clearest first.

    A group that has been found is taken out, or its opposite would be found too.
    """
    # The centre of a radar chip is cut out, so its size never reaches the model.
    traits = [trait for trait in DESCRIPTIONS if not (dataset.source.chips and trait in ("size", "aspect ratio"))]
    rules = list(_rules([dataset.facts[item.name] for item in items], traits))
    sizes = np.bincount(groups)
    hits = np.array([np.bincount(groups, rule.holds, len(sizes)) for rule in rules]).astype(int)
    left = np.flatnonzero(sizes).tolist()
    alpha = _ALPHA / hits.size / 2

    def tallies(rule: int, group: int) -> tuple[Tally, Tally]:
        own = Tally(int(hits[rule, group]), int(sizes[group]))
        return own, Tally(int(hits[rule, left].sum()) - own.hits, int(sizes[left].sum()) - own.images)

    def is_clear(rule: int, group: int) -> bool:
        return p_of_lower(*sorted(tallies(rule, group), key=lambda tally: tally.share)) < alpha

    while len(left) > 1:
        own_hits, own_sizes = hits[:, left], sizes[left]
        others = (own_hits.sum(axis=1, keepdims=True) - own_hits) / (own_sizes.sum() - own_sizes)
        gaps = np.abs(own_hits / own_sizes - others).round(2)
        wide = sorted(np.argwhere(gaps >= least_gap).tolist(), key=lambda place: -gaps[tuple(place)])
        best = next(((rule, left[column]) for rule, column in wide if is_clear(rule, left[column])), None)
        if best is None:
            return
        rule, group = best
        further = {rules[other].trait for other, column in wide if left[column] == group and is_clear(other, group)}
        own, rest = tallies(rule, group)
        trait, words, holds = rules[rule]
        also = [each for each in traits if each in further and each != trait]
        left.remove(group)
        is_typical = holds == (own.share > rest.share)
        yield (
            group,
            {"trait": trait, "rule": words, "own": own, "others": rest, "also": also},
            list(compress(items, (groups == group) & is_typical)),
            list(compress(items, np.isin(groups, left) & ~is_typical)),
        )


def _of_classes(dataset: Dataset, classes: Sequence[str]) -> list[Found]:
    """The model learned from the training images, so the test images count only if those show nothing."""
    numbers = {name: number for number, name in enumerate(classes)}
    for items in filter(None, (dataset.train, dataset.test)):
        labels = np.array([numbers[item.label] for item in items])
        found = []
        for label, figures, own, others in _told_apart(dataset, items, labels, _LEAST_GAP_OF_A_CLASS):
            split = "training" if items is dataset.train else "test"
            found.append(Found(Giveaway(label=label, split=split, **figures), own, others))  # type: ignore[arg-type]
            if len(found) == _MOST_CLASSES_NAMED:
                break
        if found:
            return found
    return []


def find(dataset: Dataset, classes: Sequence[str]) -> list[Found]:
    found = _of_classes(dataset, classes)
    is_training = np.repeat([0, 1], [len(dataset.test), len(dataset.train)])
    # Of two groups that differ equally from each other, the first is given.
    for _, figures, own, others in _told_apart(
        dataset, dataset.test + dataset.train, is_training, _LEAST_GAP_OF_SPLITS
    ):
        found.append(Found(Giveaway(label=None, **figures), own, others))
    return found
