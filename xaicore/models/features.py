"""A model's outputs for many images. They wait in the cache folder, so that an interrupted run goes on."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaicore.config import cache_folder
from xaicore.data import pixels
from xaicore.data.source import Item
from xaicore.data.survey import each
from xaicore.errors import UserError, some
from xaicore.identity.seeds import generator
from xaicore.models.model import Model
from xaicore.progress import Progress, Say
from xaicore.records import Classifier
from xaicore.sizes import size_of

_CHUNK_IMAGES = 64
_CHUNK_VALUES = 16 << 20
_SMALLEST_VIEW = 0.8
"""The least share of each side that an augmented view keeps."""


def _augmented(framed: np.ndarray, rng: np.random.Generator, flips: bool) -> np.ndarray:
    size = size_of(framed)
    kept = size.scaled(rng.uniform(_SMALLEST_VIEW, 1))
    top = rng.integers(0, size.height - kept.height + 1)
    left = rng.integers(0, size.width - kept.width + 1)
    view = pixels.resize(framed[top : top + kept.height, left : left + kept.width], size)
    return np.flip(view, tuple(axis for axis in (0, 1) if flips and rng.random() < 0.5))


@dataclass
class Features:
    """``model`` has no trained head, so it gives a backbone's features, or the logits of the user's own model."""

    model: Model
    classifier: Classifier
    progress: Progress
    say: Say
    _can_keep: bool = True

    @property
    def _folder(self) -> Path:
        return cache_folder() / "features" / self.classifier.id

    @property
    def were_begun(self) -> bool:
        """Whether an earlier run has left some."""
        return self._folder.exists()

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def of(self, items: Sequence[Item], part: str, view: int = 0) -> np.ndarray:
        """Return N×F, with NaN where the model fails. ``part`` names the split, and views from 1 are augmented."""
        classifier = self.classifier
        step = max(2, min(_CHUNK_IMAGES, _CHUNK_VALUES // classifier.preprocessor.values_per_image))
        failed: dict[str, list[str]] = defaultdict(list)
        chunks = []
        for start in range(0, len(items), step):
            self.progress(f"Reading {classifier.dataset} ({part}) with {classifier.model}", start, len(items))
            file = self._folder / f"{part}-{view}-{start}-{step}.npy"
            chunks.append(self._chunk(items[start : start + step], view, file, failed))
        for reason, names in failed.items():
            self.say(f"{classifier.model} fails on {some(names)} ({reason}). Its training and accuracy leave them out.")
        if sum(map(len, failed.values())) == len(items):
            raise UserError(f"{classifier.model} fails on every image of {classifier.dataset}.")
        return np.concatenate(chunks)

    def _chunk(self, items: Sequence[Item], view: int, file: Path, failed: dict[str, list[str]]) -> np.ndarray:
        with suppress(OSError, ValueError, EOFError):
            return np.load(file)
        images = list(each(lambda item: self._framed(item, view), items))
        rows = self.model.predict(images, on_failure=lambda index, reason: failed[reason].append(items[index].name))
        rows = rows.astype(np.float32)
        if self._can_keep and np.isfinite(rows).all():
            self._keep(rows, file)
        return rows

    def _framed(self, item: Item, view: int) -> np.ndarray:
        preprocessor = self.model.preprocessor
        framed = preprocessor.frame(item.load())
        if view == 0:
            return framed
        # A mirrored radar shadow would fall toward the radar.
        return _augmented(framed, generator("view", item.name, view), flips=not preprocessor.display.radar)

    def _keep(self, rows: np.ndarray, file: Path) -> None:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            np.save(file, rows)
        except OSError as error:
            self._can_keep = False
            self.say(
                f"Cannot write to the cache folder {cache_folder()} ({error.strerror or 'it is full'}). The run goes "
                "on, but would read these images again if it were stopped. XAIBENCH_CACHE names another folder."
            )
