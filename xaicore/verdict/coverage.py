"""What an audit tested, and what it did not, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xaicore.records import Gap
from xaicore.records.audits import REVISION
from xaicore.records.concerns import on_the_right_images
from xaicore.verdict.audits import Audit
from xaicore.words import joined, plural, quoted

_CANNOT_SEE = (
    "The check cannot see a shortcut that these images do not carry, one on under a third of a class, or a kind that "
    "it does not try. Nor can it say how the model does on images from elsewhere."
)
_THINGS = ("marks", "faint patterns", "objects that vary", "borders", "backgrounds")
_PROPERTIES = {
    "colour": "colour",
    "saturation": "saturation",
    "brightness": "brightness",
    "contrast": "contrast",
    "sharpness": "sharpness",
    "noise": "noise",
    "compression": "JPEG compression",
    "vignette": "vignetting",
    "padding": "padding",
    "zoom": "zoom",
    "framing": "framing",
}
_CHECKS = {"leaks": "leaks", "sources": "differing sources", "mistakes": "weak classes"}
_CLASSES_NAMED = 5


def _tried(audit: Audit) -> str:
    inapplicable = set.intersection(*(set(audited.inapplicable) for audited in audit.classes))
    measured = [words for kind, words in _PROPERTIES.items() if kind not in inapplicable]
    sentence = f"Each class was searched for {joined(_THINGS)}, and for differences in {joined(measured)}."
    left_out = [words for kind, words in _PROPERTIES.items() if kind in inapplicable]
    if left_out:
        sentence += f" Such images cannot be tested for {joined(left_out, 'or')}."
    return sentence


def _extent(audit: Audit) -> str:
    audited, every = len(audit.classes), len(audit.classifier.classes)
    classes = f"All {audited} classes were" if audited == every else f"{audited} of {every:,} classes were"
    if not audit.cues:
        return f"{classes} audited, and no cue could be tested."
    tested = f"{plural(len(audit.cues), 'cue')} tested, each on at least {plural(audit.hosts, 'image')}"
    return f"{classes} audited, and {tested} that played no part in finding it."


def method(audit: Audit) -> list[str]:
    """Say how shortcuts were sought. Beside a fault or a doubt, also say what was not checked."""
    sentences = [_tried(audit), _extent(audit)] if audit.classes else []
    return [*sentences, *not_checked(audit)] if audit.concerns else sentences


def not_checked(audit: Audit) -> Iterator[str]:
    """Say what does not apply or cannot be known. None of it keeps a model from passing."""
    leaks, sources, mistakes = audit.checks.leaks, audit.checks.sources, audit.checks.mistakes
    if leaks and not leaks.training_images:
        yield "Leaks could not be checked, since no training images were given."
    elif leaks and not leaks.group_columns:
        yield "Whether a patient or other group lies in both splits was not checked, since no labels file names one."
    if leaks and leaks.crowded:
        yield f"{leaks.crowded:,} images look so much alike that only their exact copies could be found."
    if sources and not sources.has_files:
        yield "The images did not come from files, so their sources could not be compared."
    if mistakes and mistakes.unused_columns:
        columns = joined(f"“{column}”" for column in mistakes.unused_columns)
        yield f"The accuracy is not given by {columns}, where nearly every image has its own value."
    yield _CANNOT_SEE


def _gap(kind: str, classes: str, gaps: Sequence[Gap]) -> str:
    fewest = min(gap.found for gap in gaps)
    in_all = sum(gap.found for gap in gaps)
    needed = max(gap.needed for gap in gaps)
    sentences = {
        "images": f"There are too few test images of {classes}: as few as {fewest}, "
        f"where the search for shortcuts needs {needed}.",
        "hosts": (
            f"The cues of {classes} could be tried on only {plural(fewest, 'image')} of other classes. "
            f"{needed} test images of each class would do."
        ),
        "unsettled": (
            f"A cue of {classes} seems to sway the model, but on too few images to be sure. "
            f"{needed} test images of each class should settle it."
        ),
        "accuracy": (
            f"The model does not clearly tell {classes} from the other classes, so nothing could be learned from "
            "trying to sway it."
        ),
        "answers": (
            f"The model failed on {plural(in_all, 'image')}, or gave answers that are not numbers, while {classes} "
            "was tested. Those images count as not tested."
        ),
        "maps": f"The heatmaps of {plural(in_all, 'image')} of {classes} failed, so they showed nowhere to look.",
        "second opinion": (
            f"Objects that vary were not sought in {classes}, since the second opinion, MobileNetV3, could not be "
            "downloaded. Run the audit again with a connection."
        ),
    }
    return sentences[kind]


def is_complete(audit: Audit) -> bool:
    return not any(untested(audit))


def untested(audit: Audit) -> Iterator[str]:
    """Say each thing that keeps the audit from being complete."""
    names = audit.classifier.classes
    if audit.checks.missing:
        yield f"The search for {joined(_CHECKS[kind] for kind in audit.checks.missing)} has yet to run."
    audited = {each.label for each in on_the_right_images(audit.classes, audit.checks)}
    missing = [name for label, name in enumerate(names) if label not in audited]
    if missing:
        named = quoted(missing, _CLASSES_NAMED)
        yield f"Not audited: {named}. A class needs test images, and the audit must run to its end."
    if any(each.revision < REVISION for each in audit.classes):
        yield "An earlier version made this audit, and looked for pasted marks and little else. Run it again."
    by_kind: dict[str, dict[str, Gap]] = defaultdict(dict)
    for each in audit.classes:
        for gap in each.gaps:
            by_kind[gap.kind][names[each.label]] = gap
    for kind, gaps in by_kind.items():
        yield _gap(kind, quoted(list(gaps), _CLASSES_NAMED), list(gaps.values()))
