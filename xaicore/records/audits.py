"""What an audit finds, as it is stored."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

_STORED_NAMES = {"group": "company"}


class Rate(NamedTuple):
    share: float
    low: float
    high: float
    """The interval allows for the number of cues tried."""
    images: int


@dataclass(frozen=True, eq=False)
class CueResult:
    """One cue of one class, as tested on images that played no part in finding it."""

    name: str
    kind: str
    images_with: float | None
    flips: Rate
    """Of the other classes' images that did not get this class, those that do with the cue pasted on."""
    control_flips: Rate
    """The same for the strongest regions outside the cue, or for other pixels in its shape if they do more."""
    found_with: Rate
    found_without: Rate
    """Of the class's images that carry it, those that get the class as they are, and with it covered."""
    control_found: Rate
    by_fill: tuple[float, ...]
    """``found_without`` under a blank fill, and under one from the neighbours."""
    moves: bool
    """Far more than the controls."""
    artefact: str
    """Why it looks like one. Empty if it does not."""
    by_class: list[tuple[int, int, float, float, float]] = field(default_factory=list)
    """For a cue that is suspect under any model: class, images, and accuracy as they are, all with it, none with it."""
    images: list[str] = field(default_factory=list)
    """Some that carry it."""
    answers: list[tuple[int, float]] = field(default_factory=list)
    """The class and its probability, for each of the ``pictures`` under ``tests``."""
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    """N×H×W×3. ``crops``; ``tests``: pairs of before and after, pasted but for the last; ``maps``."""

    @property
    def suspect(self) -> bool:
        return self.moves and bool(self.artefact)


@dataclass(frozen=True, eq=False)
class ClassAudit:
    label: int
    group: str
    """The same for the models that were audited together, on the same images."""
    method: str
    accuracy: float | None
    tested: int
    confusions: list[tuple[int, float]]
    """The classes that its images are most often taken for."""
    of: int
    """The classes that there are to audit."""
    bands: list[float]
    """For sensor data: the share of its images that still get the class with each band blanked, and last with none."""
    cues: list[CueResult]
    heatmap: np.ndarray | None = None


def figures(record: Any) -> dict[str, Any]:
    """All that may leave without the images."""
    left_out = ("pictures", "images", "heatmap", "cues")
    return {_STORED_NAMES.get(key, key): value for key, value in vars(record).items() if key not in left_out}


def class_audit(stored: dict[str, Any], cues: list[CueResult], heatmap: np.ndarray | None) -> ClassAudit:
    """Read what ``figures`` gave."""
    names = {in_file: name for name, in_file in _STORED_NAMES.items()}
    return ClassAudit(**{names.get(key, key): value for key, value in stored.items()}, cues=cues, heatmap=heatmap)
