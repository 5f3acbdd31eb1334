"""Whether a masked copy of the image keeps the class, and what stands in for its hidden pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from scipy.special import log_softmax

from xaicore.engine.masks import Masks, Shared, plain
from xaicore.engine.target_output import TargetOutput


@dataclass(frozen=True, eq=False)
class KeepsClass:
    output: TargetOutput
    fill: Shared | None = None
    confidence: float = 0.0
    """The share of the whole image's probability that a copy must keep as well."""
    halfway: float | None = None
    """Where the class cannot be lost, or is not the answer: the logit that a copy must reach in its place."""

    def __call__(self, copies: Masks, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For each, whether it passes, and by how much."""
        logits, target = self.output.logits(replace(copies, fill=self.fill), exact), self.output.column
        if self.halfway is not None:
            return logits[:, target] >= self.halfway, logits[:, target] - self.halfway
        passes = logits.argmax(axis=1) == target
        margins = logits[:, target] - np.delete(logits, target, axis=1).max(axis=1)
        if self.confidence:
            whole = log_softmax(self.output.logits(plain(True), exact=True)[0])[target]
            kept = log_softmax(logits, axis=1)[:, target] - whole - np.log(self.confidence)
            passes, margins = passes & (kept >= -1e-12), np.minimum(margins, kept)
        return passes, margins

    @classmethod
    def choose(cls, output: TargetOutput, confidence: float, rng: np.random.Generator) -> tuple[Self, str | None]:
        """One under which the wholly hidden image fails, with a note if that took another fill or another test."""
        whole, target, tried = output.logits(plain(True), exact=True)[0], output.column, []
        for name, fill in chain([("", None)], _fills(output.image.array, rng)):
            shared = None if fill is None else Shared(fill)
            tried.append((nothing := output.logits(plain(False, shared), exact=True)[0], shared, name))
            tried[1:] = sorted(tried[1:], key=lambda each: each[0][target])[:1]  # each fill is a whole image
            if whole.argmax() == target != nothing.argmax():
                note = f"A blank image already gets this class, so hidden parts were filled with {name}."
                return cls(output, shared, confidence), note if name else None
            if whole.argmax() != target and nothing[target] != whole[target]:
                note = (
                    "The image holds no more evidence for this class than a blank one, so no region is enough for it."
                )
                return cls(output, shared, halfway=(nothing[target] + whole[target]) / 2), note if nothing[
                    target
                ] > whole[target] else None
        nothing, shared, name = (
            tried[0] if tried[0][0][target] < whole[target] else min(tried, key=lambda each: each[0][target])
        )
        note = (
            "The model gives this class to a blank image and to every other fill tried, so parts are judged by how far "
            f"its logit falls{f' under {name}' * bool(name)}."
        )
        return cls(output, shared, halfway=(nothing[target] + whole[target]) / 2), note


def _fills(x: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    low, high = x.min(axis=(1, 2), keepdims=True), x.max(axis=(1, 2), keepdims=True)
    yield "the image's darkest value", np.broadcast_to(low, x.shape).copy()
    yield "the image's brightest value", np.broadcast_to(high, x.shape).copy()
    yield "random noise", rng.uniform(low, high, x.shape).astype(x.dtype)
    for value, name in ((-2, "a very dark tone"), (2, "a very bright tone")):
        yield name, np.full_like(x, value)
    # On a uniform image, noise within its own range is as plain as the fills above.
    yield "strong random noise", rng.normal(0, 2, x.shape).astype(x.dtype)
