"""The images of one class in the explorer, with their runs, their drawings and their places in 2D."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from xaicore import drawing
from xaicore.data.sample import Sample
from xaicore.explorer import IMAGES, SAMPLES, layout
from xaicore.explorer.cache import Cache
from xaicore.identity.seeds import identity
from xaicore.live import models
from xaicore.progress import Progress, Watch, unwatched
from xaicore.records import Classifier, LimeFit, LimeRun
from xaicore.store import previews
from xaicore.store.reader import Results

if TYPE_CHECKING:
    from xaicore.explorer.masker import SuperpixelMasker
    from xaicore.models.model import Model

_ANSWERS_AT_ONCE = 20
"""The page shows each group of answers as it comes."""


@dataclass(frozen=True)
class Style:
    """How a run is drawn. None of it needs the model."""

    positive_only: bool = True
    num_features: int = 5
    hide_rest: bool = True
    true_class: bool = False

    def fit(self, sample: Sample, run: LimeRun) -> LimeFit:
        return run.fits[sample.label if self.true_class else run.predicted]

    def mask(self, sample: Sample, run: LimeRun) -> np.ndarray:
        return drawing.lime_mask(run.segments, self.fit(sample, run).weights, self.positive_only, self.num_features)


class Collection:
    """Only the methods that need the model import torch."""

    def __init__(self, results: Results, classifier: Classifier, label: int, segmenter: str) -> None:
        self.results = results
        self.classifier = classifier
        self.label = label
        self.segmenter = segmenter
        self.cache = Cache(results, classifier, label, segmenter)
        names = results.image_names(classifier.id, label)[:IMAGES]
        self.samples = previews.attach(classifier, results.samples(classifier.id, names))
        self._answers = results.answers(classifier.id)

    @property
    def key(self) -> str:
        return self.cache.key

    def runs(self) -> dict[str, LimeRun]:
        """Return the finished runs, in the samples' order."""
        found = {sample.name: self.cache.run(sample) for sample in self.samples}
        return {name: run for name, run in found.items() if run}

    def missing(self) -> list[Sample]:
        """Return the images that LIME could run on, and has not."""
        runs = self.runs()
        return [sample for sample in self.samples if sample.name not in runs and sample.pixels is not None]

    def answers(self) -> dict[str, int]:
        """Return the class that the model gives each image, where that is known."""
        known = self._answers | {name: run.predicted for name, run in self.runs().items()}
        return {sample.name: known[sample.name] for sample in self.samples if sample.name in known}

    def unanswered(self) -> list[Sample]:
        """Return the images without an answer that the model could be asked about."""
        if self.why_no_model:
            return []
        known = self.answers()
        return [sample for sample in self.samples if sample.name not in known and sample.pixels is not None]

    @property
    def why_no_model(self) -> str:
        return models.why_absent(self.results, self.classifier)

    def model(self) -> "Model":
        return models.stored(self.results, self.classifier)

    def answer(self, watch: Watch) -> None:
        """Ask the model about the images that have no answer."""
        model = self.model()
        waiting = {sample.name: sample.pixels for sample in self.unanswered() if sample.pixels is not None}
        names = list(waiting)
        for start in range(0, len(names), _ANSWERS_AT_ONCE):
            batch = names[start : start + _ANSWERS_AT_ONCE]
            logits = model.predict([waiting[name] for name in batch], watch, on_failure=model.refuse)
            self._answers = self._answers | dict(zip(batch, logits.argmax(axis=1).tolist(), strict=True))

    def masker(self, sample: Sample, run: LimeRun, watch: Watch = unwatched) -> "SuperpixelMasker":
        from xaicore.explorer.masker import SuperpixelMasker

        assert sample.pixels is not None
        return SuperpixelMasker(self.model(), sample.pixels, run.segments, watch)

    def execute(self, progress: Progress) -> None:
        """Run LIME on the missing images, and keep each run as it is finished."""
        progress("Loading the model", 0, 0)
        from xaicore.explorer.masker import run_lime

        model = self.model()
        missing = self.missing()
        for done, sample in enumerate(missing):
            watch = _reporting(progress, model.backbone.batch, done, len(missing))
            self.cache.keep_run(sample, run_lime(model, sample, self.segmenter, watch))

    def picture(self, sample: Sample) -> np.ndarray:
        if sample.pixels is None:
            return drawing.plain(self.classifier.preprocessor.size)
        return drawing.picture(sample.pixels, self.classifier.preprocessor.display)

    def drawn(self, sample: Sample, run: LimeRun, style: Style) -> np.ndarray:
        return drawing.lime_image(self.picture(sample), style.mask(sample, run), style.positive_only, style.hide_rest)

    def layout_key(self, runs: Mapping[str, LimeRun], style: Style) -> str:
        return identity(self.key, astuple(style), list(runs))

    def layout(self, runs: Mapping[str, LimeRun], style: Style) -> np.ndarray | None:
        """Return a point for each run, if they have been placed."""
        return self.cache.layout(self.layout_key(runs, style))

    def place(self, runs: Mapping[str, LimeRun], style: Style, watch: Watch, device: str = "auto") -> np.ndarray:
        """Work out a point for each run, and keep them."""
        pictures = [self.drawn(sample, runs[sample.name], style) for sample in self.samples if sample.name in runs]
        points = layout.place(pictures, watch, device)
        self.cache.keep_layout(self.layout_key(runs, style), points)
        return points


def _reporting(progress: Progress, batch: int, done: int, images: int) -> Watch:
    """Return a watch that reports before each batch of one image's run."""
    asked = count(0, batch)
    return lambda: progress("Running LIME", done * SAMPLES + min(SAMPLES, next(asked)), images * SAMPLES)
