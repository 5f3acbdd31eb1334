"""Which images a repair learns from, and which are left to judge it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from xaicore.audit.selection import Selection
from xaicore.checks.copies.of_dataset import Families
from xaicore.data.dataset import Dataset
from xaicore.data.source import Item
from xaicore.data.splitting import in_turn
from xaicore.errors import UserError

_MOST_A_CLASS = 150
_LEAST_A_CLASS = 6
_MOST_VALUES = 200 << 20
"""Every image is held in memory in four versions, at two bytes a value. This comes to 1.6 GB."""
_VALIDATION_SHARE = 1 / 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Material:
    """The classes take turns in both lists."""

    training: list[Item]
    validation: list[Item]
    set_aside: int
    """How many of both are test images."""
    cut_from: list[Item]
    """The test images that a cue may have been cut from. They may not judge the repair either."""


def _relatives(items: Sequence[Item], dataset: Dataset, families: Families) -> list[list[Item]]:
    """Divide images into sets that share no group and no near copy."""
    linked = DisjointSet(item.name for item in items)
    first_with: dict[Hashable, str] = {}
    for item in items:
        for key in (families.by_digest[dataset.facts[item.name].digest], *item.groups):
            linked.merge(item.name, first_with.setdefault(key, item.name))
    sets = defaultdict(list)
    for item in items:
        sets[linked[item.name]].append(item)
    return list(sets.values())


def _set_aside(selection: Selection, families: Families, wanted: Mapping[str, int]) -> dict[str, list[Item]]:
    """Take up to so many test images of each class. Relatives go together, and half of every class stays to judge."""
    test = list(selection.unseen.values())
    spare = Counter({name: count // 2 for name, count in Counter(item.label for item in test).items()})
    taken: dict[str, list[Item]] = defaultdict(list)
    for relatives in _relatives(test, selection.dataset, families):
        useful = [item for item in relatives if len(taken[item.label]) < wanted[item.label]]
        cost = Counter(item.label for item in relatives)
        if useful and cost <= spare:
            spare -= cost
            for item in useful:
                taken[item.label].append(item)
    return taken


def choose(selection: Selection, families: Families, classes_with_cues: Collection[str]) -> Material:
    """Take the training and validation images. A class that has too few gives up half of its test images."""
    dataset = selection.dataset
    affordable = _MOST_VALUES // (selection.classifier.preprocessor.values_per_image * len(dataset.classes))
    most = max(_LEAST_A_CLASS, min(_MOST_A_CLASS, affordable))
    validating = round(_VALIDATION_SHARE * most)

    by_split: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in dataset.train:
        by_split[item.label, "val" if item.split == "val" else "train"].append(item)
    own = {}
    for name in dataset.classes:
        val = by_split[name, "val"]
        own[name] = [*val[:validating], *by_split[name, "train"], *selection.leaked[name], *val[validating:]]
    wanted = {name: most - len(items) if len(items) < 2 * _LEAST_A_CLASS else 0 for name, items in own.items()}
    set_aside = _set_aside(selection, families, wanted)

    training, validation = [], []
    for name in dataset.classes:
        usable = [*own[name], *set_aside[name]][:most]
        if len(usable) < _LEAST_A_CLASS:
            groups = ", from several groups" if any(item.groups for item in dataset.test) else ""
            raise UserError(
                f"There are too few images of “{name}” to repair the model with. Give its training images too, or at "
                f"least {2 * _LEAST_A_CLASS} test images of each class{groups}."
            )
        count = round(_VALIDATION_SHARE * len(usable))
        validation.append(usable[:count])
        training.append(usable[count:])
    return Material(
        training=in_turn(training),
        validation=in_turn(validation),
        set_aside=sum(min(len(items), wanted[name]) for name, items in set_aside.items()),
        cut_from=[item for name in classes_with_cues for item in selection.searched_test_images(name)],
    )
