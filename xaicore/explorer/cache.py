"""The one place where the explorer's LIME runs and layouts are looked up and kept.

What a results file holds comes first. A page may not write to that file, so what it computes goes to the cache
folder, where a later ``xaibench lime`` finds it too.
"""

from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from xaicore.config import cache_folder
from xaicore.data.regions import SEGMENTERS
from xaicore.data.sample import Sample
from xaicore.errors import UserError
from xaicore.explorer import SAMPLES
from xaicore.identity.seeds import digest, identity
from xaicore.records import Classifier, LimeFit, LimeRun
from xaicore.store.reader import Results


class _Keys:
    """Names for all that a classifier's runs depend on, so that no results file can plant runs for another."""

    def __init__(self, results: Results, classifier: Classifier) -> None:
        head = results.heads(classifier.id)[0]
        probes = results.probe_logits(classifier.id)
        self._spec = classifier.stored()
        self._head = [digest(part) for part in (head.weight, head.bias) if part is not None]
        self._answers = None if probes is None else digest(probes)

    def in_file(self, label: int, segmenter: str) -> str:
        return identity(self._spec, self._head, label, segmenter, SAMPLES)

    def in_folder(self, label: int, segmenter: str) -> str:
        """Two files may give one id to models that answer differently, and they share the folder."""
        return identity(self.in_file(label, segmenter), self._answers)


def _root() -> Path:
    return cache_folder() / "lime"


def cached_classes(results: Results, classifier: Classifier) -> set[tuple[int, str]]:
    """Return each (label, segmenter) that has runs in the cache folder."""
    folders = {folder.name for folder in _root().glob("*/")}
    if not folders:
        return set()
    keys = _Keys(results, classifier)
    return {pair for pair in product(range(len(classifier.classes)), SEGMENTERS) if keys.in_folder(*pair) in folders}


class Cache:
    """The runs and layouts of one class under one classifier and segmenter."""

    def __init__(self, results: Results, classifier: Classifier, label: int, segmenter: str) -> None:
        self._results = results
        self._keys = _Keys(results, classifier)
        self._subject = (label, segmenter)
        self.stored = results.lime_runs(classifier.id, segmenter, label)
        """The runs that the results file holds, by image."""
        self._read: dict[str, LimeRun] = {}
        self._files: dict[str, Path] = {}

    @cached_property
    def key(self) -> str:
        return self._keys.in_file(*self._subject)

    @cached_property
    def _folder(self) -> Path:
        return _root() / self._keys.in_folder(*self._subject)

    def _file(self, sample: Sample) -> Path:
        assert sample.pixels is not None
        if sample.name not in self._files:
            self._files[sample.name] = self._folder / f"{identity(sample.key, digest(sample.pixels))}.npz"
        return self._files[sample.name]

    def run(self, sample: Sample) -> LimeRun | None:
        known = self.stored.get(sample.name) or self._read.get(sample.name)
        if known or sample.pixels is None:
            return known
        arrays = _load(self._file(sample))
        if not arrays:
            return None
        fits = map(LimeFit, arrays["weights"], arrays["fits"].tolist())
        self._read[sample.name] = LimeRun(
            image=sample.name,
            segments=arrays["segments"],
            probabilities=arrays["probabilities"],
            fits=dict(zip(arrays["labels"].tolist(), fits, strict=True)),
        )
        return self._read[sample.name]

    def keep_run(self, sample: Sample, run: LimeRun) -> None:
        _save(
            self._file(sample),
            segments=run.segments,
            probabilities=run.probabilities,
            labels=np.array(list(run.fits)),
            weights=np.array([fit.weights for fit in run.fits.values()]),
            fits=np.array([fit.fit for fit in run.fits.values()]),
        )

    def layout(self, key: str) -> np.ndarray | None:
        stored = self._results.layout(key)
        return _load(self._layout_file(key)).get("points") if stored is None else stored

    def keep_layout(self, key: str, points: np.ndarray) -> None:
        _save(self._layout_file(key), points=points)

    def _layout_file(self, key: str) -> Path:
        return _root() / f"{identity(self._folder.name, key)}.npz"


def _save(file: Path, **arrays: np.ndarray) -> None:
    unfinished = file.with_name(f"{uuid4()}.partial.npz")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(unfinished, allow_pickle=False, **arrays)
        unfinished.replace(file)
    except OSError as error:
        raise UserError(f"Cannot write to the cache folder ({error.strerror}). Make room, and try again.") from error


def _load(file: Path) -> dict[str, np.ndarray]:
    with suppress(OSError, ValueError, BadZipFile, EOFError), np.load(file) as arrays:
        return dict(arrays)
    return {}
