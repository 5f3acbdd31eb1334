"""An audit in sentences: what a model relies on, and which of several to prefer."""

import shlex
from collections.abc import Sequence

from xaicore.records import CueResult, cue_words
from xaicore.verdict import coverage
from xaicore.verdict.audits import Audit, SharedSuspect, Suspect, address, fair_accuracy, strongest_shared_suspect
from xaicore.verdict.words import Statement, joined, paragraph, percent, plural

_FURTHER_SUSPECTS_NAMED = 5
_OUTCOMES = {
    "fails": "fails the audit",
    "doubtful": "is in doubt",
    "incomplete": "is not cleared, since its audit is incomplete",
    "passes": "passes the audit",
}


def _recall_without(class_name: str, cue: CueResult) -> str:
    """Say how the class fares without the cue, if it fares worse. Not every edit can be undone."""
    if not cue.found_without.share < cue.found_with.share:
        return ""
    without, with_it = percent(cue.found_without.share), percent(cue.found_with.share)
    return f"Without the cue, it finds {without} of the “{class_name}” images, in place of {with_it}."


def _control(cue: CueResult) -> str:
    change = "When other pixels are pasted in the same place"
    if cue_words.is_property(cue):
        change = "When they are edited to match the other classes instead"
    return f"{change}, it does so for {percent(cue.control_flips.share)}."


def question(class_name: str, cue: CueResult) -> str:
    """Put a cue in doubt to a person."""
    if cue.shown_by == "hidden object":
        return f"Should “{class_name}” be recognisable with {cue_words.how_hidden(cue)}?"
    if cue_words.is_property(cue):
        return f"Is “{class_name}” really {cue.name}, or were its images only made that way?"
    return f"Does this {cue_words.noun(cue)} really belong to “{class_name}”?"


def grounds(audit: Audit, suspect: Suspect) -> list[str]:
    """State a suspect cue, and then what supports that."""
    label, cue = suspect
    class_name = audit.classifier.classes[label]
    support = []
    if cue.shown_by == "flips":
        support += [_control(cue), _recall_without(class_name, cue)]
    if cue.shown_by == "removal":
        support.append(f"With the same edit matched to their own class, it finds {percent(cue.control_found.share)}.")
    if cue.artefact:
        support.append(f"It is a shortcut because {cue.artefact}.")
    carriers = audit.carriers.get((label, cue.id))
    if carriers and cue.kind not in ("background", "border", "place"):
        so_far = "" if carriers.is_complete else " so far"
        support.append(f"The cue was found in {plural(len(carriers.names), 'image')}{so_far}.")
    if cue.level == "doubt":
        option = shlex.join(["--accept", address(audit.classifier, label, cue)])
        support.append(f"If it does belong to the class, say so by giving the audit {option}")
    return [cue_words.sentence(cue, class_name), *filter(None, [paragraph(*support)])]


def _listed(audit: Audit, suspects: Sequence[Suspect]) -> str:
    named = suspects[:_FURTHER_SUSPECTS_NAMED]
    listed = [f"{address(audit.classifier, label, cue)} ({cue.name})" for label, cue in named]
    if len(suspects) > len(named):
        listed.append(f"{len(suspects) - len(named)} more")
    return joined(listed)


def _further(audit: Audit) -> list[str]:
    groups = {
        "Also at fault": [suspect for suspect in audit.suspects[1:] if suspect.cue.level == "fault"],
        "Also in doubt": [suspect for suspect in audit.suspects[1:] if suspect.cue.level == "doubt"],
        "Accepted as belonging to their classes": audit.accepted,
    }
    return [f"{opening}: {_listed(audit, suspects)}." for opening, suspects in groups.items() if suspects]


def tell(audit: Audit) -> Statement:
    untested = list(coverage.untested(audit))
    extent = coverage.extent(audit)
    if audit.outcome == "passes":
        headline = "This model passes the audit: none of the shortcuts that were tried sways it."
        return Statement(headline, [coverage.tried(audit), *_further(audit), extent, coverage.CANNOT_SEE])
    if audit.outcome == "incomplete":
        headline = "The audit is incomplete, so it cannot clear this model."
        return Statement(headline, [*untested, *_further(audit), extent])

    label, cue = audit.suspects[0]
    class_name = audit.classifier.classes[label]
    headline = f"This model fails the audit: it leans on a shortcut for “{class_name}”."
    if audit.outcome == "doubtful":
        headline = f"This model is in doubt. {question(class_name, cue)}"
    return Statement(headline, [*grounds(audit, audit.suspects[0]), *_further(audit), *untested, extent])


def tell_of_box(cue: CueResult, class_name: str) -> Statement:
    """Say what came of a box that the reader drew on an image of that class."""
    if cue.level == "fault":
        headline = f"What your box holds is a shortcut: {cue.artefact}."
    elif cue.level == "doubt":
        headline = f"What your box holds sways the model. {question(class_name, cue)}"
    elif cue.moves and cue.is_clear:
        headline = "What your box holds sways the model, and was not shown to be foreign to the class."
    elif cue.moves:
        headline = "What your box holds seems to sway the model, but this file holds too few images to be sure."
    else:
        headline = "What your box holds does not stand out."
    flips = f"Pasted on other images, it makes the model call {percent(cue.flips.share)} of them “{class_name}”."
    followed = ""
    if cue.kind != "place":
        followed = f"It was followed from image to image, and {percent(cue.images_with)} of the class's carry it."
    return Statement(headline, [paragraph(flips, _control(cue), followed, _recall_without(class_name, cue))])


def _accuracies(group: Sequence[Audit]) -> str:
    accuracies = joined(f"{audit.name} gets {percent(audit.accuracy)}" for audit in group)
    return f"On the test images as they are, {accuracies}."


def _which_to_prefer(group: Sequence[Audit], shared: SharedSuspect | None) -> str:
    outcomes = " ".join(f"{audit.name} {_OUTCOMES[audit.outcome]}." for audit in group)
    passing = [audit for audit in group if audit.outcome == "passes"]
    if len(passing) == len(group):
        return "All of these models pass the audit."
    if not passing:
        return f"Ship none of these yet. {outcomes}"
    if shared is None:
        return outcomes
    best = max(group, key=lambda audit: fair_accuracy(shared.results[audit]))
    if best in passing:
        return f"Prefer {best.name}. {outcomes}"
    return f"{outcomes} Yet {best.name} is the more accurate, even where its cue says nothing about the class."


def compare(group: Sequence[Audit]) -> Statement:
    shared = strongest_shared_suspect(group)
    headline = _which_to_prefer(group, shared)
    if shared is None:
        return Statement(headline, [_accuracies(group)])

    cheater = shared.relied_on_by
    label, cue = shared.suspect
    others = joined(
        f"{audit.name} does so for {percent(result.flips.share)}"
        for audit, result in shared.results.items()
        if audit is not cheater
    )
    fair = joined(f"{audit.name} gets {percent(fair_accuracy(result))}" for audit, result in shared.results.items())
    sentences = [
        f"{cue_words.sentence(cue, cheater.classifier.classes[label], subject=cheater.name)} {others}.",
        f"{_accuracies(group)} Where that cue says nothing about the class, {fair}.",
    ]
    return Statement(headline, sentences)
