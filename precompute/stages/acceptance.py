"""``--accept``: recording that a cue in doubt belongs to its class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from precompute.pipeline.stage import Context
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.records import ClassAudit, Classifier, CueResult
from xaicore.verdict.audits import address


class _Suspect(NamedTuple):
    classifier: Classifier
    label: int
    cue: CueResult

    @property
    def address(self) -> str:
        return address(self.classifier, self.label, self.cue)

    def is_called(self, name: str) -> bool:
        return composed(name).casefold() in (each.casefold() for each in (self.address, self.cue.name, self.cue.id))


def accept(context: Context, name: str) -> None:
    """Take a cue's address, or its id or name where only one class has such a cue."""
    suspects = [
        _Suspect(subject.classifier, audit.label, cue)
        for subject in context.subjects
        for audit in context.writer.read.audits(subject.classifier.id)
        for cue in audit.cues
        if cue.level
    ]
    named = [suspect for suspect in suspects if suspect.is_called(name)]
    doubts = [suspect for suspect in named if suspect.cue.level == "doubt"]
    addresses = sorted({suspect.address for suspect in doubts})
    if len(addresses) > 1:
        raise UserError(f"Several cues are called '{name}'. Give --accept one of: {', '.join(addresses)}")
    if named and not doubts:
        raise UserError(f"{named[0].address} is a fault, which cannot be accepted: it is foreign to its class.")
    if not named:
        _nothing_to_accept(context, name, suspects)
    for classifier, label, cue in doubts:
        context.writer.accept_cue(classifier.id, label, cue)


def carried_over(audit: ClassAudit, earlier: Sequence[CueResult]) -> ClassAudit:
    """Keep the user's answers when a class is audited again under the same model."""
    accepted = {(cue.id, cue.name) for cue in earlier if cue.is_accepted}

    def answered(cue: CueResult) -> CueResult:
        is_accepted = cue.level == "doubt" and (cue.id, cue.name) in accepted
        return replace(cue, is_accepted=True, intervention={}) if is_accepted else cue

    return replace(audit, cues=[answered(cue) for cue in audit.cues])


def _nothing_to_accept(context: Context, name: str, suspects: list[_Suspect]) -> None:
    """A retrained model may have lost a doubt that a script still accepts, which is no error."""
    class_name, _, _ = composed(name).rpartition("/")
    if any(class_name in subject.classifier.classes for subject in context.subjects):
        context.say(f"{name} is not in doubt, so there was nothing to accept.")
        return
    doubts = sorted({suspect.address for suspect in suspects if suspect.cue.level == "doubt"})
    choices = f"These are: {', '.join(doubts)}" if doubts else "None is."
    raise UserError(f"No cue called '{name}' is in doubt. {choices}")
