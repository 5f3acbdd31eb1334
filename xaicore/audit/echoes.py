"""One shortcut shows as several cues: darkening an image lowers its contrast too, and a border holds a tag."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xaicore.audit.interventions import Background, Intervention
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, plane
from xaicore.audit.trial import Trial, Tried

_HOSTS = 16
_BRINGS_ALONG = 0.6
_HELD = 0.2
_NEARLY_AS_STRONG = 0.75
_PREFERENCE = {"mark": 2.0, "pattern": 2.0, "object": 1.25, "background": 1.1, "place": 1.0, "border": 1.0}
"""Of two cues that explain each other, the one that says more exactly what it is stays. A property counts 1.3."""


def _explains(trial: Trial, cause: Intervention, effect: Intervention) -> bool:
    """Say whether adding ``cause`` to an image brings ``effect`` along, or ``effect`` is a place that holds it."""
    if isinstance(effect, Pasted) and effect.is_in_every_image:
        pieces = effect.pieces[:_HOSTS]
        masks = cause.detect([piece.donor for piece in pieces], trial.describer)
        shares = [
            1 if mask.all() else plane(piece.mask)[plane(mask)].mean()
            for piece, mask in zip(pieces, masks, strict=True)
            if mask is not None
        ]
        return bool(shares) and bool(np.mean(shares) > _HELD)
    hosts = trial.hosts[:_HOSTS]
    with_cause = [Picture(host.name, host.label, cause.add(host, turn)) for turn, host in enumerate(hosts)]
    return len(trial.carriers(effect, with_cause)) >= _BRINGS_ALONG * len(hosts)


def _may_explain(cause: Tried, effect: Tried) -> bool:
    """A doubt can be accepted, so it never stands in for a fault, unless that is only a guess at a place."""
    cue = effect.cue
    is_a_guess = cue.is_in_every_image and not (isinstance(cue, Background) and cue.is_known)
    return cause.result.level == "fault" or effect.result.level == "doubt" or is_a_guess


def marked(trial: Trial, every: Sequence[Tried]) -> list[Tried]:
    """Return the same cues. A suspect one that another explains is no longer suspect, and names that other."""

    def explains(cause: Tried, effect: Tried) -> bool:
        return _may_explain(cause, effect) and _explains(trial, cause.cue, effect.cue)

    suspects = [tried for tried in every if tried.result.level]
    suspects.sort(key=lambda tried: -tried.result.flips.share * _PREFERENCE.get(tried.result.kind, 1.3))
    kept: list[Tried] = []
    causes: dict[Tried, Tried] = {}
    for tried in suspects:
        cause = next((other for other in kept if explains(other, tried)), None)
        if cause:
            causes[tried] = cause
            continue
        for other in list(kept):
            is_strong_enough = tried.result.flips.share >= _NEARLY_AS_STRONG * other.result.flips.share
            if is_strong_enough and explains(tried, other):
                kept.remove(other)
                causes[other] = tried
        kept.append(tried)

    def as_echo(tried: Tried) -> Tried:
        return replace(tried, result=replace(tried.result, level="", artefact="", echo_of=causes[tried].result.name))

    return [as_echo(tried) if tried in causes else tried for tried in every]
