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
    """The signed H×W attribution, summed over bands."""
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
    """The class cannot be lost or is not predicted, so the regions keep, or take, half of its logit's rise."""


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
    """There are only these two classes, so the difference between their logits is explained."""
    area: float
    """The pieces' mean share of the image."""
    drops: tuple[float, float]
    """How far each class's logit falls when the host's pixels are put back under its piece."""
    pixels: np.ndarray | None
    """Framed H×W×C pixels. This and ``pieces`` are None if a results file left them out."""
    pieces: np.ndarray | None
    """H×W: 1 in the first piece, 2 in the second, else 0."""


@dataclass(frozen=True)
class StoredStudy:
    """One classifier under one choice of settings. Scores of different studies never mix."""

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
    """Each method's and metric's revision when its settings were stored. One that is not named was at 1."""

    @property
    def address(self) -> str:
        """The name that is unique within a results file."""
        return f"{self.classifier.dataset}/{self.classifier.model}/{self.name}"

    @property
    def precision(self) -> str:
        return self.recipe.get("precision", "full")

    @property
    def on_gpu(self) -> bool:
        """Whether the whole study was computed on a GPU, so that its times are not those of an ordinary computer."""
        devices = [str(setup.get("device", "CPU")) for setup in self.provenance]
        return bool(devices) and not any(device.endswith("CPU") for device in devices)


class Cell(NamedTuple):
    """One unit of work on a given image of a given study."""

    seed: int
    method: str
    metric: str


@dataclass(frozen=True, eq=False)
class MapRow:
    """One method's H×W map of one image, with the class that it explains and what it cost."""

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
    """An error occurred, which differs from a score that does not exist. The next run tries the cell again."""


class CompositeMap(NamedTuple):
    """A method's map of a composite, for the class of piece 0 or 1."""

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
    """The weighted R² on LIME's own samples."""


@dataclass(frozen=True, eq=False)
class LimeRun:
    """All that the explorer keeps for one image and segmenter."""

    image: str
    segments: np.ndarray
    probabilities: np.ndarray
    fits: Mapping[int, LimeFit]
    """The fits for the true and the predicted class."""

    @property
    def predicted(self) -> int:
        return int(self.probabilities.argmax())
