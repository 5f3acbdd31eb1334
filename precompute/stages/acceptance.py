"""``--accept``: recording that a person has looked at a doubt, and found it harmless."""

from collections.abc import Sequence
from dataclasses import replace

from precompute.pipeline.stage import Context
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.records import ClassAudit, CueResult
from xaicore.records.concerns import Concern, concerns


def accept(context: Context, name: str) -> None:
    """Take a doubt's address, or a cue's id or name where only one class has such a cue."""
    results = context.writer.read
    suspects = [
        (classifier.id, concern)
        for classifier in (subject.classifier for subject in context.subjects)
        for concern in concerns(classifier.classes, results.audits(classifier.id), results.checks(classifier.id))
    ]
    named = [(key, concern) for key, concern in suspects if concern.is_called(name)]
    doubts = [(key, concern) for key, concern in named if concern.level == "doubt"]
    addresses = sorted({concern.address for _, concern in doubts})
    if len(addresses) > 1:
        raise UserError(f"Several cues are called '{name}'. Give --accept one of: {', '.join(addresses)}")
    if named and not doubts:
        context.say(f"{named[0][1].address} is a fault, which cannot be accepted.")
    if not named:
        _nothing_to_accept(context, name, [concern for _, concern in suspects])
    for key, concern in doubts:
        if concern.cue and concern.label is not None:
            context.writer.accept_cue(key, concern.label, concern.cue)
        else:
            context.writer.add_check(key, "accepted", sorted({*results.checks(key).accepted, concern.address}))


def carried_over(audit: ClassAudit, earlier: Sequence[CueResult]) -> ClassAudit:
    """Keep the user's answers when a class is audited again under the same model."""
    accepted = {(cue.id, cue.name) for cue in earlier if cue.is_accepted}

    def answered(cue: CueResult) -> CueResult:
        is_accepted = cue.level == "doubt" and (cue.id, cue.name) in accepted
        return replace(cue, is_accepted=True, intervention={}) if is_accepted else cue

    return replace(audit, cues=[answered(cue) for cue in audit.cues])


def _nothing_to_accept(context: Context, name: str, suspects: list[Concern]) -> None:
    """A retrained model may have lost a doubt that a script still accepts, which is no error."""
    owner, _, topic = composed(name).rpartition("/")
    if topic in ("splits", "slices") or any(owner in subject.classifier.classes for subject in context.subjects):
        context.say(f"{name} is not in doubt, so there was nothing to accept.")
        return
    doubts = sorted({suspect.address for suspect in suspects if suspect.level == "doubt"})
    choices = f"These are: {', '.join(doubts)}" if doubts else "None is."
    raise UserError(f"Nothing called '{name}' is in doubt. {choices}")
