"""Test images that the model has met in training: as an exact copy, a near copy, or another image of their group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np

from xaicore.checks.copies.of_dataset import Families
from xaicore.data.dataset import Dataset
from xaicore.data.source import Item
from xaicore.records.checks import File, Leaks, Pair, Relation
from xaicore.records.repairs import Used
from xaicore.stats.accuracy import Tally

Keys = Callable[[Item], Iterable[Hashable]]
"""Two images are related if they have a key in common."""


@dataclass(frozen=True, eq=False)
class LeakSearch:
    """It goes by all files, since the dataset's own split holds only one of each set of identical images."""

    dataset: Dataset
    families: Families
    has_our_head: bool
    """We trained the head on the dataset's training images. The user's own model has seen all their duplicates too."""
    repair: Used

    @cached_property
    def _files(self) -> list[Item]:
        return [*self.dataset.source.items, *self.dataset.source.listed_again]

    @cached_property
    def _test(self) -> list[Item]:
        if self.has_our_head:
            return self.dataset.test
        return [item for item in self._files if self.dataset.held_out in (None, item.split)]

    @cached_property
    def _training(self) -> list[Item]:
        if self.has_our_head:
            return self.dataset.train
        if self.dataset.held_out is None:  # every image is then scored, even one that is said to be for training
            return [item for item in self._files if item.split == "train"]
        return [item for item in self._files if item.split != self.dataset.held_out]

    def _digest(self, item: Item) -> str:
        return self.dataset.facts[item.name].digest

    def _family(self, item: Item) -> int:
        return self.families.by_digest[self._digest(item)]

    @cached_property
    def _relations(self) -> dict[Relation, Keys]:
        """The closest comes first."""
        return {
            "exact copy": lambda item: [self._digest(item)],
            "near copy": lambda item: [self._family(item)],
            "same group": lambda item: item.groups,
        }

    def _closest(self, items: Sequence[Item], others: Sequence[Item]) -> Iterator[tuple[Item, Item, Relation]]:
        """Give each of the items that is related to any of the others, with the one that is closest."""
        firsts = {
            (relation, key): other
            for relation, keys in self._relations.items()
            for other in reversed(others)
            for key in keys(other)
        }
        for item in items:
            own = ((relation, key) for relation, keys in self._relations.items() for key in keys(item))
            shared = next((each for each in own if each in firsts), None)
            if shared:
                yield item, firsts[shared], shared[0]

    @cached_property
    def leaked(self) -> list[tuple[Item, Item, Relation]]:
        """Each leaked test file, with its closest training image."""
        return list(self._closest(self._test, self._training))

    @cached_property
    def _across_classes(self) -> list[tuple[Item, Item, Relation]]:
        by_family = defaultdict(list)
        for item in self.dataset.source.items:
            by_family[self._family(item)].append(item)
        found: list[tuple[Item, Item, Relation]] = []
        for members in by_family.values():
            for label in dict.fromkeys(item.label for item in members):
                others = [item for item in members if item.label != label]
                found += self._closest([item for item in members if item.label == label], others) if others else ()
        return found

    def pairs(self) -> list[Pair]:
        """List each file that is involved at least once. All pairs of a large group would be too many."""
        training = {item.name for item in self._training} - {item.name for item in self._test}

        def file(item: Item) -> File:
            return File(item.name, item.label, "training" if item.name in training else "test")

        from_training = (
            (test, seen, relation)
            for seen, test, relation in self._closest(self._training, self._test)
            if relation != "same group"
        )
        pairs: dict[frozenset[str], Pair] = {}
        for test, seen, relation in chain(self.leaked, from_training):
            pair = Pair(File(test.name, test.label, "test"), File(seen.name, seen.label, "training"), relation)
            pairs.setdefault(frozenset([test.name, seen.name]), pair)
        for first, second, relation in self._across_classes:
            pairs.setdefault(frozenset([first.name, second.name]), Pair(file(first), file(second), relation))
        return list(pairs.values())

    def _used_by_the_repair(self) -> set[str]:
        """Return the digests of such test images. One that only lent a cue does not take its relatives along."""
        trained_on = [item for item in self._files if self._digest(item) in self.repair.trained_on]
        related = {self._digest(item) for item, _, _ in self._closest(self.dataset.test, trained_on)}
        return related | self.repair.cut_from

    def result(self, are_right: np.ndarray, classes: Sequence[str]) -> Leaks:
        """``are_right`` is 1, 0 or NaN for the first test images, as the model gets each right, wrong or fails."""
        by_digest = {self._digest(item): relation for item, _, relation in self.leaked}
        relations = [by_digest.get(self._digest(item)) for item in self.dataset.test]
        counts = Counter(relations)
        is_leaked = np.array([relation is not None for relation in relations])
        used = self._used_by_the_repair()
        is_left_out = is_leaked | [self._digest(item) in used for item in self.dataset.test]
        left_out = Counter(item.label for item in compress(self.dataset.test, is_left_out))
        is_answered = ~np.isnan(are_right)
        return Leaks(
            test_images=len(self.dataset.test),
            training_images=sum(self.has_our_head or item.split != "val" for item in self._training),
            exact=counts["exact copy"],
            near=counts["near copy"],
            grouped=counts["same group"],
            positions=np.flatnonzero(is_leaked).tolist(),
            repaired_on=np.flatnonzero(is_left_out & ~is_leaked).tolist(),
            left_out_by_class={classes.index(name): count for name, count in left_out.items()},
            on_unseen=Tally.of(are_right[is_answered & ~is_left_out[: len(are_right)]]),
            on_leaked=Tally.of(are_right[is_answered & is_leaked[: len(are_right)]]),
            across_classes=len(self._across_classes),
            crowded=self.families.crowded,
            group_columns=sorted({column for item in self._files for column, _ in item.groups}),
        )
