"""What the explorer asks of a model. Hidden superpixels are black, as in LIMEVis."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import softmax

from xaicore.data import regions
from xaicore.data.sample import Sample
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.masks import Segments, Shared
from xaicore.engine.methods import lime
from xaicore.engine.target import Target
from xaicore.engine.target_output import TargetOutput
from xaicore.explorer import SAMPLES
from xaicore.identity.seeds import seed_for
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched
from xaicore.records import LimeRun

_CULPRIT_CALLS = 600
_BEAM_WIDTH = 2
_MOST_HIDDEN = 0.5
"""Blacking nearly all of an image out gives some class, and explains nothing."""


class SuperpixelMasker:
    """One image whose superpixels can be switched off."""

    def __init__(self, model: Model, framed: np.ndarray, segments: np.ndarray, watch: Watch = unwatched) -> None:
        black = np.broadcast_to(np.array(model.preprocessor.display.low, np.float32), framed.shape)
        self._black = Shared(model.preprocessor.normalise(black))
        self._output = TargetOutput(ForwardCache(model.input(framed), watch), model.first_network(), Target(0))
        self._segments = Shared(segments)
        self._areas = np.bincount(segments.ravel()) / segments.size

    def sample(self, samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return LIME's rows, which say which superpixels stay, and the class probabilities for each."""
        *_, (rows, logits) = lime.sample(self._output, self._segments, samples, seed, self._black)
        return rows, softmax(logits, axis=1)

    def without(self, sets: Sequence[Collection[int]]) -> np.ndarray:
        """Return the class probabilities with each of those sets of superpixels hidden."""
        everything = np.arange(len(self._areas))
        stays = np.array([~np.isin(everything, list(hidden)) for hidden in sets])
        return softmax(self._output.logits(Segments(stays, self._segments, self._black)), axis=1)

    def culprit(self, label: int) -> frozenset[int] | None:
        """Find a small set whose removal makes ``label`` the answer, by a beam search. Return None if none is found."""
        beam: list[frozenset[int]] = [frozenset()]
        if self._margins(beam, label)[0] > 0:
            return beam[0]
        while self._output.calls < _CULPRIT_CALLS:
            grown = (hidden | {more} for hidden in beam for more in range(len(self._areas)) if more not in hidden)
            sets = [hidden for hidden in dict.fromkeys(grown) if self._areas[list(hidden)].sum() <= _MOST_HIDDEN]
            if not sets:
                return None
            margins = self._margins(sets, label)
            beam = [sets[index] for index in np.argsort(-margins, kind="stable")[:_BEAM_WIDTH]]
            if margins.max() > 0:
                return self._pruned(beam[0], label)
        return None

    def _margins(self, sets: Sequence[frozenset[int]], label: int) -> np.ndarray:
        """Return the class's lead over the best other class, in log-probability, with each set hidden."""
        logs = np.log(self.without(sets) + 1e-300)
        return logs[:, label] - np.delete(logs, label, axis=1).max(axis=1)

    def _pruned(self, hidden: frozenset[int], label: int) -> frozenset[int]:
        for segment in sorted(hidden):
            if self._margins([hidden - {segment}], label)[0] > 0:
                hidden -= {segment}
        return hidden


def run_lime(model: Model, sample: Sample, segmenter: str, watch: Watch = unwatched) -> LimeRun:
    """Fit the engine's LIME to the probabilities of the true class and of the predicted one."""
    assert sample.pixels is not None
    segments = regions.superpixels(model.preprocessor.normalise(sample.pixels), segmenter)
    masker = SuperpixelMasker(model, sample.pixels, segments, watch)
    rows, probabilities = masker.sample(SAMPLES, seed_for(sample.key, "explorer"))
    whole = probabilities[0]
    fits = {label: lime.fit(rows, probabilities[:, label]) for label in {sample.label, int(whole.argmax())}}
    return LimeRun(image=sample.name, segments=segments, probabilities=whole, fits=fits)
