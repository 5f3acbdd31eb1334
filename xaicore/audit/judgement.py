"""Whether a tested cue is a fault, a doubt or neither. docs/audit.md gives these rules in a table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaicore.audit.foreground import object_or_middle
from xaicore.audit.interventions import Background, Intervention, Pattern, Place, Property, VaryingObject, Vignette
from xaicore.audit.interventions.mark import Mark
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.interventions.varying_object import VERY_UNUSUAL
from xaicore.audit.pictures import Searched, plane
from xaicore.audit.second_opinion import Describer
from xaicore.records import CueResult, Level, SecondOpinion, ShownBy

STRONG = 0.45
"""A cue that flips this share of the hosts moves the answer strongly."""
_LEAST_CARRIED = 0.15
"""Of the class's held-out images, the share that must carry what seemed to recur."""
_MOST, _NEARLY_ALL = 0.6, 0.75
"""Larger shares of the same."""
_KNOWS = 0.75
"""The AUC from which the second opinion knows the class."""
_KNOWS_AMONG_PEERS = 0.62
"""The same where far more of each image is hidden, and the AUC is that against the likest class."""
_SEES_THROUGH, _RECOGNISES, _WIPED_OUT = 0.92, 0.85, 0.6
"""Shares of the edited images that the second opinion still recognises."""
_TELLS_APART, _TELLS_APART_WELL = 0.8, 0.85
"""The AUCs from which the model tells a class from the rest without its object."""
_LEAST_LEAD = 0.05
"""An AUC is high even for a trace that could never change an answer, such as a repair leaves of a tag."""
_OUTLANDISH = 40
"""An object's peak score from which it counts as foreign even if it sways the second opinion, as a ruler may."""
_STRONG_BACKGROUND, _OVERWHELMING_BACKGROUND = 0.55, 0.75
"""Flip rates. A background without masks is half of an image, so it flips more than a cue does."""
_SHADES = ("colour", "brightness", "saturation", "contrast")
_ONLY_A_PERSON_CAN_SAY = ("colour", "brightness")
_FOUND_IN_NATURE = ("saturation", "contrast", "zoom", "framing")
"""Classes differ in these by nature too, and a strong edit can turn a town into calm water."""

_RECURS = "it recurs nearly unchanged"
_OUTSIDE = "it lies outside the objects, whose place the dataset states"
_UNLIKE_THE_REST = "it is unlike all else in the images, and a second model tells the class without it"
_SECOND_OPINION = "a second model tells the class without it, and is hardly swayed by it"


class Judgement(NamedTuple):
    level: Level = ""
    artefact: str = ""
    """Why the cue is foreign to the class, if it is a fault."""
    shown_by: ShownBy = "flips"


_NOTHING = Judgement()
_DOUBT = Judgement("doubt")


@dataclass(frozen=True, eq=False)
class Judge:
    searched: Searched
    describer: Describer | None
    is_like_scans: bool

    def of(self, cue: Intervention, result: CueResult) -> Judgement:
        """Judge by the figures alone. Whether there were enough images for them to be clear is asked apart."""
        is_carried = (result.images_with or 0) >= _LEAST_CARRIED
        found = self._of_kind(cue, result) if result.moves and is_carried else _NOTHING
        if found.level or not self.is_like_scans:
            return found
        if result.is_needed and is_carried:
            return Judgement("doubt", shown_by="removal")
        return Judgement("doubt", shown_by="unsteadiness") if _is_unsteady(result) else _NOTHING

    def _of_kind(self, cue: Intervention, result: CueResult) -> Judgement:
        match cue:
            case Vignette() if self.is_like_scans:  # a bright object makes the corners seem dark too
                return _DOUBT
            case Property():
                return _of_property(result)
            case Pattern():
                return Judgement("fault", _RECURS)
            case Mark():
                is_strong = result.flips.share >= STRONG or _beats_rivals(result, 1.5)
                return Judgement("fault", _RECURS) if is_strong and not self._is_the_object(cue) else _NOTHING
            case VaryingObject():
                return self._of_object(cue, result)
            case Background():
                return _of_background(cue, result)
            case Place() if _beats_rivals(result, 2) and not self._is_the_object(cue):
                return self._of_place(cue, result)
        return _NOTHING

    def _of_place(self, cue: Place, result: CueResult) -> Judgement:
        if self._is_outside_objects(cue):
            return Judgement("fault", _OUTSIDE)
        if not cue.is_at_the_edge:
            return _NOTHING
        return Judgement("fault", "it keeps to one place at the edge") if result.flips.share >= STRONG else _DOUBT

    def _of_object(self, cue: VaryingObject, result: CueResult) -> Judgement:
        if self._is_the_object(cue):
            return _NOTHING
        if self._is_outside_objects(cue) and _beats_rivals(result, 1):
            return Judgement("fault", _OUTSIDE)
        if not cue.is_unusual or not _beats_rivals(result, 1):
            return _NOTHING
        opinion = result.second_opinion
        if opinion and opinion.has_peers and not _knows(opinion):
            return _NOTHING  # it is the class's own object, as the other classes have theirs
        if opinion and _knows(opinion) and cue.peak >= _OUTLANDISH:
            return Judgement("fault", _UNLIKE_THE_REST)
        hides_content = opinion and opinion.recognises < _RECOGNISES and not opinion.has_peers
        if _is_foreign(result) and (cue.peak >= VERY_UNUSUAL or not hides_content):
            return Judgement("fault", _SECOND_OPINION)
        return _DOUBT if result.flips.share >= STRONG else _NOTHING

    def _shares_on_objects(self, cue: Pasted) -> np.ndarray:
        """Return how much of the cue lies on the object, for each image in which the dataset says where that is."""
        known = [picture for picture in self.searched.own if picture.is_marked or self.searched.is_centred]
        masks = cue.detect(known, self.describer)
        return np.array(
            [
                object_or_middle(picture)[plane(mask)].mean()
                for picture, mask in zip(known, masks, strict=True)
                if mask is not None
            ]
        )

    def _is_the_object(self, cue: Pasted) -> bool:
        """A road sign recurs unchanged too. A detector's mask is coarse, so less of it need lie on the object."""
        shares = self._shares_on_objects(cue)
        return len(shares) > 0 and bool(shares.mean() > (0.8 if isinstance(cue, Mark) else 0.25))

    def _is_outside_objects(self, cue: Pasted) -> bool:
        shares = self._shares_on_objects(cue)
        return len(shares) >= 3 and bool(np.mean(shares == 0) >= 0.8)


