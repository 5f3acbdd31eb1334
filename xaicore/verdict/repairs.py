"""Whether a repair helped, and what it changed, in sentences."""

import shlex
from collections.abc import Collection

from xaicore.records.repairs import Change, Repair
from xaicore.verdict import coverage, fitness
from xaicore.verdict.audits import Audit
from xaicore.words import paragraph, percent, plural

_STILL_SWAYS = 0.3
"""From this flip rate on, the audit says that a cue moves the answer."""
_FEW_FLIPS = 0.15
_MOST_LOST = 0.03


def _repair(audit: Audit) -> Repair:
    assert audit.checks.repair
    return audit.checks.repair


def _cue(audit: Audit, change: Change) -> str:
    return f"the cue “{change.name}” of “{audit.classifier.classes[change.label]}”"


def shortfalls(audit: Audit) -> list[str]:
    """Say each way in which the repair that made this model has failed."""
    found = []
    suspects = {(label, cue.id) for label, cue in audit.suspects}
    for change in _repair(audit).changes:
        before, after = change.before, change.after
        has_fallen = after.flips.share < _STILL_SWAYS and after.flips.share <= max(_FEW_FLIPS, before.flips.share / 2)
        if not has_fallen or (change.label, change.id) in suspects:
            found.append(f"It is still swayed by {_cue(audit, change)}.")
        if after.accuracy < before.accuracy - _MOST_LOST:
            found.append(f"It has become less accurate: {percent(after.accuracy)}, from {percent(before.accuracy)}.")
    repaired = {(change.label, change.id) for change in _repair(audit).changes}
    for label, cue in audit.suspects:
        if cue.level == "fault" and (label, cue.id) not in repaired:
            found.append(f"It leans on another shortcut for “{audit.classifier.classes[label]}”: {cue.name}.")
    for concern in audit.concerns:
        had_a_cue = any(label == concern.label for label, _ in repaired)
        if concern.topic in ("chance", "recall") and (concern.level == "fault" or had_a_cue):
            found.append(fitness.title(audit, concern))
    return list(dict.fromkeys(found))


def headline(audit: Audit) -> str:
    original = _repair(audit).original
    if shortfalls(audit):
        return f"The repair of {original} did not help enough."
    if not coverage.is_complete(audit):
        return f"The repair of {original} seems to have worked, but not every test of the new model could run."
    return f"The repair of {original} has worked."


def effect(audit: Audit, change: Change) -> str:
    before, after = change.before, change.after
    name = audit.classifier.classes[change.label]
    return (
        f"Given {_cue(audit, change)}, {percent(before.flips.share)} of other images were called “{name}” before the "
        f"repair, and {percent(after.flips.share)} are now. Where that cue says nothing about the class, the accuracy "
        f"went from {percent(before.accuracy)} to {percent(after.accuracy)}."
    )


def method(audit: Audit) -> str:
    repair = _repair(audit)
    judges = plural(repair.accuracy_after.images, "test image")
    aside = f" Of those, {repair.set_aside:,} were set aside from the test images." if repair.set_aside else ""
    return (
        f"The {repair.way} was trained on {repair.trained_on:,} images, with each cue spread evenly over all "
        f"classes.{aside} Both models were then measured on the same {judges}, which "
        f"played no part in that. On those images as they are, where a shortcut still pays, the accuracy went from "
        f"{percent(repair.accuracy_before.share)} to {percent(repair.accuracy_after.share)}."
    )


def _beyond_repair(audit: Audit, topics: Collection[str]) -> list[str]:
    """Return lines on what to do about the faults of those topics, and about classes from different sources."""
    lines = [
        f"  {fitness.title(audit, each)} {fitness.remedy(audit, each)}"
        for each in audit.concerns
        if each.topic == "source" or (each.level == "fault" and each.topic in topics)
    ]
    return ["This cannot be trained away:", *lines] if lines else []


def conclusion(audit: Audit) -> str:
    """Say how the repair that made this model went, and what is left to do."""
    return "\n".join([paragraph(headline(audit), *shortfalls(audit)), *_beyond_repair(audit, ["leak"])])


def why_not(audit: Audit) -> str:
    """Say why a model was not repaired."""
    doubts = [concern.address for concern in audit.concerns if concern.topic == "cue"]
    reason = paragraph(
        "No shortcut was found to be at fault, so the model is left alone.",
        "" if coverage.is_complete(audit) else "That does not clear it, since not every test could run.",
        f"To train a doubt away, name it: {shlex.join(['--cue', *doubts])}" if doubts else "",
    )
    return "\n".join([reason, *_beyond_repair(audit, ["leak", "chance", "recall"])])
