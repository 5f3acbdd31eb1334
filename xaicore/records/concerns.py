"""What speaks against a model: the faults and doubts of its cues and its checks, and the outcome that they give.

The results file holds these sentences in its ``findings`` view, and every page repeats them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xaicore.identity.names import composed
from xaicore.records import check_words, cue_words
from xaicore.records.audits import ClassAudit, CueResult, Level, Outcome, outcome_of
from xaicore.records.checks import Checks, Giveaway, Leaks, Mistakes, Trait
from xaicore.stats.accuracy import Tally, against_chance, p_of_lower

Kind = Literal["leak", "cue", "errors", "source"]
Topic = Literal["leak", "cue", "chance", "recall", "slice", "source", "splits"]

MOST_LEAKED = 0.05
_LEAST_INFLATION, _ALPHA_OF_INFLATION = 0.01, 0.01
"""A smaller leak is a fault if it adds a point to the accuracy, and the model does clearly better on its images."""
_FAULTS_FIRST: tuple[Topic, ...] = ("leak", "chance", "cue", "recall", "source")
_DOUBTS_FIRST: tuple[Topic, ...] = ("recall", "source", "cue", "slice", "splits")
_OF_SCALING = ("sharpness", "noise", "compression", "zoom", "pattern")
_OF_SHAPING = ("padding", "zoom", "framing", "border")
_CUES_OF_TRAITS: dict[Trait, tuple[str, ...]] = {
    "size": _OF_SCALING + _OF_SHAPING,
    "aspect ratio": _OF_SHAPING,
    "format": ("compression", "noise", "sharpness"),
    "JPEG quality": ("compression", "noise", "sharpness"),
    "bit depth": ("contrast", "noise", "saturation"),
}
"""The kinds of cue by which a trait of a file can reach the model, which sees only pixels."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Concern:
    topic: Topic
    level: Level
    sentence: str
    label: int | None = None
    """None stands for the whole dataset."""
    address: str = ""
    """What ``--accept`` calls it."""
    examples: str = ""
    """The key of its pictures among those of its check."""
    cue: CueResult | None = None
    """The cue itself or, for a source, the cue at fault by which the model uses it."""
    is_accepted: bool = False

    def is_called(self, name: str) -> bool:
        """A cue is also known by its id and by its name."""
        names = [self.address, self.cue.name, self.cue.id] if self.topic == "cue" and self.cue else [self.address]
        return composed(name).casefold() in (each.casefold() for each in names if each)

    @property
    def kind(self) -> Kind:
        kinds: dict[Topic, Kind] = {"leak": "leak", "cue": "cue", "source": "source", "splits": "source"}
        return kinds.get(self.topic, "errors")


def leak_is_a_fault(leaks: Leaks) -> bool:
    if leaks.leaked > MOST_LEAKED * leaks.test_images:
        return True
    inflates = leaks.on_all.share - leaks.on_unseen.share >= _LEAST_INFLATION
    return leaks.leaked > 0 and inflates and p_of_lower(leaks.on_unseen, leaks.on_leaked) < _ALPHA_OF_INFLATION


def level_of_recall(recall: Tally, min_recall: float | None) -> Level:
    if min_recall is not None and recall.share < min_recall:
        return "fault"
    return "doubt" if recall.share < 0.5 and recall.interval[1] < 0.5 else ""


def _of_cues(classes: Sequence[str], audited: Sequence[ClassAudit]) -> list[Concern]:
    suspects = [(audit.label, cue) for audit in audited for cue in audit.cues if cue.level]
    return [
        Concern(
            topic="cue",
            level=cue.level,
            sentence=cue_words.sentence(cue, classes[label]),
            label=label,
            address=f"{classes[label]}/{cue.id}",
            cue=cue,
            is_accepted=cue.is_accepted,
        )
        for label, cue in sorted(suspects, key=lambda suspect: -np.nan_to_num(suspect[1].flips.share))
    ]


