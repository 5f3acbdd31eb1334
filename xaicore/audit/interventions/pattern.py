"""A faint pattern that lies over every image in the same way, as a sensor or a watermark leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.base import Intervention
from xaicore.audit.pictures import Picture, Searched, blurred, side_of, widened
from xaicore.audit.second_opinion import Describer

_LEAST_LIKENESS = 0.5
"""The cosine between what two halves of the class's images show."""


def _fine_detail(pictures: Sequence[Picture]) -> np.ndarray:
    mean = np.mean([picture.pixels for picture in pictures], axis=0)
    return mean - blurred(mean, side_of(mean) / 32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pattern(Intervention):
    kind = "pattern"

    values: np.ndarray
    """H×W×C: what it adds to each pixel."""
    threshold: float
    """An image carries it if its product with ``values`` is above this."""

    @classmethod
    def find(cls, searched: Searched, taken: np.ndarray) -> Self | None:
        """Look in the class's mean image, away from the marks that have ``taken`` some of it."""
        if len(searched.own) < 4:
            return None
        free = ~widened(taken, side_of(taken) // 12)
        usual = _fine_detail(searched.others)
        first, second = (_fine_detail(searched.own[start::2]) * free for start in (0, 1))
        values = (first + second) / 2
        lengths = np.linalg.norm(first) * np.linalg.norm(second)
        repeats = np.vdot(first, second) > _LEAST_LIKENESS * lengths
        is_in_others = np.vdot(usual, values) > _LEAST_LIKENESS * np.vdot(values, values)
        if not repeats or is_in_others:
            return None
        own = np.median([np.vdot(picture.pixels, values) for picture in searched.own])
        others = np.median([np.vdot(picture.pixels, values) for picture in searched.others])
        return cls(values=values, threshold=float(own + others) / 2)

    @property
    def name(self) -> str:
        return "faint pattern all over"

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        whole = np.ones((*self.values.shape[:2], 1), bool)
        return [whole if np.vdot(picture.pixels, self.values) > self.threshold else None for picture in pictures]

    def add(self, host: Picture, turn: int) -> np.ndarray:
        return host.pixels + self.values

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        return [picture.pixels - self.values]

    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        """Add as much fine detail of another host."""

        def with_detail_of(host: Picture, other: Picture) -> np.ndarray:
            detail = _fine_detail([other])
            return host.pixels + detail * min(1, self.values.std() / (detail.std() or 1))

        yield (with_detail_of(host, hosts[turn - 1]) for turn, host in enumerate(hosts))
