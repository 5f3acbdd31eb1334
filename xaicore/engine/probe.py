"""One input and one backbone. Nothing is computed twice, whichever seed, method or metric asks."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from xaicore.engine.backbone import Backbone
from xaicore.engine.fills import Fill, hide
from xaicore.errors import NotApplicable, brief

_FEATURE_BYTES = 96 << 20
_ACTIVATION_BYTES = 512 << 20


class Answer(NamedTuple):
    value: Tensor
    seconds: float
    """What it first took. Each method that uses it is charged this, as if it had run alone."""


def digest(values: np.ndarray) -> bytes:
    return hashlib.blake2b(np.ascontiguousarray(values).data, digest_size=16).digest()


def _cache(limit: int) -> LRUCache:
    return LRUCache(limit, getsizeof=lambda answer: answer.value.nbytes + 500)


def _keep(cache: LRUCache, key: object, answer: Answer) -> None:
    with suppress(ValueError):  # larger than the whole cache
        cache[key] = answer


class Probe:
    """Answers questions about copies of ``x`` in which some pixels are hidden.

    A probe of a partly randomised backbone takes the activations before stage ``start`` from ``below``.
    ``watch`` is called before each batch, and may raise ``Stopped``.
    """

    def __init__(
        self,
        backbone: Backbone,
        x: Tensor,
        watch: Callable[[], None] = lambda: None,
        below: "Probe | None" = None,
        start: int = 0,
    ) -> None:
        self.backbone, self.x, self.watch = backbone, x, watch
        self.cuts: set[int] = set()
        """Stages whose inputs are kept in passing, because a randomised backbone will start there."""
        self._below: Probe | None = below if start else None
        self._start = start if below else 0
        self._last = len(backbone.stages)
        self._features = _cache(_FEATURE_BYTES)
        self._activations = _cache(_ACTIVATION_BYTES)

    def features(self, keep: np.ndarray, fill: Fill = None) -> list[tuple[bytes, Answer]]:
        """For N×H×W bool masks of the pixels that stay. The others become ``fill``, or blank."""
        tag = b"" if fill is None else fill.__name__.encode() if callable(fill) else digest(fill)
        keys = [digest(row) + tag for row in np.packbits(keep.reshape(len(keep), -1), axis=1)]
        return list(zip(keys, self._after(self._last, keep, keys, fill), strict=True))

    def _store(self, stop: int) -> LRUCache:
        return self._features if stop == self._last else self._activations

    def _after(self, stop: int, keep: np.ndarray, keys: list[bytes], fill: Fill) -> list[Answer]:
        found: dict[bytes, Any] = {key: self._store(stop).get((stop, key)) for key in keys}
        missing = list({key: index for index, key in enumerate(keys) if found[key] is None}.values())

        def work(part: slice) -> None:
            self.watch()
            started = time.perf_counter()
            masks, names = keep[missing[part]], [keys[index] for index in missing[part]]
            if self._below:
                inputs = _stack([a.value for a in self._below._after(self._start, masks, names, fill)])
            else:
                inputs = hide(self.x, torch.from_numpy(masks).to(self.x.device)[:, None], fill)
            outputs = self.backbone.run(inputs, self._start, {stop} | {c for c in self.cuts if c < stop})
            if stop == self._last:
                outputs[stop] = outputs[stop].cpu()
            seconds = (time.perf_counter() - started) / len(names)
            for stage, values in outputs.items():
                for key, value in zip(names, values, strict=True):
                    _keep(self._store(stage), (stage, key), Answer(value, seconds))
            found.update({key: Answer(row, seconds) for key, row in zip(names, outputs[stop], strict=True)})

        list(self.backbone.in_batches(len(missing), work))
        return [found[key] for key in keys]

    def gradients(self, inputs: Tensor, directions: Sequence[Callable[[Tensor], Tensor]]) -> Answer:
        """Gradient at N×C×H×W inputs of the first of several logits, each a function of the features.

        The others are those that other seeds will ask for next: they share the forward pass.
        """
        tag = digest(inputs.detach().cpu().numpy())
        if (known := self._activations.get((tag, directions[0]))) is not None:
            return known

        def work(part: slice) -> list[Answer]:
            self.watch()
            leaf = inputs[part].detach().clone().requires_grad_()
            with self.backbone.working(len(leaf)), torch.enable_grad():
                started = time.perf_counter()
                try:
                    features = self.backbone.module(leaf.clone())  # a model may change its input in place
                    middle = time.perf_counter()
                    slopes = [
                        torch.autograd.grad(logit(features).sum(), leaf, retain_graph=True)[0] for logit in directions
                    ]
                except RuntimeError as error:
                    if not any(words in str(error) for words in ("grad", "derivative", "in the graph")):
                        raise
                    raise NotApplicable(f"The model gives no gradients ({brief(error)}).") from error
            seconds = middle - started + (time.perf_counter() - middle) / len(directions)
            return [Answer(slope, seconds) for slope in slopes]

        parts = list(self.backbone.in_batches(len(inputs), work, "gradient_batch"))
        answers = [
            Answer(torch.cat([part.value for part in column]), sum(part.seconds for part in column))
            for column in zip(*parts, strict=True)
        ]
        for logit, answer in zip(directions, answers, strict=True):
            _keep(self._activations, (tag, logit), answer)
        return answers[0]


def _stack(rows: list[Tensor]) -> Tensor:
    """Stack in the rows' own memory order, on which the next stage's speed and rounding depend."""
    if rows[0].ndim == 3 and rows[0].stride(0) == 1:
        return torch.stack([row.permute(1, 2, 0) for row in rows]).permute(0, 3, 1, 2)
    return torch.stack(rows)
