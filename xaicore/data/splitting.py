"""The fixed division of a dataset into training and test images."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

from xaicore import catalog
from xaicore.data.source import Item, Source
from xaicore.data.survey import Facts
from xaicore.errors import UserError
from xaicore.identity.seeds import identity

_OWN_SAMPLE_SIZE = 100
_Member = TypeVar("_Member")


def sample_size(source: Source) -> int:
    """Return the number of images that a study scores by default."""
    entry = catalog.DATASETS.get(source.name)
    return entry.sample if entry else _OWN_SAMPLE_SIZE


def image_key(source: Source, item: Item, facts: Facts) -> str:
    """Return what decides an image's place in the split, and its random draws.

    Named datasets go by name, so that a re-encoded copy has the same test images. People's own go by content, so that
    renaming a file changes nothing.
    """
    return item.name if source.name in catalog.DATASETS else facts.digest


def without_duplicates(items: list[Item], facts: dict[str, Facts]) -> tuple[list[Item], list[tuple[str, str]]]:
    """Keep one of each set of identical images, so that none can lie on both sides of the split.

    The second list holds the name of each image that is left out, and why.
    """
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[facts[item.name].digest].append(item)
    kept = []
    left_out = []
    for group in groups.values():
        first, *rest = sorted(group, key=_held_out_first)
        if any(item.label != first.label for item in rest):
            left_out += [(item.name, "the same image is in another class") for item in group]
        else:
            kept.append(first)
            left_out += [(item.name, "a duplicate of another image") for item in rest]
    return kept, left_out


def _held_out_first(item: Item) -> tuple[bool, bool, str]:
    return item.split != "test", item.split != "val", item.name


def split(
    source: Source, items: list[Item], classes: Sequence[str], facts: dict[str, Facts], training: bool
) -> tuple[list[Item], list[Item]]:
    """Return the training images and the test images. Each list takes the classes in turn."""
    shuffled = sorted(items, key=lambda item: identity(image_key(source, item, facts[item.name])))
    by_class: dict[str, list[Item]] = {label: [] for label in classes}
    for item in shuffled:
        by_class[item.label].append(item)

    held_out = own_test_split(items, training)
    train_by_class = []
    test_by_class = []
    for label, members in by_class.items():
        if held_out is not None:
            test = [item for item in members if item.split == held_out]
            train = [item for item in members if item.split != held_out]
        else:
            count = _test_count(source, len(members), len(classes)) if training else len(members)
            test = members[:count]
            train = members[count:]
        if not members or (training and not train):
            raise UserError(
                f"The class '{label}' of {source.name} has no image left to train on, after setting aside "
                "test images and duplicates. Add images, or remove the class."
            )
        train_by_class.append(train)
        test_by_class.append(test)
    if not any(test_by_class):
        raise UserError(f"{source.name} has too few images to test on. Each class needs at least two.")
    return in_turn(train_by_class), in_turn(test_by_class)


def own_test_split(items: list[Item], training: bool) -> str | None:
    """Name the dataset's own split to test on, unless it has none, or that would leave nothing to train on."""
    splits = {item.split for item in items}
    if training and len(splits) == 1:
        return None
    for name in ("test", "val"):
        if name in splits:
            return name
    return None


def _test_count(source: Source, members: int, classes: int) -> int:
    """Set aside a fifth of a class, or more where the study's sample needs it, but no more than half.

    A named dataset may ask for more, up to two thirds.
    """
    fifth = round(members / 5)
    needed_for_sample = math.ceil(sample_size(source) / classes)
    count = min(max(fifth, needed_for_sample), members // 2)
    entry = catalog.DATASETS.get(source.name)
    if entry is None:
        return count
    asked_for = min(entry.test_per_class, members * 2 // 3)
    return max(count, asked_for)


def in_turn(groups: Iterable[Iterable[_Member]]) -> list[_Member]:
    """Take the first of each group, then the second of each, and so on."""
    return [item for row in zip_longest(*groups) for item in row if item is not None]
