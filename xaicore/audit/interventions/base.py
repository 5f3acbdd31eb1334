"""What every cue can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from xaicore.audit.pictures import Picture
from xaicore.audit.second_opinion import Describer


@dataclass(frozen=True, eq=False, kw_only=True)
class Intervention(ABC):
    """A cue: something that the images of a class have in common, which can be put on others and taken off them.

    Its fields are numbers, text and arrays, so that a results file can hold it.
    """

    kind: ClassVar[str]
    is_in_every_image: ClassVar[bool] = False
    """It is a part that every image has, and that holds the cue only in those of its class."""

    @property
    def id(self) -> str:
        """What tells it from the class's other cues. It is the same in every audit that finds it."""
        return self.kind

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name in plain words, which is only a label."""

    @abstractmethod
    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        """Return for each image the H×W×1 or H×W×C mask of the cue, or None if the image does not carry it."""

    @abstractmethod
    def add(self, host: Picture, turn: int) -> np.ndarray:
        """Return the host's pixels with the cue. ``turn`` chooses among the forms that the cue takes."""

    @abstractmethod
    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        """Return an image without the cue that ``detect`` found, in each way that there is. The best way is last."""

    @abstractmethod
    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        """Give each control's version of the hosts. A control changes an image as ``add`` does, but without the cue."""
