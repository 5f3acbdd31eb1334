"""What an audit finds, as it is stored."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

_STORED_NAMES = {"group": "company"}
"""The fields that have another name in a results file."""
_NOT_FIGURES = ("pictures", "images", "heatmap", "cues")


class Rate(NamedTuple):
    """A share of some images, with its confidence interval."""

    share: float
    low: float
    high: float
    """The interval is corrected for the number of cues that were tried."""
    images: int


@dataclass(frozen=True, eq=False)
class CueResult:
    """One cue of one class, as tested on images that played no part in finding it."""

    name: str
    kind: str
    images_with: float | None
    """The share of the class's images that carry the cue."""
    flips: Rate
    """The flip rate: the share of other classes' images that are predicted as this class once the cue is pasted on.

    Images that were predicted as this class already do not count.
    """
    control_flips: Rate
    """The flip rate of the strongest regions outside the cue, or of other pixels in its shape if that is higher."""
    found_with: Rate
    """The recall on the class's images that carry the cue."""
    found_without: Rate
    """The recall on the same images with the cue covered."""
    control_found: Rate
    """The recall with the strongest regions outside the cue covered instead."""
    by_fill: tuple[float, ...]
    """``found_without`` under a blank fill, and under a fill from the neighbouring pixels."""
    moves: bool
    """The cue flips far more predictions than the controls do."""
    artefact: str
    """Why the cue looks like an artefact. It is empty if the cue does not."""
    by_class: list[tuple[int, int, float, float, float]] = field(default_factory=list)
    """A row for each class, if the cue is suspect under any model.

    A row holds the class, its number of images, and its accuracy on the images as they are, with the cue on all of
    them, and with the cue on none.
    """
    images: list[str] = field(default_factory=list)
    """The names of some images that carry the cue."""
    answers: list[tuple[int, float]] = field(default_factory=list)
    """The predicted class and its probability for each image in ``pictures["tests"]``."""
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    """N×H×W×3 arrays under ``crops``, ``tests`` and ``maps``.

    ``tests`` holds pairs of before and after. The cue is covered in the last pair, and pasted on in the others.
    """

    @property
    def suspect(self) -> bool:
        return self.moves and bool(self.artefact)


@dataclass(frozen=True, eq=False)
class ClassAudit:
    """The audit of one class under one model."""

    label: int
    group: str
    """The model group. Models that were audited together, on the same images, share it."""
    method: str
    accuracy: float | None
    tested: int
    """The number of images behind ``accuracy``."""
    confusions: list[tuple[int, float]]
    """The classes that this class's images are most often mistaken for."""
    of: int
    """The number of classes that there are to audit."""
    bands: list[float]
    """For sensor data, the recall with each band blanked in turn, and last with no band blanked."""
    cues: list[CueResult]
    heatmap: np.ndarray | None = None


def figures(record: Any) -> dict[str, Any]:
    """Return the fields of a ``CueResult`` or ``ClassAudit`` that may be exported without images, by stored name."""
    return {_STORED_NAMES.get(key, key): value for key, value in vars(record).items() if key not in _NOT_FIGURES}


def class_audit(stored: dict[str, Any], cues: list[CueResult], heatmap: np.ndarray | None) -> ClassAudit:
    """Read what ``figures`` gave."""
    field_names = {in_file: name for name, in_file in _STORED_NAMES.items()}
    fields = {field_names.get(key, key): value for key, value in stored.items()}
    return ClassAudit(**fields, cues=cues, heatmap=heatmap)
