"""How well the model tells a class from the rest when the object of each image is hidden."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from xaicore.audit import foreground
from xaicore.audit.pictures import Picture, bounding_box, side_of, widened
from xaicore.audit.separation import auc
from xaicore.audit.trial import Trial
from xaicore.data.pasting import overlay
from xaicore.records import Hidden, WithoutObject

_LARGE = 0.3
"""The share of the image from which an object has an inside, as a head has."""
_MANY = 0.25
"""The share of the class's images that must show so large an object."""
_RIM = 0.055
"""The width of the rim, as a share of the image's side."""
_EXAMPLES = 3
_WHOLE_IMAGES = 12


class Measured(NamedTuple):
    figures: WithoutObject
    examples: list[np.ndarray]
    """Images of the class, each before and after."""


def _outlined_object(picture: Picture) -> np.ndarray | None:
    return picture.region if picture.is_marked else foreground.on_plain_surround(picture.pixels)


def _is_large(mask: np.ndarray | None) -> bool:
    return mask is not None and bool(mask.mean() >= _LARGE)


def _scanned_object(picture: Picture) -> np.ndarray:
    found = _outlined_object(picture)
    return foreground.object_or_middle(picture) if found is None else found


def _without(picture: Picture, hidden: Hidden, blank: np.ndarray) -> np.ndarray:
    if hidden == "inside":
        whole = _scanned_object(picture)
        inside = ~widened(~np.pad(whole, 1), max(1, round(_RIM * side_of(picture.pixels))))[1:-1, 1:-1]
        return overlay(picture.pixels, picture.pixels[whole].mean(axis=0), inside)
    if hidden == "middle":
        return overlay(picture.pixels, blank, foreground.object_or_middle(picture))
    # A box, since the outline would give the object away.
    return overlay(picture.pixels, blank, bounding_box(_scanned_object(picture)))


def measure(trial: Trial, is_like_scans: bool) -> Measured | None:
    """Hide the object in each way that these images allow, and return the way that the model minds least."""
    own, others = trial.own, trial.others
    if not own or not others:
        return None
    ways: list[Hidden] = ["scan" if is_like_scans else "middle"]
    if any(picture.is_marked for picture in own) and any(picture.is_marked for picture in others):
        ways = ["masks"]
        own = [picture for picture in own if picture.is_marked]
        others = [picture for picture in others if picture.is_marked]
    if is_like_scans and np.mean([_is_large(_outlined_object(picture)) for picture in own]) >= _MANY:
        ways.append("inside")
    measured = filter(None, (_measured(trial, own, others, hidden) for hidden in ways))
    return max(measured, key=lambda each: each.figures.auc, default=None)


def _measured(trial: Trial, own: Sequence[Picture], others: Sequence[Picture], hidden: Hidden) -> Measured | None:
    without = partial(_without, hidden=hidden, blank=trial.examiner.blank)

    def log_odds(images: Iterable[np.ndarray]) -> np.ndarray:
        logits = trial.examiner.logits(images)
        odds = logits[:, trial.label] - special.logsumexp(np.delete(logits, trial.label, axis=1), axis=1)
        return odds.round(2)  # differences far below the model's rounding would rank images that it answers alike

    own_odds, other_odds = log_odds(map(without, own)), log_odds(map(without, others))
    if np.isnan(own_odds).any() or np.isnan(other_odds).any():
        return None
    own_whole, others_whole = (log_odds(picture.pixels for picture in some[:_WHOLE_IMAGES]) for some in (own, others))
    usual_lead = own_whole.mean() - others_whole.mean()
    figures = WithoutObject(
        hidden=hidden,
        auc=auc(own_odds, other_odds),
        lead_kept=float((own_odds.mean() - other_odds.mean()) / usual_lead) if usual_lead > 0 else 1.0,
        is_clear=bool(stats.mannwhitneyu(own_odds, other_odds, alternative="greater").pvalue < trial.alpha),
    )
    clearest = [own[index] for index in np.argsort(-own_odds, kind="stable")[:_EXAMPLES].tolist()]
    return Measured(figures, [image for picture in clearest for image in (picture.pixels, without(picture))])
