"""Cues that are properties of the whole image. Each is a measure, and an edit that moves the measure."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np
from scipy import optimize

from xaicore.audit.interventions.base import Intervention
from xaicore.audit.pictures import Picture, Searched
from xaicore.audit.second_opinion import Describer
from xaicore.audit.separation import best_split

_LEAST_SEPARATION = 0.35
"""Youden's J: the share of the class beyond the best threshold, less that share of the other classes."""
_STRENGTH_TOLERANCE = 0.01
"""A share of the range of strengths."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Property(Intervention):
    words: ClassVar[tuple[str, str]]
    """What the class's images are if they measure lower than the others, and if they measure higher."""
    strengths: ClassVar[tuple[float, float]]
    """The range of the edit. At 0 it changes nothing, and the measure rises with it."""
    depends_on_content: ClassVar[bool] = False
    """The same treatment measures less in some scenes than in others, so the class's stronger half is matched."""

    is_sensor_data: bool
    """Sensor values are not clipped to lie between black and white."""
    is_higher: bool = True
    threshold: float = 0.0
    own_values: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """The measures of the class's images that carry the cue."""
    other_values: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @abstractmethod
    def measure(self, image: np.ndarray) -> float: ...

    @abstractmethod
    def edit(self, image: np.ndarray, strength: float, turn: int) -> np.ndarray: ...

    @classmethod
    def applies(cls, searched: Searched) -> bool:
        return True

    @classmethod
    def shaped(cls, searched: Searched) -> Self:
        """Return the property with whatever its measure and its edit take from the images."""
        return cls(is_sensor_data=searched.is_sensor_data)

    def signs(self, searched: Searched) -> tuple[int, ...]:
        """Return 1 if a class that measures higher is sought, and −1 if one that measures lower is."""
        return 1, -1

    @classmethod
    def find(cls, searched: Searched) -> Self | None:
        """Return the cue, if the measure separates the class from the rest."""
        shaped = cls.shaped(searched)
        own = np.array([shaped.measure(picture.pixels) for picture in searched.own])
        others = np.array([shaped.measure(picture.pixels) for picture in searched.others])
        splits = {sign: best_split(sign * own, sign * others) for sign in shaped.signs(searched)}
        sign = max(splits, key=lambda each: splits[each].separation)
        separation, threshold = splits[sign]
        if separation < _LEAST_SEPARATION:
            return None
        carriers = own[sign * own > threshold]
        if cls.depends_on_content:
            carriers = carriers[sign * carriers >= np.median(sign * carriers)]
        return replace(shaped, is_higher=sign > 0, threshold=sign * threshold, own_values=carriers, other_values=others)

    @property
    def name(self) -> str:
        return f"{self.comparative} than the other classes"

    @property
    def comparative(self) -> str:
        return self.words[self.is_higher]

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        whole = np.ones((*pictures[0].pixels.shape[:2], 1), bool) if pictures else None
        return [whole if self.is_in(picture.pixels) else None for picture in pictures]

    def is_in(self, image: np.ndarray) -> bool:
        return (self.measure(image) > self.threshold) == self.is_higher

    def add(self, host: Picture, turn: int) -> np.ndarray:
        value = self.own_values[turn % len(self.own_values)]
        has_more_already = (self.measure(host.pixels) > value) == self.is_higher
        return host.pixels if has_more_already else self.matched(host.pixels, value, turn)

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        return [self.removed(picture)]

    def removed(self, picture: Picture) -> np.ndarray:
        return self.matched(picture.pixels, float(np.median(self.other_values)), turn=0)

    def renewed(self, picture: Picture, turn: int) -> np.ndarray:
        """Return the control for ``removed``: the same edit, matched to another image of the class."""
        return self.matched(picture.pixels, self.own_values[turn % len(self.own_values)], turn)

    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        values = self.other_values
        yield (self.matched(host.pixels, values[turn % len(values)], turn) for turn, host in enumerate(hosts))

    def matched(self, image: np.ndarray, value: float, turn: int) -> np.ndarray:
        """Edit an image until it measures that value, or as nearly as the edit can."""

        @cache
        def edited(strength: float) -> np.ndarray:
            if strength == 0:
                return image
            changed = self.edit(image, strength, turn).astype(np.float32, copy=False)
            return changed if self.is_sensor_data else np.rint(255 * changed.clip(0, 1)) / 255  # as a file holds it

        @cache
        def excess(strength: float) -> float:
            return self.measure(edited(strength)) - value

        weakest, strongest = self.strengths
        end = strongest if excess(0.0) < 0 else weakest
        if excess(0.0) == 0:
            return image
        if excess(0.0) * excess(end) > 0:
            return edited(end)
        return edited(optimize.brentq(excess, 0.0, end, xtol=_STRENGTH_TOLERANCE * (strongest - weakest)))
