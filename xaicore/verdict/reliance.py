"""A suspect cue in sentences, under one model or several."""

from collections.abc import Sequence

from xaicore.records import CueResult, cue_words
from xaicore.verdict.audits import Audit, Suspect, accuracy_beyond_cue, are_on_the_same_images, strongest_shared_suspect
from xaicore.words import Statement, joined, paragraph, percent, plural


def _recall_without(class_name: str, cue: CueResult) -> str:
    """Say how the class fares without the cue, if it fares worse. Not every edit can be undone."""
    if not cue.found_without.share < cue.found_with.share:
        return ""
    without, with_it = percent(cue.found_without.share), percent(cue.found_with.share)
    return f"Without the cue, it finds {without} of the “{class_name}” images, in place of {with_it}."


def _control(cue: CueResult) -> str:
    change = "other pixels pasted in the same place"
    if cue_words.is_property(cue):
        change = "the same edit matched to the other classes"
    return f"With {change}, that happens for {percent(cue.control_flips.share)}."


def support(audit: Audit, suspect: Suspect) -> str:
    """Say what else speaks for a suspect cue."""
    label, cue = suspect
    class_name = audit.classifier.classes[label]
    sentences = []
    if cue.shown_by == "flips":
        sentences += [_control(cue), _recall_without(class_name, cue)]
    if cue.shown_by == "removal":
        sentences.append(f"With the same edit matched to their own class, it finds {percent(cue.control_found.share)}.")
    if cue.artefact:
        sentences.append(f"It is a shortcut because {cue.artefact}.")
    carriers = audit.carriers.get((label, cue.id))
    if carriers and cue.kind not in ("background", "border", "place"):
        so_far = "" if carriers.is_complete else " so far"
        sentences.append(f"The cue was found in {plural(len(carriers.names), 'image')}{so_far}.")
    return paragraph(*sentences)


def tell_of_box(cue: CueResult, class_name: str) -> Statement:
    """Say what came of a box that the reader drew on an image of that class."""
    if cue.level == "fault":
        headline = f"What your box holds is a shortcut: {cue.artefact}."
    elif cue.level == "doubt":
        headline = f"What your box holds sways the model. {cue_words.question(class_name, cue)}"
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
    accuracies = joined(f"{audit.name} gets {audit.accuracy.briefly}" for audit in group)
    caveat = (
        "" if are_on_the_same_images(group) else " Each is tested only on images that it has not met, so these differ."
    )
    return f"On the test images as they are, {accuracies}.{caveat}"


def compare(group: Sequence[Audit]) -> list[str]:
    """Say how several models fare, as the images are and under the gravest cue of any."""
    shared = strongest_shared_suspect(group)
    if shared is None:
        return [_accuracies(group)]

    cheater = shared.relied_on_by
    label, cue = shared.suspect
    others = joined(
        f"{audit.name} calls {percent(result.flips.share)} of them that"
        for audit, result in shared.results.items()
        if audit is not cheater
    )
    fair = joined(
        f"{audit.name} gets {percent(accuracy_beyond_cue(result))}" for audit, result in shared.results.items()
    )
    return [
        f"{cue_words.sentence(cue, cheater.classifier.classes[label], subject=cheater.name)} {others}.",
        f"{_accuracies(group)} Where that cue says nothing about the class, {fair}.",
    ]