def _is_unsteady(result: CueResult) -> bool:
    """Say whether the cue and its control both flip many images. On scans, nothing that they change should matter."""
    return result.kind not in ("object", "place", "band") and min(result.flips.share, result.control_flips.share) >= 0.3


def by_hidden_object(result: CueResult) -> Judgement:
    """Judge the background by how well the model does with nothing else. Scenes survive that, and scans should not."""
    measured = result.without_object
    if measured is None or measured.hidden == "middle" or measured.auc < _TELLS_APART:
        return _NOTHING
    if measured.lead_kept < _LEAST_LEAD:
        return _NOTHING
    if measured.hidden == "masks" and measured.auc >= _TELLS_APART_WELL:
        return Judgement("fault", _OUTSIDE, "hidden object")
    return Judgement("doubt", shown_by="hidden object")


def _beats_rivals(result: CueResult, times: float) -> bool:
    return not result.rival_flips.images or result.flips.share >= times * result.rival_flips.share


def _knows(opinion: SecondOpinion) -> bool:
    return opinion.knows >= (_KNOWS_AMONG_PEERS if opinion.has_peers else _KNOWS)


def _is_foreign(result: CueResult) -> bool:
    opinion = result.second_opinion
    return opinion is not None and _knows(opinion) and opinion.flips <= result.flips.share / 2


def _is_swayed_by_little(result: CueResult) -> bool:
    """Say whether most of the class has a shade that leaves each image plainly what it was. Fewer flips then count."""
    is_mild = result.second_opinion is not None and result.second_opinion.recognises >= _SEES_THROUGH
    return result.kind in _SHADES and is_mild and (result.images_with or 0) >= _NEARLY_ALL


def _of_property(result: CueResult) -> Judgement:
    is_strong = result.flips.share >= STRONG or _is_swayed_by_little(result)
    if result.kind in _ONLY_A_PERSON_CAN_SAY:
        return _DOUBT if is_strong else _NOTHING
    if result.kind not in _FOUND_IN_NATURE:
        is_slight = not is_strong and (result.images_with or 0) < _MOST
        return Judgement("fault", _SECOND_OPINION) if _is_foreign(result) and not is_slight else _DOUBT
    recognises = result.second_opinion.recognises if result.second_opinion else _WIPED_OUT
    if not is_strong or (result.kind == "contrast" and recognises < _WIPED_OUT):  # a blank image is rightly calm water
        return _NOTHING
    return Judgement("fault", _SECOND_OPINION) if recognises >= _RECOGNISES and _is_foreign(result) else _DOUBT


def _of_background(cue: Background, result: CueResult) -> Judgement:
    """In a scene the middle flips more than what lies around it, and so does a real object."""
    if cue.is_known:
        is_strong = _beats_rivals(result, 1) or result.flips.share >= STRONG
        return Judgement("fault", _OUTSIDE) if is_strong else _NOTHING
    if result.flips.share >= _STRONG_BACKGROUND and _beats_rivals(result, 1.1):
        return Judgement("fault", _SECOND_OPINION) if _is_foreign(result) else _DOUBT
    return _DOUBT if result.flips.share >= _OVERWHELMING_BACKGROUND and _beats_rivals(result, 0.8) else _NOTHING
