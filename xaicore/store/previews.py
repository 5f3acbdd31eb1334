"""Pixels for images that a results file only names, from a known dataset on this machine."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from xaicore import catalog
from xaicore.data import locate
from xaicore.data.sample import Sample
from xaicore.data.source import Item
from xaicore.records import Classifier


@lru_cache(maxsize=8)
def _items(dataset: str, folder: object) -> dict[str, Item]:
    """List a dataset by image name. ``folder`` is only part of the cache's key, since the data folder can change."""
    return {item.name: item for item in locate.list_source(dataset).items}


def available(dataset: str) -> bool:
    return dataset in catalog.DATASETS and locate.is_present(dataset)


def attach(classifier: Classifier, samples: Sequence[Sample]) -> list[Sample]:
    """Fill in the pixels of samples that have none, where this machine has the dataset.

    A name from the file is only ever looked up in the dataset's own listing, and never opened as a path.
    """
    if all(sample.pixels is not None for sample in samples) or not available(classifier.dataset):
        return list(samples)
    items = _items(classifier.dataset, locate.folder_of(classifier.dataset))

    def filled(sample: Sample) -> Sample:
        if sample.pixels is not None or sample.name not in items:
            return sample
        framed = classifier.preprocessor.frame(items[sample.name].load())
        if framed.shape[2] != classifier.preprocessor.framing.bands:
            return sample
        return replace(sample, pixels=framed)

    return [filled(sample) for sample in samples]
