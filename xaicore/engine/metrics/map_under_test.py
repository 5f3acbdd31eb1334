"""What a metric is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from xaicore.engine import ordering
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.masks import Masks, Shared
from xaicore.engine.target_output import TargetOutput
from xaicore.identity.seeds import generator


@dataclass(frozen=True, eq=False)
class MapUnderTest:
    output: TargetOutput
    map: np.ndarray
    key: str | int
    """Keys the metric's draws. It is the same for every method and seed."""
    region: np.ndarray | None
    with_noise: Callable[[ForwardCache, int], np.ndarray]
    """The method's map of another input, with the draws of that repeat."""
    with_random_weights: Callable[[], list[np.ndarray]]
    """The method's map at each depth of randomisation, with the same draws."""

    @cached_property
    def is_flat(self) -> bool:
        return ordering.is_flat(self.map)

    @cached_property
    def order(self) -> Shared:
        """Each pixel's place, with one shuffle of ties for all metrics, so that their masks coincide."""
        return Shared(ordering.places(self.map, generator(self.key, "order")))

    def probability(self, copies: Masks) -> np.ndarray:
        """The class's probability on each."""
        return softmax(self.output.logits(copies), axis=1)[:, self.output.column]
