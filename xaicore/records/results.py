"""What is computed: maps, scores, and the rows that they are stored as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from xaicore.records.classifiers import Classifier


@dataclass(frozen=True, eq=False)
class Attribution:
    """What a method returns."""

    map: np.ndarray
    """H×W, signed, summed over bands."""
    bands: np.ndarray | None = None
    """Each band's share of the absolute attribution, from methods that tell bands apart."""
    mask: np.ndarray | None = None
    """H×W bool: pixels that alone keep the class."""
    necessary: np.ndarray | None = None
    """H×W bool: top-ranked pixels whose removal changes the class."""
    fill: np.ndarray | None = None
    """C×H×W: what stood in for hidden pixels, where that was not the blank image."""
    note: str | None = None
    by_logit: bool = False
    """The class cannot be lost, or is not the answer. The regions then keep, or take, half of its logit's rise."""


@dataclass(frozen=True)
class Score:
    """A value, or the reason why there is none."""

    value: float | None
    reason: str | None = None
    parts: Mapping[str, "Score"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Composite:
    """A held-out image with two pieces on it, each of which the model confirmed as the cause of its class."""

    classes: tuple[int, int]
    contrast: bool
    """There are only these two classes, so what is explained is the lead of one over the other."""
    area: float
    """The pieces' mean share of the image."""
    drops: tuple[float, float]
    """How far each class's logit falls when the host's pixels are put back under its piece."""
    pixels: np.ndarray | None
    """As a sample's. None here and in ``pieces`` if left out of the file."""
    pieces: np.ndarray | None
    """H×W: 1 in the first piece, 2 in the second, else 0."""


@dataclass(frozen=True)
class StoredStudy:
    id: str
    name: str
    classifier: Classifier
    seeds: int
    settings: dict[str, dict[str, Any]]
    recipe: dict[str, Any]
    """The study file that reproduces it."""
    provenance: list[dict[str, Any]]
    """One entry for each set-up that computed some of it."""
    revisions: dict[str, int] = field(default_factory=dict)
    """Of each method and metric when its settings were stored. One that is not named was at 1."""

    @property
    def address(self) -> str:
        """Unique within a results file."""
        return f"{self.classifier.dataset}/{self.classifier.model}/{self.name}"

    @property
    def precision(self) -> str:
        return self.recipe.get("precision", "full")

    @property
    def on_gpu(self) -> bool:
        """Whether all of it was computed on one, so that its times are not those of an ordinary computer."""
        return bool(self.provenance) and not any(str(s.get("device", "CPU")).endswith("CPU") for s in self.provenance)


class Cell(NamedTuple):
    """One unit of work on a given image of a given study."""

    seed: int
    method: str
    metric: str


@dataclass(frozen=True, eq=False)
class MapRow:
    seed: int
    method: str
    target: int
    probability: float
    map: np.ndarray | None
    bands: np.ndarray | None = None
    seconds: float | None = None
    model_calls: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class ScoreRow:
    seed: int
    method: str
    metric: str
    value: float | None
    reason: str | None = None
    failed: bool = False
    """An error, as against a score that does not exist. The next run tries it again."""


class CompositeMap(NamedTuple):
    """A method's map of a pasted picture, for the class of piece 0 or 1."""

    method: str
    piece: int
    map: np.ndarray


class ResultRows(NamedTuple):
    """Rows of one image that are stored together, or not at all."""

    maps: list[MapRow]
    scores: list[ScoreRow]
    composite_maps: Sequence[CompositeMap] = ()


@dataclass(frozen=True, eq=False)
class LimeFit:
    """LIME's linear model of one class's probability."""

    weights: np.ndarray
    fit: float
    """Weighted R² on LIME's own samples."""


@dataclass(frozen=True, eq=False)
class LimeRun:
    """All that the explorer keeps for one image and segmenter."""

    image: str
    segments: np.ndarray
    probabilities: np.ndarray
    fits: Mapping[int, LimeFit]
    """For the true and the predicted class."""

    @property
    def predicted(self) -> int:
        return int(self.probabilities.argmax())
