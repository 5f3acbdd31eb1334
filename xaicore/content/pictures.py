"""The blocks that show pictures, and the one gate through which they reach a reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from xaicore.records import Classifier
from xaicore.store.clearance import Clearance, clearance

if TYPE_CHECKING:
    from xaicore.content.blocks import Block

Grid = Literal[
    "small", "medium", "large", "single", "row", "pairs", "fourths", "fifths", "test", "trial", "reason", "mistakes"
]
"""The size of the figures, by its name in ``style.css``."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Figure:
    pixels: np.ndarray | None
    """H×W×3 uint8, in any proportions. None leaves an empty frame."""
    file: str = ""
    """The address of a picture beside the document, which takes the place of the pixels."""
    title: str
    lines: Sequence[str] = ()
    colour: str = ""
    link: str = ""


@dataclass(frozen=True, eq=False)
class Figures:
    figures: Sequence[Figure]
    grid: Grid = "medium"


@dataclass(frozen=True, eq=False)
class Beside:
    """Sets of figures side by side, each under its name."""

    named: Sequence[tuple[str, Figures]]


@dataclass(frozen=True, eq=False)
class Strip:
    """Small crops in a row, which share one description."""

    crops: Sequence[np.ndarray]
    description: str


@dataclass(frozen=True)
class Legend:
    """The colour scale of the heatmaps."""


@dataclass(frozen=True, eq=False)
class FromImages:
    """Blocks that are drawn from a classifier's images, or that name its files.

    They are made only when a renderer shows them, so plain text reads and draws no picture. In a file without images,
    a picture is shown only if it stands inside one of these whose classifier is cleared.
    """

    classifier: Classifier | None
    """None stands for an image that the reader brought."""
    make: Callable[[], Sequence["Block"]]
    instead: Callable[[], Sequence["Block"]] = tuple
    """What takes their place where they may not leave."""

    def may_leave(self, with_images: bool) -> bool:
        if self.classifier is None:
            return with_images
        return clearance(self.classifier, with_images) == Clearance.IMAGES
