"""An audit in sentences: what a model relies on, and which of several to ship."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xaicore import catalog
from xaicore.records import ClassAudit, Classifier, CueResult
from xaicore.store.reader import Results
from xaicore.verdict.analysis import Statement
from xaicore.verdict.words import joined, plural

CANNOT_SEE = (
    "The audit cannot see a cue that none of these images carries, or one on under a quarter of a class. Nor does it "
    "look for blur, noise or compression, or know a background from an object unless the dataset has masks."
)
LAST_WORD = "Whether that is a fault is for you to judge from the pictures."
_LEAST_HOSTS = 20


class Found(NamedTuple):
    label: int
    cue: CueResult


@dataclass(frozen=True, eq=False)
class Audit:
    classifier: Classifier
    classes: list[ClassAudit]
    accuracy: float

    @property
    def name(self) -> str:
        return catalog.model_label(self.classifier.model)

    @cached_property
    def suspects(self) -> list[Found]:
        """The one that flips the most first."""
        found = [Found(each.label, cue) for each in self.classes for cue in each.cues if cue.suspect]
        return sorted(found, key=lambda each: -each.cue.flips.share)

    @cached_property
    def doubtful_first(self) -> list[ClassAudit]:
        flagged = [each.label for each in self.suspects]
        return sorted(
            self.classes,
            key=lambda each: (flagged.index(each.label) if each.label in flagged else len(flagged), each.accuracy or 0),
        )

    @property
    def hosts(self) -> int:
        """The fewest images that a cue was pasted on."""
        return min((cue.flips.images for each in self.classes for cue in each.cues), default=0)

    @property
    def is_thorough(self) -> bool:
        """Whether finding nothing says something of the whole model."""
        return len(self.classes) >= max(each.of for each in self.classes) and self.hosts >= _LEAST_HOSTS

    def same_as(self, found: Found) -> CueResult | None:
        """A cue that was suspect under another model, as this one was tested on it."""
        cues = (cue for each in self.classes if each.label == found.label for cue in each.cues)
        return next((cue for cue in cues if cue.name == found.cue.name and cue.by_class), None)


def model_groups(results: Results, only: Sequence[str] | None = None) -> list[list[Audit]]:
    """The audits in a file, the latest first. Those that were made together, on the same images, stand together."""
    classifiers, accuracy, groups = results.classifiers(), results.accuracy(), dict[str, list[Audit]]()
    for key, classes in results.audited().items():
        if key in classifiers and (only is None or key in only):
            audit = Audit(classifiers[key], results.audits(key), float(accuracy["mean"].get(key, np.nan)))
            groups.setdefault(next(iter(classes.values())), []).insert(0, audit)
    return list(groups.values())


def share(value: float | None) -> str:
    return "–" if value is None or np.isnan(value) else f"{value:.0%}"


def noun(cue: CueResult) -> str:
    """To follow "this"."""
    return {"regions": "kind of region", "band": "band"}.get(cue.kind) or cue.name.partition(" at the ")[0].partition(
        " that "
    )[0]


def claim(audit: Audit, found: Found, subject: str = "This model") -> str:
    name, cue = audit.classifier.classes[found.label], found.cue
    put = "laid over" if cue.kind == "overlay" else "pasted on"
    told = f"{subject} calls {share(cue.flips.share)} of other images “{name}” when this {noun(cue)} is {put} them."
    if not cue.found_with.images:
        return told
    without, with_it = share(cue.found_without.share), share(cue.found_with.share)
    return f"{told} Without it, it finds {without} of “{name}” images, in place of {with_it}."


def grounds(cue: CueResult) -> str:
    control = (
        f"The strongest other regions, and other pixels in its place, turn at most {share(cue.control_flips.share)}."
    )
    if cue.suspect:
        carried = f"{share(cue.images_with)} of the class's images carry it."
        return f"{control} It looks like an artefact: {cue.artefact}. {carried}"
    if cue.moves:
        return f"{control} So it moves the answer, but it does not look like an artefact."
    return f"{control} So it does not clearly move the answer far more than they do."


def extent(audit: Audit) -> str:
    done, of = len(audit.classes), max(each.of for each in audit.classes)
    classes = f"All {done} classes" if done >= of else f"Only {done} of {of:,} classes"
    cues = [cue for each in audit.classes for cue in each.cues]
    few = " That is too few for anything to show clearly: add images." * (audit.hosts < _LEAST_HOSTS)
    tested = f"{plural(len(cues), 'cue')} tested, each on at least {plural(audit.hosts, 'image')}"
    return f"{classes} were audited, and {tested} that played no part in finding it.{few}"


def tell(audit: Audit) -> Statement:
    if not audit.suspects:
        headline = "No pasted mark was found." if audit.is_thorough else "No pasted mark has been found yet."
        return Statement(headline, [extent(audit), CANNOT_SEE])
    first, *more = audit.suspects
    told = [f"{grounds(first.cue)} {LAST_WORD}"]
    if more:
        listed = [f"the {each.cue.name} in “{audit.classifier.classes[each.label]}”" for each in more[:5]]
        told.append(f"Also suspect: {joined(listed + [f'{len(more) - 5} more'] * (len(more) > 5))}.")
    return Statement(claim(audit, first), [*told, extent(audit)])


def fair_accuracy(cue: CueResult) -> float:
    """Where the cue says nothing about the class: the mean of all images having it and of none, class by class."""
    return float(np.mean([row[3:] for row in cue.by_class]))


def contested(group: Sequence[Audit]) -> tuple[Audit, Found] | None:
    """The strongest suspect cue that every model was tested on."""
    found = [(audit, each) for audit in group for each in audit.suspects if all(other.same_as(each) for other in group)]
    return max(found, key=lambda pair: pair[1].cue.flips.share, default=None) if len(group) > 1 else None


def compare(group: Sequence[Audit]) -> Statement:
    plain = joined(f"{audit.name} gets {share(audit.accuracy)}" for audit in group)
    partly = next((audit for audit in group if not audit.is_thorough), None)
    if not (pair := contested(group)):
        if partly and not any(audit.suspects for audit in group):
            return Statement("No pasted mark has been found in these models yet.", [extent(partly), CANNOT_SEE])
        if any(audit.suspects for audit in group):
            return Statement(
                "These models have not all been tested on the same cues yet.", ["Run the audit again to finish it."]
            )
        return Statement(
            "No pasted mark was found in any of these models.",
            [f"On the test images as they are, {plain}.", CANNOT_SEE],
        )
    cheater, found = pair
    cues = {audit: cue for audit in group if (cue := audit.same_as(found))}
    fair = joined(f"{audit.name} gets {share(fair_accuracy(cue))}" for audit, cue in cues.items())
    clean = sorted((audit for audit in group if not audit.suspects), key=lambda audit: -fair_accuracy(cues[audit]))
    best = max(group, key=lambda audit: fair_accuracy(cues[audit]))
    if not clean:
        headline = "Ship none of these yet: each leans on something that looks like a shortcut."
    elif not clean[0].is_thorough:
        headline = f"Do not ship {cheater.name}, which leans on a shortcut. {clean[0].name} is not cleared yet."
    elif best is clean[0]:
        headline = f"Ship {best.name}. {cheater.name} leans on a {found.cue.name} that looks like a shortcut."
    else:
        headline = f"Ship none yet: {cheater.name} leans on a shortcut, and {clean[0].name} is weaker even so."
    others = joined(
        f"{audit.name} does so for {share(cue.flips.share)}" for audit, cue in cues.items() if audit is not cheater
    )
    told = [
        f"{claim(cheater, found, cheater.name).partition(' Without it')[0]} {others}.",
        f"On the test images as they are, {plain}. Where that {noun(found.cue)} says nothing about the class, {fair}.",
        f"{extent(partly or cheater)} {LAST_WORD}",
    ]
    return Statement(headline, told)


def in_text(group: Sequence[Audit]) -> Iterator[str]:
    for audit in group:
        told = tell(audit)
        yield f"Audit of {audit.classifier.dataset}/{audit.classifier.model}: {told.headline}"
        yield from (f"  {sentence}" for sentence in told.sentences)
    if len(group) > 1:
        told = compare(group)
        yield from (told.headline, *(f"  {sentence}" for sentence in told.sentences))
