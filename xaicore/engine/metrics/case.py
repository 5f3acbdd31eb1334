"""What a metric is given."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from xaicore.draws import generator
from xaicore.engine.ordering import places
from xaicore.engine.subject import Subject
from xaicore.records import Score

Pooled = Generator[np.ndarray, None, Score]


@dataclass(frozen=True, eq=False)
class Case:
    subject: Subject
    map: np.ndarray
    key: str | int
    """Keys the metric's draws. It is the same for every method and seed."""
    region: np.ndarray | None
    with_noise: Callable[[np.ndarray, int], np.ndarray]
    """The method's map of another input, with the draws of that repeat."""
    with_random_weights: Callable[[], list[np.ndarray]]
    """The method's map at each depth of randomisation, with the same draws."""

    def places(self) -> np.ndarray:
        """The map's order, with one shuffle of ties for all metrics, so that their masks coincide."""
        return places(self.map, generator(self.key, "order"))
