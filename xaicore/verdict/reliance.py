"""An audit in sentences: what a model relies on, and which of several to ship."""

from collections.abc import Sequence

from xaicore.records import CueResult
from xaicore.verdict.audits import LEAST_HOSTS, Audit, SharedSuspect, Suspect, fair_accuracy, strongest_shared_suspect
from xaicore.verdict.words import Statement, joined, paragraph, percent, plural

_CANNOT_SEE = (
    "The audit cannot see a cue that none of these images carries, or one on under a quarter of a class. Nor does it "
    "look for blur, noise or compression, or know a background from an object unless the dataset has masks."
)
_FOR_YOU_TO_JUDGE = "Whether that is a fault is for you to judge from the pictures."
_NOUNS = {"regions": "kind of region", "band": "band"}
_FURTHER_SUSPECTS_NAMED = 5


def _noun(cue: CueResult) -> str:
    """Return the cue's name without its place, so that it can follow "this"."""
    if cue.kind in _NOUNS:
        return _NOUNS[cue.kind]
    without_place = cue.name.partition(" at the ")[0]
    return without_place.partition(" that ")[0]


def _flip_rate(subject: str, class_name: str, cue: CueResult) -> str:
    put = "laid over" if cue.kind == "overlay" else "pasted on"
    flip_rate = percent(cue.flips.share)
    return f"{subject} calls {flip_rate} of other images “{class_name}” when this {_noun(cue)} is {put} them."


def _recall_when_covered(opening: str, class_name: str, cue: CueResult) -> str:
    if not cue.found_with.images:
        return ""
    covered = percent(cue.found_without.share)
    return f"{opening}, it finds {covered} of “{class_name}” images, in place of {percent(cue.found_with.share)}."


def _grounds(cue: CueResult) -> str:
    return (
        f"The strongest other regions, and other pixels in its place, turn at most {percent(cue.control_flips.share)}. "
        f"It looks like an artefact: {cue.artefact}. {percent(cue.images_with)} of the class's images carry it."
    )


def _also_suspect(audit: Audit, further: Sequence[Suspect]) -> str:
    named = further[:_FURTHER_SUSPECTS_NAMED]
    listed = [f"the {cue.name} in “{audit.classifier.classes[label]}”" for label, cue in named]
    if len(further) > len(named):
        listed.append(f"{len(further) - len(named)} more")
    return f"Also suspect: {joined(listed)}."


def _extent(audit: Audit) -> str:
    audited = len(audit.classes)
    classes = f"All {audited} classes"
    if audited < audit.classes_to_audit:
        classes = f"Only {audited} of {audit.classes_to_audit:,} classes"
    tested = f"{plural(len(audit.cues), 'cue')} tested, each on at least {plural(audit.hosts, 'image')}"
    sentence = f"{classes} were audited, and {tested} that played no part in finding it."
    if audit.hosts < LEAST_HOSTS:
        sentence += " That is too few for anything to show clearly: add images."
    return sentence


def tell(audit: Audit) -> Statement:
    if not audit.suspects:
        headline = "No pasted mark was found." if audit.is_thorough else "No pasted mark has been found yet."
        return Statement(headline, [_extent(audit), _CANNOT_SEE])

    (label, cue), *further = audit.suspects
    class_name = audit.classifier.classes[label]
    headline = paragraph(_flip_rate("This model", class_name, cue), _recall_when_covered("Without it", class_name, cue))
    sentences = [paragraph(_grounds(cue), _FOR_YOU_TO_JUDGE)]
    if further:
        sentences.append(_also_suspect(audit, further))
    return Statement(headline, [*sentences, _extent(audit)])


def tell_of_box(cue: CueResult, class_name: str) -> str:
    """Say what came of a box that the reader drew on an image of that class."""
    judgement = "moves the answer far more than they do" if cue.moves else "does not stand out"
    return paragraph(
        f"Pasted on other images, your box makes the model call {percent(cue.flips.share)} of them “{class_name}”.",
        f"The strongest other regions turn {percent(cue.control_flips.share)}, so it {judgement}.",
        _recall_when_covered("With that place covered", class_name, cue),
    )


def _accuracies(group: Sequence[Audit]) -> str:
    accuracies = joined(f"{audit.name} gets {percent(audit.accuracy)}" for audit in group)
    return f"On the test images as they are, {accuracies}."


def _which_to_ship(shared: SharedSuspect) -> str:
    cheater = shared.relied_on_by.name
    best_first = sorted(shared.results, key=lambda audit: -fair_accuracy(shared.results[audit]))
    candidate = next((audit for audit in best_first if not audit.suspects), None)
    if candidate is None:
        return "Ship none of these yet: each leans on something that looks like a shortcut."
    if not candidate.is_thorough:
        return f"Do not ship {cheater}, which leans on a shortcut. {candidate.name} is not cleared yet."
    if candidate is best_first[0]:
        return f"Ship {candidate.name}. {cheater} leans on a {shared.suspect.cue.name} that looks like a shortcut."
    return f"Ship none yet: {cheater} leans on a shortcut, and {candidate.name} is weaker even so."


def compare(group: Sequence[Audit]) -> Statement:
    incomplete = next((audit for audit in group if not audit.is_thorough), None)
    if not any(audit.suspects for audit in group):
        if incomplete:
            return Statement("No pasted mark has been found in these models yet.", [_extent(incomplete), _CANNOT_SEE])
        return Statement("No pasted mark was found in any of these models.", [_accuracies(group), _CANNOT_SEE])

    shared = strongest_shared_suspect(group)
    if shared is None:
        headline = "These models have not all been tested on the same cues yet."
        return Statement(headline, ["Run the audit again to finish it."])

    cheater = shared.relied_on_by
    label, cue = shared.suspect
    others = joined(
        f"{audit.name} does so for {percent(result.flips.share)}"
        for audit, result in shared.results.items()
        if audit is not cheater
    )
    fair = joined(f"{audit.name} gets {percent(fair_accuracy(result))}" for audit, result in shared.results.items())
    sentences = [
        f"{_flip_rate(cheater.name, cheater.classifier.classes[label], cue)} {others}.",
        f"{_accuracies(group)} Where that {_noun(cue)} says nothing about the class, {fair}.",
        paragraph(_extent(incomplete or cheater), _FOR_YOU_TO_JUDGE),
    ]
    return Statement(_which_to_ship(shared), sentences)
