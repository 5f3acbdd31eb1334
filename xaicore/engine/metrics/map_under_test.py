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
    """An H×W map, with the model that it explains and the means to run its method again."""

    output: TargetOutput
    map: np.ndarray
    key: str | int
    """The metric's random draws are keyed by this. It is the same for every method and seed."""
    region: np.ndarray | None
    """The H×W bool region of interest, for localisation."""
    with_noise: Callable[[ForwardCache, int], np.ndarray]
    """It returns the method's map of another input, made with the random draws of the given repeat."""
    with_random_weights: Callable[[], list[np.ndarray]]
    """It returns the method's map at each depth of randomisation, made with the same random draws as ``map``."""

    @cached_property
    def is_flat(self) -> bool:
        return ordering.is_flat(self.map)

    @cached_property
    def order(self) -> Shared:
        """Each pixel's rank. Ties are shuffled once for all metrics, so that their masks coincide."""
        return Shared(ordering.places(self.map, generator(self.key, "order")))

    def probability(self, copies: Masks) -> np.ndarray:
        """Return the class's probability for each masked copy."""
        return softmax(self.output.logits(copies), axis=1)[:, self.output.column]
