"""Which images an audit searches and tests on, and in which order it takes the classes."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xaicore import config
from xaicore.audit import mark_search, rates
from xaicore.data import pixels
from xaicore.data.dataset import Dataset
from xaicore.data.sample import Sample
from xaicore.data.source import Item
from xaicore.data.splitting import in_turn
from xaicore.data.survey import each
from xaicore.progress import Watch
from xaicore.records import Classifier
from xaicore.sizes import Size

MAPPED = 10
"""The images of a class that get a map."""
_SEARCHED = 40
_HELD_OUT = 40
_HOSTS = 72
_VALUES_A_SET = 48 << 20
"""Very large images make each of those sets smaller."""
_FEW_CLASSES = 8
"""Up to so many are simply taken in turn."""
_GLANCE_IMAGES = 12
_GLANCE_SIZE = Size(48, 48)


class _Split(NamedTuple):
    searched: list[Item]
    held_out: list[Item]


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassImages:
    """Cues are found on the first two sets, and tested on the last two."""

    searched: list[Sample]
    searched_others: list[Sample]
    held_out: list[Sample]
    hosts: list[Sample]
    test_names: frozenset[str]
    """The names of those among the class's own that the model was not trained on."""
    centred: bool
    """The dataset says that its objects lie in the middle."""
    magnification: tuple[float, float]
    """How the class's commonest size of file is scaled, down and across."""
    test_images: int
    """How many test images the class has, apart from the leaked ones."""
    leaked: int


class Selection:
    """The images of one dataset, as one classifier frames them."""

    def __init__(self, dataset: Dataset, classifier: Classifier, leaked: Collection[int] = ()) -> None:
        """The test images at the ``leaked`` positions count as training images."""
        self.dataset = dataset
        self.classifier = classifier
        self.most = max(6, _VALUES_A_SET // classifier.preprocessor.values_per_image)
        """The most images in any one set, unless the hosts would then be too few to show anything."""
        self.unseen = {position: item for position, item in enumerate(dataset.test) if position not in leaked}
        self.leaked = _by_class(dataset.test[position] for position in sorted(leaked))
        self._test_names = {item.name for item in self.unseen.values()}
        self._test_images = Counter(item.label for item in self.unseen.values())
        self._splits = self._split_classes()
        needed = rates.hosts_needed(rates.alpha_of_one_test(max(1, len(self._splits))))
        self._hosts = min(_HOSTS, max(self.most, needed))
        self._shared_sample = lru_cache(2 * min(self.most, _HOSTS + _SEARCHED))(self._sample)

    @property
    def classes(self) -> list[str]:
        """The classes that have test images."""
        return list(self._splits)

    def images(self, name: str) -> ClassImages:
        split = self._splits[name]
        others = [other for label, other in self._splits.items() if label != name]
        return ClassImages(
            searched=list(each(self._sample, split.searched)),
            searched_others=self._in_turn([other.searched for other in others], min(_SEARCHED, self.most)),
            held_out=list(each(self._sample, split.held_out[: self.most])),
            hosts=self._in_turn([other.held_out for other in others], self._hosts),
            test_names=frozenset(item.name for item in (*split.searched, *split.held_out)) & self._test_names,
            centred=self.dataset.source.chips,
            magnification=self._magnification(split.searched),
            test_images=self._test_images[name],
            leaked=len(self.leaked[name]),
        )

    def searched_test_images(self, name: str) -> list[Item]:
        """Return those that a cue of that class may have been cut from."""
        return [item for item in self._splits[name].searched if item.name in self._test_names]

    def _magnification(self, items: Sequence[Item]) -> tuple[float, float]:
        facts = [self.dataset.facts[item.name] for item in items]
        [(size, _)] = Counter(Size(image.height, image.width) for image in facts).most_common(1)
        return self.classifier.preprocessor.framing.magnification(size)

    def _sample(self, item: Item) -> Sample:
        return self.dataset.sample(item, self.classifier.preprocessor.framing, self.classifier.classes)

    def _split_classes(self) -> dict[str, _Split]:
        """Training images only ever fill up the set that is searched."""
        training = _by_class(self.dataset.train)
        unseen = _by_class(self.unseen.values())
        splits = {}
        for label in _by_class(self.dataset.test):
            items = unseen[label]
            training[label] += self.leaked[label]
            wanted = MAPPED if len(training[label]) >= _SEARCHED - MAPPED else _SEARCHED
            taken = min(wanted, (len(items) + 1) // 2)
            splits[label] = _Split(
                searched=[*items[:taken], *training[label]][: min(_SEARCHED, self.most)],
                held_out=items[taken:][:_HELD_OUT],
            )
        return splits

    def _in_turn(self, groups: Sequence[Sequence[Item]], count: int) -> list[Sample]:
        """Take an image of each class in turn. They are mostly the same for every class, so they are read once."""
        return list(each(self._shared_sample, in_turn(groups[:count])[:count]))

    def doubtful_first(self, predicted: Sequence[int], key: str, watch: Watch) -> list[str]:
        """Order the classes: first those whose images share pixels, then those that draw in or lose the most images.

        ``predicted`` is the model's class for each test image, and ``key`` names the model and the images.
        """
        if len(self._splits) <= _FEW_CLASSES:
            return self.classes
        mistakes: Counter[str] = Counter()
        for item, label in zip(self.dataset.test, predicted, strict=False):
            if label >= 0 and self.classifier.classes[label] != item.label:
                mistakes.update((item.label, self.classifier.classes[label]))
        sharing = self._share_pixels(key, watch)
        return sorted(self._splits, key=lambda label: (not sharing[label], -mistakes[label]))

    def _share_pixels(self, key: str, watch: Watch) -> dict[str, bool]:
        """The answers are kept in the cache folder, or a budget could be spent on them alone, again and again."""
        file = config.cache_folder() / "audits" / f"{key}.json"
        sharing: dict[str, bool] = {}
        with suppress(OSError, ValueError):
            sharing = json.loads(file.read_text())
        try:
            for label in self._splits.keys() - sharing.keys():
                watch()
                sharing[label] = self._shares_pixels(self._splits[label].searched[:_GLANCE_IMAGES])
        finally:
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(sharing))
        return sharing

    def _shares_pixels(self, items: Sequence[Item]) -> bool:
        if len(items) < _GLANCE_IMAGES // 2:
            return False
        preprocessor = self.classifier.preprocessor
        framed = each(lambda item: preprocessor.without_gaps(preprocessor.frame(item.load())), items)
        small = np.stack([pixels.resize(image, _GLANCE_SIZE) for image in framed])
        steady, _ = mark_search.steady_pixels(small / (small.std() or 1), len(small) // 2)
        return bool(steady.any(axis=2).mean() > 0.005)


def _by_class(items: Iterable[Item]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.label].append(item)
    return groups