def _of_source(classes: Sequence[str], giveaway: Giveaway, cues: Sequence[Concern]) -> Concern:
    sentence = check_words.giveaway(giveaway, classes)
    if giveaway.label is None:
        return Concern(topic="splits", level="doubt", sentence=sentence, address="splits", examples=giveaway.address)
    doubt = Concern(
        topic="source",
        level="doubt",
        sentence=sentence,
        label=giveaway.label,
        address=f"{classes[giveaway.label]}/source",
        examples=giveaway.address,
    )
    kinds = {kind for trait in (giveaway.trait, *giveaway.also) for kind in _CUES_OF_TRAITS[trait]}
    for concern in cues:
        assert concern.cue and concern.label is not None
        is_of_the_class = concern.label == giveaway.label or len(classes) == 2  # what marks one of two marks both
        if concern.level == "fault" and is_of_the_class and concern.cue.kind in kinds:
            link = check_words.source_is_used(concern.cue, classes[concern.label])
            return replace(doubt, level="fault", sentence=f"{sentence} {link}", cue=concern.cue)
    return doubt


def _of_mistakes(classes: Sequence[str], mistakes: Mistakes) -> Iterator[Concern]:
    recalls = mistakes.recalls
    if len(recalls) > 1 and (measured := against_chance(list(recalls.values()))).is_near:
        yield Concern(topic="chance", level="fault", sentence=check_words.near_chance(measured))
    for label in sorted(recalls, key=lambda label: recalls[label].share):
        level = level_of_recall(recalls[label], mistakes.min_recall)
        if level:
            sentence = check_words.weak_class(mistakes, label, classes)
            address = f"{classes[label]}/recall"
            yield Concern(
                topic="recall", level=level, sentence=sentence, label=label, address=address, examples=f"class {label}"
            )
    for column in dict.fromkeys(each.column for each in mistakes.slices if each.is_worse):
        sentence = check_words.worse_slices([each for each in mistakes.slices if each.column == column])
        yield Concern(
            topic="slice", level="doubt", sentence=sentence, address=f"{column}/slices", examples=f"column {column}"
        )


def _gravest_first(concern: Concern) -> tuple[bool, int]:
    order = _FAULTS_FIRST if concern.level == "fault" else _DOUBTS_FIRST
    return concern.level != "fault", order.index(concern.topic)


def concerns(classes: Sequence[str], audited: Sequence[ClassAudit], checks: Checks) -> list[Concern]:
    """Return every fault and doubt, the gravest first. The doubts that were accepted are among them."""
    cues = _of_cues(classes, audited)
    found = []
    if checks.leaks and leak_is_a_fault(checks.leaks):
        found.append(Concern(topic="leak", level="fault", sentence=check_words.leak(checks.leaks), examples="leak"))
    if checks.sources:
        found += [_of_source(classes, giveaway, cues) for giveaway in checks.sources.giveaways]
    if checks.mistakes:
        found += _of_mistakes(classes, checks.mistakes)
    found = [replace(each, is_accepted=each.level == "doubt" and each.address in checks.accepted) for each in found]
    return sorted([*cues, *found], key=_gravest_first)


def finding_rows(classes: Sequence[str], found: Sequence[Concern]) -> list[dict[str, str | None]]:
    """Return the open concerns as the ``findings`` view gives them."""
    return [
        {
            "class": None if concern.label is None else classes[concern.label],
            "kind": concern.kind,
            "level": concern.level,
            "sentence": concern.sentence,
        }
        for concern in found
        if not concern.is_accepted
    ]


def on_the_right_images(audited: Sequence[ClassAudit], checks: Checks) -> list[ClassAudit]:
    """Leave out the audits of a class that were made before its present leaks were known."""
    left_out = checks.leaks.left_out_by_class if checks.leaks else {}
    return [audit for audit in audited if audit.leaked == left_out.get(audit.label, 0)]


def outcome_of_model(classes: Sequence[str], audited: Sequence[ClassAudit], checks: Checks) -> Outcome:
    levels = {concern.level for concern in concerns(classes, audited, checks) if not concern.is_accepted}
    if levels:
        return "fails" if "fault" in levels else "doubtful"
    return "incomplete" if checks.missing else outcome_of(on_the_right_images(audited, checks), len(classes))
