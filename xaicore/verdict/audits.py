"""All that is concluded from the stored audit of a model, and of the models that were audited with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xaicore import catalog
from xaicore.records import Carriers, ClassAudit, Classifier, CueResult, Outcome
from xaicore.records.checks import Checks
from xaicore.records.concerns import Concern, concerns, outcome_of_model
from xaicore.store.audit_outcomes import model_names
from xaicore.store.clearance import Clearance, clearance
from xaicore.store.reader import Results
from xaicore.verdict.accuracy import Accuracy, accuracy_of


class Suspect(NamedTuple):
    label: int
    cue: CueResult


class ClassRecall(NamedTuple):
    """One row of ``CueResult.by_class``."""

    label: int
    images: int
    unchanged: float
    all_with_cue: float
    none_with_cue: float


def recalls(cue: CueResult) -> list[ClassRecall]:
    return [ClassRecall(*row) for row in cue.by_class]


def accuracy_beyond_cue(cue: CueResult) -> float:
    """Return the accuracy where the cue says nothing about the class: the mean recall with it on all and on none."""
    return float(np.mean([(recall.all_with_cue, recall.none_with_cue) for recall in recalls(cue)]))


def _gravest_first(suspect: Suspect) -> tuple[bool, float]:
    return suspect.cue.level != "fault", -np.nan_to_num(suspect.cue.flips.share)


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit:
    classifier: Classifier
    classes: list[ClassAudit]
    """They come without their pictures."""
    checks: Checks
    accuracy: Accuracy
    model: str
    """The model's name in the file's views, which tells it from any other audited model of that name."""
    carriers: dict[tuple[int, str], Carriers]
    """By class and cue, the images that carry it, where the file lists them."""

    @property
    def name(self) -> str:
        return catalog.model_label(self.classifier.model) + self.model.removeprefix(self.classifier.model)

    @cached_property
    def outcome(self) -> Outcome:
        return outcome_of_model(self.classifier.classes, self.classes, self.checks)

    @cached_property
    def _every_concern(self) -> list[Concern]:
        return concerns(self.classifier.classes, self.classes, self.checks)

    @property
    def concerns(self) -> list[Concern]:
        """The faults and then the open doubts, of every kind."""
        return [concern for concern in self._every_concern if not concern.is_accepted]

    @property
    def cues(self) -> list[CueResult]:
        return [cue for audited in self.classes for cue in audited.cues]

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The faults and then the open doubts, each led by the one with the highest flip rate."""
        suspects = [Suspect(audited.label, cue) for audited in self.classes for cue in audited.cues if cue.open_level]
        return sorted(suspects, key=_gravest_first)

    @property
    def accepted(self) -> list[Concern]:
        return [concern for concern in self._every_concern if concern.is_accepted]

    @cached_property
    def doubtful_first(self) -> list[ClassAudit]:
        """The classes in the order of their suspect cues, and then from the lowest recall up."""
        flagged = [suspect.label for suspect in self.suspects]

        def place(audited: ClassAudit) -> tuple[int, float]:
            among_suspects = flagged.index(audited.label) if audited.label in flagged else len(flagged)
            return among_suspects, audited.accuracy or 0

        return sorted(self.classes, key=place)

    @property
    def hosts(self) -> int:
        """The fewest images that any cue was pasted on."""
        return min((cue.flips.images for cue in self.cues), default=0)

    def of_class(self, label: int) -> ClassAudit:
        return next(audited for audited in self.classes if audited.label == label)

    def tested_on(self, suspect: Suspect) -> CueResult | None:
        """Return this model's result for a cue that is suspect under any model of its group."""
        cues = [cue for audited in self.classes if audited.label == suspect.label for cue in audited.cues]
        return next((cue for cue in cues if cue.id == suspect.cue.id and cue.by_class), None)


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedSuspect:
    """A suspect cue that every model of a group was tested on."""

    suspect: Suspect
    relied_on_by: Audit
    results: dict[Audit, CueResult]


def strongest_shared_suspect(group: Sequence[Audit]) -> SharedSuspect | None:
    shared = []
    for audit in group:
        for suspect in audit.suspects:
            tested = {other: other.tested_on(suspect) for other in group}
            results = {other: cue for other, cue in tested.items() if cue is not None}
            if len(results) == len(group) and suspect.cue.shown_by == "flips":
                shared.append(SharedSuspect(suspect=suspect, relied_on_by=audit, results=results))
    return min(shared, key=lambda each: _gravest_first(each.suspect), default=None)


def are_on_the_same_images(group: Iterable[Audit]) -> bool:
    """A repaired model is not tested on the images that made its repair."""
    return len({audit.checks.leaks.left_out if audit.checks.leaks else frozenset() for audit in group}) == 1


def model_groups(results: Results, only: Sequence[str] | None = None, images: bool = True) -> list[list[Audit]]:
    """Return the audits in a file, the latest first. Models that were audited on the same images form a group.

    Without ``images``, they hold nothing that may leave only with those.
    """
    classifiers = results.classifiers()
    names = model_names(results)
    groups: dict[str, list[Audit]] = {}
    for key, group in results.audited().items():
        if key not in classifiers or (only is not None and key not in only):
            continue
        checks = results.checks(key, with_values=clearance(classifiers[key], images) == Clearance.IMAGES)
        audit = Audit(
            classifier=classifiers[key],
            classes=results.audits(key),
            checks=checks,
            accuracy=accuracy_of(results.heads(key)[:1], checks.leaks),
            model=names[key],
            carriers=results.carriers(key),
        )
        groups.setdefault(group, []).insert(0, audit)
    return list(groups.values())
