"""Which images a repair learns from, and which are left to judge it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import zip_longest

from xaicore.audit.selection import Selection
from xaicore.data.source import Item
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
    used_test_images: list[Item]
    """Those among both, and those that the cues were cut from. None of them may judge the repair."""
    has_own_training_images: bool


def _in_turn(groups: Iterable[list[Item]]) -> list[Item]:
    return [item for row in zip_longest(*groups) for item in row if item]


def choose(selection: Selection, classes_with_cues: Collection[str]) -> Material:
    """Take the training images. A class that has too few gives up half of its test images."""
    dataset = selection.dataset
    by_split: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in dataset.train:
        by_split[item.label, "val" if item.split == "val" else "train"].append(item)
    for item in selection.unseen.values():
        by_split[item.label, "test"].append(item)
    affordable = _MOST_VALUES // (selection.classifier.preprocessor.values_per_image * len(dataset.classes))
    most = max(_LEAST_A_CLASS, min(_MOST_A_CLASS, affordable))

    training, validation, set_aside = [], [], []
    for name in dataset.classes:
        own, unseen, test = (by_split[name, split] for split in ("train", "val", "test"))
        usable = [*unseen[: round(_VALIDATION_SHARE * most)], *own, *selection.leaked[name]]
        if len(usable) < 2 * _LEAST_A_CLASS:
            set_aside += test[: min(most, len(test) // 2)]
            usable += test[: min(most, len(test) // 2)]
        if len(usable) < _LEAST_A_CLASS:
            raise UserError(
                f"There are too few images of “{name}” to repair the model with. Give its training images too, or at "
                f"least {2 * _LEAST_A_CLASS} test images of each class."
            )
        count = round(_VALIDATION_SHARE * min(most, len(usable)))
        validation.append(usable[:count])
        training.append(usable[count:most])
    searched = [item for name in classes_with_cues for item in selection.searched_test_images(name)]
    return Material(
        training=_in_turn(training),
        validation=_in_turn(validation),
        used_test_images=[*set_aside, *searched],
        has_own_training_images=not set_aside,
    )
