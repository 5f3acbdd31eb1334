"""One class under one or several models: find its cues, and test each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from xaicore.audit import regions
from xaicore.audit.cues import Cue, Picture, plane, side_of, strongest, widened
from xaicore.audit.examiner import Examiner
from xaicore.audit.recurring import Search
from xaicore.audit.trial import Trial
from xaicore.records import CueResult

CUES_A_CLASS = 10
"""About the most that are tried, for which the intervals allow."""
_IMAGES_FOR_BANDS = 4000


@dataclass(frozen=True, eq=False)
class Images:
    """Cues are found in the first two, and tested on the last two."""

    own: Sequence[Picture]
    others: Sequence[Picture]
    own_held: Sequence[Picture]
    others_held: Sequence[Picture]
    centred: bool = False


def _blind_to(trial: Trial, mark: Cue) -> Trial:
    """With no heat on or around a mark, which would otherwise be every other cue's control, and its region."""

    def cooled(picture: Picture, mask: np.ndarray | None) -> Picture:
        if mask is None or picture.heat is None:
            return picture
        return replace(
            picture, heat=np.where(plane(widened(mask, side_of(mask) // 10)), min(0, picture.heat.min()), picture.heat)
        )

    return replace(trial, mapped=list(map(cooled, trial.mapped, mark.locate(trial.mapped))))


def _tested(trial: Trial, images: Images) -> dict[Cue, CueResult]:
    """``trial.mapped`` are the first of the class's images, with their maps."""
    own, model = [*trial.mapped, *images.own[len(trial.mapped) :]], trial.examiner.model
    found = Search(own, images.others, model.preprocessor.display.names).cues()
    marks = [
        replace(cue, artefact="") if regions.is_the_object(cue, images.centred) else cue
        for cue in found
        if cue.kind == "mark"
    ]
    tested = {cue: trial.run(cue) for cue in marks}
    if proved := [cue for cue in marks if tested[cue].moves]:
        trial = reduce(_blind_to, proved, trial)
        tested |= {cue: trial.run(cue) for cue in marks if cue not in proved}
    answered = [
        p for p, said in zip(trial.mapped, trial.examiner.predicted(trial.mapped), strict=True) if said == trial.label
    ]
    pieces = []
    for picture in answered:
        masks = [plane(mask)[..., None] for cue in marks for mask in cue.locate([picture]) if mask is not None]
        pieces.append(strongest(picture, regions.AREA, np.logical_or.reduce(masks) if masks else None))
    leant_on = int(np.argmin(band_shares(trial, own)[:-1])) if _has_bands(trial) else None
    rest = [
        *(cue for cue in found if cue.kind != "mark"),
        *regions.at_one_place(own, pieces),
        *regions.alike(trial.examiner, pieces),
        *regions.parts(own, images.centred, leant_on, model.preprocessor.display.names),
    ]
    return tested | {cue: trial.run(cue) for cue in rest}


def _has_bands(trial: Trial) -> bool:
    return trial.examiner.model.preprocessor.framing.sensor and trial.examiner.model.preprocessor.framing.bands > 1


def band_shares(trial: Trial, pictures: Sequence[Picture]) -> list[float]:
    some = pictures[: max(4, min(24, _IMAGES_FOR_BANDS // len(trial.examiner.blank)))]
    return trial.bands(some) if some and _has_bands(trial) else []


def _without_echoes(tested: dict[Cue, CueResult]) -> dict[Cue, CueResult]:
    """A border or a band that moves the answer because a suspect mark lies in it is that mark again."""
    marks = [cue for cue, result in tested.items() if result.suspect and cue.kind == "mark"]

    def holds(cue: Cue, mark: Cue) -> bool:
        places = {piece.donor.name: piece.mask for piece in mark.pieces}
        shares = [(mask & places[d.name]).sum() / places[d.name].sum() for d, mask in cue.pieces if d.name in places]
        return bool(shares) and np.mean(shares) > 0.2

    def by_chance(cue: Cue, result: CueResult) -> bool:
        """A few images agree somewhere in any set."""
        return cue.kind == "mark" and not result.moves and result.flips.share < 0.15 and (result.images_with or 0) < 0.7

    tested = {cue: result for cue, result in tested.items() if not by_chance(cue, result)}
    return {
        cue: result
        for cue, result in tested.items()
        if cue in marks or not (result.moves and any(holds(cue, mark) for mark in marks))
    }


def audit(
    examiners: Sequence[Examiner], mapped: Sequence[Sequence[Picture]], images: Images, classes: int
) -> list[tuple[list[CueResult], list[float]]]:
    """For each model, its cues, the suspect first, and its bands. What is suspect under one is tested on all."""
    label, tried = images.own[0].label, CUES_A_CLASS * classes
    trials = [
        Trial(each, label, maps, images.own_held, images.others_held, tried)
        for each, maps in zip(examiners, mapped, strict=True)
    ]
    tested = [_without_echoes(_tested(trial, images)) for trial in trials]
    suspects = {cue.name: cue for each in reversed(tested) for cue, result in each.items() if result.suspect}
    found = []
    for trial, own in zip(trials, tested, strict=True):
        results = [replace(own.get(cue) or trial.run(cue), by_class=trial.by_class(cue)) for cue in suspects.values()]
        results += [result for cue, result in own.items() if cue.name not in suspects]
        unique = {
            result.name: result
            for result in sorted(results, key=lambda result: (result.suspect, np.nan_to_num(result.flips.share)))
        }
        ordered = sorted(
            unique.values(),
            key=lambda result: (
                not result.suspect,
                not result.by_class,
                -np.nan_to_num(result.flips.share - result.control_flips.share),
            ),
        )
        found.append((ordered, band_shares(trial, images.own_held)))
    return found
