"""One image, and all that has been worked out from it. Nothing is done twice, whichever seed, method or metric asks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from xaicore.engine import batcher, jobs
from xaicore.engine.layers import SpatialLayer
from xaicore.engine.masks import WHOLE, Fill, Masks, plain
from xaicore.engine.network import Network
from xaicore.engine.target import Target
from xaicore.progress import Watch, unwatched

T = TypeVar("T")
Answer = tuple[np.ndarray, float]
"""heads×classes logits, and the seconds that they first took. Each method that uses them is charged that."""

_MOST_BYTES = 64 << 20
_BYTES_OF_AN_ENTRY = 400
"""What Python needs for one remembered answer, beside its logits and its key."""


class ForwardCache:
    def __init__(self, x: Tensor, watch: Watch = unwatched, fill: Fill = None) -> None:
        self.x = x
        """The normalised C×H×W image, on the device."""
        self.watch = watch
        self._fill = fill
        """What stands in for hidden pixels, where a request names nothing else."""
        self._answers: dict[Network, dict[Hashable, Answer]] = {}
        self._bytes = 0
        self._made: dict[tuple, Any] = {}

    @cached_property
    def array(self) -> np.ndarray:
        return self.x.cpu().numpy()

    def logits(self, network: Network, masks: Masks) -> list[tuple[Hashable, Answer]]:
        """Return the answer for each masked copy, with the key that it is remembered by."""
        if self._bytes > _MOST_BYTES:
            self._answers = {}
            self._bytes = 0
        if masks.fill is None and self._fill is not None:
            masks = replace(masks, fill=self._fill)
        keys = masks.keys()
        known = self._answers.setdefault(network, {})
        wanted = {key: row for row, key in enumerate(keys) if key not in known}
        if wanted:
            known |= jobs.ask(batcher.Masked(network=network, x=self.x, watch=self.watch, masks=masks, wanted=wanted))
            self._bytes += len(wanted) * (known[keys[0]][0].nbytes + masks.rows[0].nbytes + _BYTES_OF_AN_ENTRY)
        return [(key, known[key]) for key in keys]

    def whole(self, network: Network) -> np.ndarray:
        """Return the heads×classes logits of the untouched image."""
        ((_, (logits, _)),) = self.logits(network, plain(True))
        return logits

    def at_layer(self, network: Network, layer: SpatialLayer, head: int, target: Target | None) -> batcher.Slope:
        """Return a layer's activations, and the target's gradients there.

        Without a target they are those of the predicted class, and the same pass answers for the whole image.
        """
        question = batcher.Gradient(
            network=network,
            x=self.x[None],
            watch=self.watch,
            head=head,
            target=target,
            image=self,
            layer=layer.name,
            batch_axis=layer.batch_axis,
        )
        slope = self.once(("layer", network, layer, head, target), lambda: jobs.ask(question))
        if target is None:
            logits = slope.logits[0].cpu().numpy()
            self._answers.setdefault(network, {})[WHOLE] = logits, 0.0
            predicted = Target(int(logits[head].argmax()))
            self.once(("layer", network, layer, head, predicted), lambda: slope)
        return slope

    def once(self, key: tuple, work: Callable[[], T]) -> T:
        """Return what ``work`` gives, which must not be None. Whoever asks meanwhile waits for it."""
        if key not in self._made:
            self._made[key] = None
            try:
                self._made[key] = jobs.attempt(work)
            finally:
                if self._made[key] is None:  # it was stopped
                    del self._made[key]
        elif self._made[key] is None:
            jobs.wait_until(lambda: self._made[key] is not None)
        return jobs.value(self._made[key])

    def forget_networks(self, networks: Sequence[Network]) -> None:
        for network in networks:
            self._answers.pop(network, None)
            self.forget("layer", network)

    def forget(self, *start: Hashable) -> None:
        """Drop what was made under the keys that start so."""
        self._made = {key: made for key, made in self._made.items() if key[: len(start)] != start}
