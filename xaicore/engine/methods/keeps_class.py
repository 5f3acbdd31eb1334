"""The test of whether a masked copy of the image keeps the class, and the choice of a fill for its hidden pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from xaicore.engine.masks import Masks, Shared, plain
from xaicore.engine.target_output import TargetOutput

_ROUNDING = 1e-12
"""A log probability that misses its threshold by no more than this still passes."""
_STRONG = 2
"""The size of the strong fills. The image is normalised, so this is in standard deviations."""


class Outcomes(NamedTuple):
    """The result of the test, with one entry for each masked copy."""

    passes: np.ndarray
    margins: np.ndarray
    """How far the copy is above what it needs to pass. It is negative for a copy that falls short."""


class _Hidden(NamedTuple):
    """The model's answer when one fill replaces the whole image."""

    fill: Shared | None
    fill_name: str
    logit: float
    keeps_class: bool


@dataclass(frozen=True, eq=False)
class KeepsClass:
    """A test of masked copies. A copy passes if the model predicts the class for it, or if it reaches ``halfway``."""

    output: TargetOutput
    fill: Shared | None = None
    confidence: float = 0.0
    """The share of the whole image's probability that a copy must keep as well."""
    halfway: float | None = None
    """The logit that a copy must reach instead, where the class cannot be lost or is not the predicted one."""

    def __call__(self, copies: Masks, exact: bool = False) -> Outcomes:
        filled = replace(copies, fill=self.fill)
        if self.halfway is not None:
            values = self.output.values(filled, exact)
            return Outcomes(passes=values >= self.halfway, margins=values - self.halfway)
        column = self.output.column
        logits = self.output.logits(filled, exact)
        best_rival = np.delete(logits, column, axis=1).max(axis=1)
        passes = logits.argmax(axis=1) == column
        margins = logits[:, column] - best_rival
        if self.confidence:
            confidence_margins = self._confidence_margins(logits)
            passes = passes & (confidence_margins >= -_ROUNDING)
            margins = np.minimum(margins, confidence_margins)
        return Outcomes(passes, margins)

    def _confidence_margins(self, logits: np.ndarray) -> np.ndarray:
        """Return how far each copy's log probability is above the least that ``confidence`` allows."""
        column = self.output.column
        whole_logits = self.output.logits(plain(True), exact=True)[0]
        log_share_kept = log_softmax(logits, axis=1)[:, column] - log_softmax(whole_logits)[column]
        return log_share_kept - np.log(self.confidence)

    @classmethod
    def choose(
        cls, output: TargetOutput, confidence: float, rng: np.random.Generator
    ) -> tuple["KeepsClass", str | None]:
        """Return a test that the wholly hidden image fails, if there is one, and a note if it is not the usual test."""
        whole_logits = output.logits(plain(True), exact=True)[0]
        whole = whole_logits[output.column]
        is_predicted = whole_logits.argmax() == output.column

        def by_logit(hidden: _Hidden) -> KeepsClass:
            return cls(output, fill=hidden.fill, halfway=(hidden.logit + whole) / 2)

        blank = _hide_everything(output, None, "")
        others = (_hide_everything(output, Shared(fill), name) for name, fill in _fills(output.image.array, rng))
        lowest = blank  # only this one is kept, since each fill is a whole image
        for hidden in chain([blank], others):
            if is_predicted and not hidden.keeps_class:
                return cls(output, fill=hidden.fill, confidence=confidence), _note_on_fill(hidden)
            if not is_predicted and hidden.logit != whole:
                return by_logit(hidden), _note_on_evidence(hidden, whole)
            if hidden.logit < lowest.logit:
                lowest = hidden
        fallback = blank if blank.logit < whole else lowest
        return by_logit(fallback), _note_on_logit(fallback)


def _hide_everything(output: TargetOutput, fill: Shared | None, fill_name: str) -> _Hidden:
    logits = output.logits(plain(False, fill), exact=True)[0]
    keeps_class = bool(logits.argmax() == output.column)
    return _Hidden(fill=fill, fill_name=fill_name, logit=logits[output.column], keeps_class=keeps_class)


def _fills(x: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the C×H×W values of each fill to try after blank."""
    darkest = x.min(axis=(1, 2), keepdims=True)
    brightest = x.max(axis=(1, 2), keepdims=True)
    yield "the image's darkest value", np.broadcast_to(darkest, x.shape).copy()
    yield "the image's brightest value", np.broadcast_to(brightest, x.shape).copy()
    yield "random noise", rng.uniform(darkest, brightest, x.shape).astype(x.dtype)
    yield "a very dark tone", np.full_like(x, -_STRONG)
    yield "a very bright tone", np.full_like(x, _STRONG)
    # On a uniform image, noise within its own range is as plain as the fills above.
    yield "strong random noise", rng.normal(0, _STRONG, x.shape).astype(x.dtype)


def _note_on_fill(hidden: _Hidden) -> str | None:
    if hidden.fill is None:
        return None
    return f"A blank image already gets this class, so hidden parts were filled with {hidden.fill_name}."


def _note_on_evidence(hidden: _Hidden, whole_logit: float) -> str | None:
    if hidden.logit < whole_logit:
        return None
    return "The image holds no more evidence for this class than a blank one, so no region is enough for it."


def _note_on_logit(hidden: _Hidden) -> str:
    under_fill = "" if hidden.fill is None else f" under {hidden.fill_name}"
    return (
        "The model gives this class to a blank image and to every other fill tried, so parts are judged by how far "
        f"its logit falls{under_fill}."
    )
