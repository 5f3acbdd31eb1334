"""What an audit finds, as it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

REVISION = 2
"""Raise it when the audit's findings change. Stored audits are then done again, and until then cannot pass."""

Level = Literal["fault", "doubt", ""]
Outcome = Literal["fails", "doubtful", "incomplete", "passes"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
"""The gravest comes first."""
Hidden = Literal["masks", "scan", "inside", "middle"]
"""What was hidden: the box around the dataset's mask, that around what stands out from a plain surround, all of a
large object but its rim, or a disc."""
ShownBy = Literal["flips", "hidden object", "removal", "unsteadiness"]
"""What makes a cue suspect. The last two count only on scans: the class is lost without the cue, or the cue and its
control both flip many images."""

_NOT_FIGURES = ("pictures", "images", "intervention", "heatmap", "cues")


class Rate(NamedTuple):
    """A share of some images, with its confidence interval."""

    share: float = np.nan
    low: float = 0.0
    high: float = 1.0
    images: int = 0


class SecondOpinion(NamedTuple):
    """What a probe says that was fitted with the cue hidden or evened out."""

    knows: float
    """Its AUC for the class, on held-out images in which the cue says nothing."""
    flips: float
    """The share of other classes' images that the cue flips for it."""
    recognises: float
    """The share of those images that it still tells from each other once they carry the cue."""
    has_peers: bool = False
    """The cue is an object, and half of the other classes show a small, unusual one of their own."""


class WithoutObject(NamedTuple):
    hidden: Hidden
    auc: float
    """The model's AUC for the class, with the object hidden in every image."""
    is_clear: bool
    """That is significantly above chance."""
    lead_kept: float = 1.0
    """The share of the class's lead over the others, in log odds, that is left without the object."""


class Gap(NamedTuple):
    """A reason why the audit of a class cannot clear the model."""

    kind: Literal["images", "hosts", "unsettled", "accuracy", "answers", "maps", "second opinion"]
    found: int = 0
    """The images that there were, or that failed."""
    needed: int = 0
    """The test images that each class would need."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CueResult:
    """One cue of one class, as tested on images that played no part in finding it.

    The intervals of its rates are corrected for the number of cues that were tried.
    """

    id: str = ""
    name: str
    kind: str
    images_with: float | None
    """The share of the class's images that carry the cue."""
    flips: Rate
    """The flip rate: the share of other classes' images that are predicted as this class once they get the cue.

    Images that were predicted as this class already do not count.
    """
    control_flips: Rate
    """The flip rate of the strongest control, which makes the same change without the cue."""
    rival_flips: Rate = field(default_factory=Rate)
    """For a pasted cue, the flip rate of the class's hottest regions outside it, or of the middle for a background."""
    found_with: Rate
    """The recall on the class's images that carry the cue."""
    found_without: Rate
    """The recall on the same images with the cue removed."""
    control_found: Rate
    """The recall with the hottest regions outside the cue covered instead, or a property matched to its own class."""
    by_fill: tuple[float, ...]
    """``found_without`` for each way of removing it: by a blank fill, and by a fill from the neighbouring pixels."""
    moves: bool
    """The cue flips many predictions, and far more than its controls do."""
    is_clear: bool = True
    """It does so significantly."""
    is_needed: bool = False
    """Removing it loses half of the images that were found, and significantly more than its control does."""
    second_opinion: SecondOpinion | None = None
    without_object: WithoutObject | None = None
    """Only a background has this."""
    level: Level = ""
    artefact: str = ""
    """Why the cue is foreign to the class, if it is a fault."""
    shown_by: ShownBy = "flips"
    is_accepted: bool = False
    """It was a doubt, and the user has said that it belongs to the class."""
    is_unsettled: bool = False
    """It would be suspect if there were enough images for its lead to be significant."""
    is_borrowed: bool = False
    """It was found under another model, with which this one is compared."""
    echo_of: str = ""
    """The name of a suspect cue that explains this one."""
    by_class: list[tuple[int, int, float, float, float]] = field(default_factory=list)
    """A row for each class, if the cue is suspect under any model.

    A row holds the class, its number of images, and its accuracy on the images as they are, with the cue on all of
    them, and with the cue on none.
    """
    images: list[str] = field(default_factory=list)
    """The names of those images with a map that carry the cue."""
    answers: list[tuple[int, float]] = field(default_factory=list)
    """The predicted class and its probability for each image in ``pictures["tests"]``."""
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    """N×H×W×3 arrays under ``crops``, ``tests`` and ``maps``.

    ``tests`` holds pairs of before and after. The cue is removed in the last pair, and added in the others.
    Where it is shown by removal or by a hidden object, every pair is of the last sort.
    """
    intervention: dict[str, np.ndarray] = field(default_factory=dict)
    """What it takes to detect, add and remove a suspect cue again."""

    @property
    def is_shown_on_its_own_class(self) -> bool:
        return self.shown_by in ("hidden object", "removal")

    @property
    def open_level(self) -> Level:
        """Its level, unless the user has accepted it."""
        return "" if self.is_accepted else self.level


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassAudit:
    """The audit of one class under one model."""

    label: int
    revision: int = 1
    method: str
    accuracy: float | None
    tested: int
    """The number of images behind ``accuracy``."""
    leaked: int = 0
    """The class's test images that were treated as training images, since the model has met them."""
    confusions: list[tuple[int, float]]
    """The classes that this class's images are most often mistaken for."""
    bands: list[float]
    """For sensor data, the recall with each band blanked in turn, and last with no band blanked."""
    cues: list[CueResult]
    gaps: list[Gap] = field(default_factory=list)
    inapplicable: list[str] = field(default_factory=list)
    """The kinds of cue that such images cannot have."""
    heatmap: np.ndarray | None = None


class Carriers(NamedTuple):
    """The images of a whole dataset that carry a cue."""

    names: list[str]
    is_complete: bool


def outcome_of(audited: Sequence[ClassAudit], classes: int) -> Outcome:
    """Judge a model that has so many classes by the audits of some of them."""
    levels = {cue.open_level for audit in audited for cue in audit.cues}
    if "fault" in levels:
        return "fails"
    if "doubt" in levels:
        return "doubtful"
    complete = [audit for audit in audited if audit.revision >= REVISION and not audit.gaps]
    return "passes" if len(complete) == classes else "incomplete"


def figures(record: CueResult | ClassAudit) -> dict[str, Any]:
    """Return the fields that may be exported without images."""
    return {key: value for key, value in vars(record).items() if key not in _NOT_FIGURES}


def cue_result(stored: dict[str, Any], **more: Any) -> CueResult:
    """Read what ``figures`` gave, in any format."""
    fields = dict(stored)
    if "level" not in fields:  # format 2 knew only suspect cues, and told them by their names
        is_suspect = fields["moves"] and fields["artefact"]
        fields |= {"id": fields["name"], "level": "fault" if is_suspect else ""}
    records = {name: Rate for name, annotation in CueResult.__annotations__.items() if annotation is Rate}
    for name, record in (records | {"second_opinion": SecondOpinion, "without_object": WithoutObject}).items():
        if fields.get(name) is not None:
            fields[name] = record(*fields[name])
    return CueResult(**fields, **more)


def class_audit(stored: dict[str, Any], **more: Any) -> ClassAudit:
    """Read what ``figures`` gave, in any format."""
    fields = {key: value for key, value in stored.items() if key not in ("company", "of")}  # those are format 2's
    fields["gaps"] = [Gap(*gap) for gap in fields.get("gaps", [])]
    return ClassAudit(**fields, **more)
