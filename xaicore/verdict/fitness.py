"""Whether a model is fit to ship, in sentences: the outcome, a title for each reason, and what to do about it."""

import shlex
from collections.abc import Sequence

from xaicore import catalog
from xaicore.records import Outcome, check_words, cue_words
from xaicore.records.concerns import Concern
from xaicore.verdict.audits import Audit, accuracy_beyond_cue, strongest_shared_suspect
from xaicore.words import joined, paragraph, percent, plural, quoted

HEADLINES: dict[Outcome, str] = {
    "fails": "Do not ship {}: it fails the check.",
    "doubtful": "Do not ship {} yet: a person must settle a doubt.",
    "incomplete": "Do not ship {} yet: its check is incomplete.",
    "passes": "{} passes the check: no test speaks against shipping it.",
}
_OUTCOMES: dict[Outcome, str] = {
    "fails": "fails the check",
    "doubtful": "is in doubt",
    "incomplete": "is not cleared, since its check is incomplete",
    "passes": "passes the check",
}
_IF_NOT = "If not, “xaibench repair --cue” can train it away."
_HOW_TO_LIST = "To list them, add --leaks pairs.csv to the command."
_CLASSES_NAMED = 8


def subject(audit: Audit) -> str:
    classes = audit.classifier.classes
    named = quoted(classes, _CLASSES_NAMED)
    dataset = catalog.dataset_label(audit.classifier.dataset)
    return f"The model {audit.name} sorts the images of {dataset} into {len(classes):,} classes: {named}."


def headline(audit: Audit) -> str:
    return HEADLINES[audit.outcome].format(audit.name)


def accuracy(audit: Audit) -> str:
    share, images, with_leaks = audit.accuracy
    if with_leaks is None:
        overall = f"It gets {percent(share)} of {plural(images, 'test image')} right."
    elif images:
        overall = (
            f"It gets {percent(share)} right of the {plural(images, 'test image')} that it has not met in training. "
            f"With the leaked images, it would seem to get {percent(with_leaks)}."
        )
    else:
        overall = "Its accuracy is not known, since it has met every test image in training."
    mistakes = audit.checks.mistakes
    if not mistakes or not mistakes.confusion:
        return overall
    worst = min(mistakes.recalls, key=lambda label: mistakes.recalls[label].share)
    if audit.concerns:
        name = audit.classifier.classes[worst]
        return f"{overall} In its worst class, “{name}”, it gets {percent(mistakes.recalls[worst].share)} right."
    return f"{overall} In its worst class it gets {check_words.recall(mistakes, worst, audit.classifier.classes)}."


def _class_name(audit: Audit, concern: Concern) -> str:
    return "" if concern.label is None else audit.classifier.classes[concern.label]


def title(audit: Audit, concern: Concern) -> str:
    name = _class_name(audit, concern)
    if concern.topic == "cue" and concern.cue and concern.level == "doubt":
        return cue_words.question(name, concern.cue)
    return {
        "leak": "Test images were also used in training, so they are no fair test.",
        "cue": f"It recognises “{name}” by a shortcut: something that does not belong to that class.",
        "chance": "It does little better than guessing.",
        "recall": f"It misses too many “{name}” images.",
        "slice": "It does clearly worse on a part of the images.",
        "source": f"The “{name}” images seem to come from another source than the rest.",
        "splits": "The test images seem to come from another source than the training images.",
    }[concern.topic]


def remedy(audit: Audit, concern: Concern) -> str:
    name = _class_name(audit, concern)
    if concern.topic == "cue" and concern.cue:
        cue = cue_words.noun(concern.cue)
        if concern.level == "doubt":
            return f"Ask someone who knows the images whether this {cue} belongs to “{name}”. {_IF_NOT}"
        return f"Train this {cue} away with “xaibench repair”, and check the repaired model."
    leaks = audit.checks.leaks
    by_group = ", split the images so that no group lies on both sides" if leaks and leaks.grouped else ""
    return {
        "leak": f"Take the leaked images out of the test set{by_group}, and check again.",
        "chance": (
            "Make sure that this is the right checkpoint, and that it gets its images as in training (--size, --mean, "
            "--std and --classes). If so, train it further."
        ),
        "recall": f"Check the labels of the missed “{name}” images, and train on more images like them.",
        "slice": "Train on more images like that part's, or do not use the model there.",
        "source": f"Get images of every class from the same sources, or the model may know “{name}” by its source.",
        "splits": "Make sure that the test images are like those that the model will meet in use.",
    }[concern.topic]


def step(audit: Audit, concern: Concern) -> str:
    """Say what to do about a concern."""
    accept = f"(Its owner may accept this instead: {shlex.join(['--accept', concern.address])})"
    listing = _HOW_TO_LIST if concern.topic == "leak" else ""
    return paragraph(remedy(audit, concern), listing, accept if concern.level == "doubt" else "")


def next_step(audit: Audit) -> str:
    if audit.concerns:
        more = "That alone will not be enough." if len({each.kind for each in audit.concerns}) > 1 else ""
        return paragraph(step(audit, audit.concerns[0]), more)
    if audit.outcome == "incomplete":
        return "Make up for what is missing, and run the same command again."
    return "Read what was not checked. If this accuracy is enough for your purpose, ship the model."


def preferred(group: Sequence[Audit]) -> Audit | None:
    """Of the models that pass, return the most accurate. Where another has a shortcut, that cue is evened out."""
    shared = strongest_shared_suspect(group)

    def score(audit: Audit) -> float:
        return accuracy_beyond_cue(shared.results[audit]) if shared else audit.accuracy.share

    return max((audit for audit in group if audit.outcome == "passes"), key=score, default=None)


def which_to_prefer(group: Sequence[Audit]) -> str:
    best = preferred(group)
    if best and all(audit.outcome == "passes" for audit in group):
        return f"Prefer {best.name}. All of these models pass the check, and none is more accurate."
    outcomes = joined(f"{audit.name} {_OUTCOMES[audit.outcome]}" for audit in group)
    return f"Prefer {best.name}: {outcomes}." if best else f"Ship none of these yet: {outcomes}."
