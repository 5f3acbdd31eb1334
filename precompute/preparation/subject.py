"""What every stage works on: one model on one dataset."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from xaicore import catalog
from xaicore.composites.pool import Donors
from xaicore.config import Study
from xaicore.data.dataset import Dataset
from xaicore.data.sample import Sample
from xaicore.data.source import Item
from xaicore.identity.seeds import generator
from xaicore.models import trained_on
from xaicore.models.model import Model
from xaicore.records import Classifier
from xaicore.records.repairs import Used

_SPARED_A_CLASS = 200
_BASELINES = 32
_BASELINE_VALUES = 16 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    request: Study
    recipe: dict[str, Any]
    """The dataset and the model as a study file names them."""
    dataset: Dataset
    classifier: Classifier
    model: Model
    at_usual_size: bool
    """The size is that of the preset or of the model itself, so the study's name need not state it."""

    @cached_property
    def used_by_repair(self) -> Used:
        return trained_on.used_for(self.model)

    def sample(self, position: int) -> Sample:
        """Return the held-out image at that position in the test order."""
        item = self.dataset.test[position]
        return self.dataset.sample(item, self.model.preprocessor.framing, self.classifier.classes)

    def names(self, positions: Iterable[int]) -> list[str]:
        return [self.dataset.test[position].name for position in positions]

    def positions_of(self, label: str) -> list[int]:
        """Return the positions of a class's held-out images."""
        return [position for position, item in enumerate(self.dataset.test) if item.label == label]

    def hosts(self, count: int) -> list[int]:
        """Return the positions of the first images that the two tests may use."""
        taken = {item.name for item in self._unscored}
        free = (position for position, item in enumerate(self.dataset.test) if item.name not in taken)
        return list(islice(free, count))

    def donors(self) -> Donors:
        """Return the images that pieces are cut from."""
        labels = {name: label for label, name in enumerate(self.classifier.classes)}
        found = defaultdict(list)
        for item in self._unscored:
            found[labels[item.label]].append(partial(self._framed, item))
        return dict(found)

    def baselines(self, methods: Iterable[str]) -> list[np.ndarray]:
        """Return a fixed draw of unscored images, if one of those methods takes any."""
        return self._baselines if any(catalog.method(name).takes_baselines for name in methods) else []

    @cached_property
    def _baselines(self) -> list[np.ndarray]:
        count = max(2, min(_BASELINES, _BASELINE_VALUES // self.model.preprocessor.values_per_image))
        drawn = generator("baselines").permutation(len(self._unscored))[:count]
        return [self._framed(self._unscored[index]) for index in drawn]

    @cached_property
    def _unscored(self) -> list[Item]:
        """The training images and, for a class that has none, the last third of its test images."""
        has_training_images = {item.label for item in self.dataset.train}
        others: dict[str, list[Item]] = defaultdict(list)
        for item in self.dataset.test:
            if item.label not in has_training_images:
                others[item.label].append(item)
        unscored = list(self.dataset.train)
        for items in others.values():
            spared = min(_SPARED_A_CLASS, (len(items) + 1) // 3)
            unscored += items[len(items) - spared :]
        return unscored

    def _framed(self, item: Item) -> np.ndarray:
        return self.model.preprocessor.frame(item.load())
