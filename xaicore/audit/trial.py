"""Testing a cue on the model, with images that played no part in finding it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaicore.audit.examiner import NO_ANSWER, Examiner
from xaicore.audit.interventions import Background, Intervention, Place, Property
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import REGION_AREA, Picture, Piece, covered, hottest_piece
from xaicore.audit.rates import mcnemar, rate
from xaicore.audit.second_opinion import Describer
from xaicore.data.pasting import overlay
from xaicore.records import CueResult, Rate

LEAST_FLIPS = 0.3
_TIMES_CONTROL = 1.5
_FIRST_HOSTS = 24
_PROMISING = 0.2
"""A cue that flips less than this share of the first hosts gets no more."""
_FIRST_CARRIERS = 12
_ALPHA_OF_LOSS = 0.01
"""This is not shared among the cues, since a loss raises no more than a doubt, and a class has few images to lose."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """Outcomes are arrays with a number for each image: 1 if it gets the class, 0 if not, and NaN without an answer."""

    examiner: Examiner
    describer: Describer | None
    label: int
    mapped: Sequence[Picture]
    """Images of the class with their maps. Their hottest regions are the cue's rivals."""
    own: Sequence[Picture]
    others: Sequence[Picture]
    alpha: float
    """The significance level of one test."""

    @cached_property
    def hosts(self) -> list[Picture]:
        """The other classes' images that do not get the class as they are."""
        predicted = self.examiner.predicted(self.others)
        return [host for host, said in zip(self.others, predicted, strict=True) if said not in (self.label, NO_ANSWER)]

    def gets_class(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return self._outcomes(self.examiner.answers(images))

    def _outcomes(self, answers: np.ndarray) -> np.ndarray:
        return np.where(answers == NO_ANSWER, np.nan, answers == self.label)

    def carriers(self, cue: Intervention, pictures: Sequence[Picture]) -> list[Piece]:
        masks = cue.detect(pictures, self.describer)
        return [Piece(picture, mask) for picture, mask in zip(pictures, masks, strict=True) if mask is not None]

    def run(self, cue: Intervention, removal_counts: bool = False) -> "Tried":
        """Add the cue to the hosts, do the same with its controls, and remove it from the class's own images.

        With ``removal_counts``, a property is removed from all of them however few hosts it flips, with a control.
        """
        flips = self._flips(cue, range(min(_FIRST_HOSTS, len(self.hosts))))
        is_promising = np.nansum(flips) >= max(1, _PROMISING * len(flips))
        if is_promising:
            flips = np.append(flips, self._flips(cue, range(len(flips), len(self.hosts))))
        hosts = self.hosts[: len(flips)]
        control = max(map(self.gets_class, cue.controls(hosts)), key=np.nansum)
        rivals = self._rivals(cue) if is_promising else []

        carriers = self.carriers(cue, self.own)
        removal_counts = removal_counts and isinstance(cue, Property)
        tested = carriers if is_promising or removal_counts else carriers[:_FIRST_CARRIERS]
        found = self._outcomes(self.examiner.predicted([piece.donor for piece in tested]))
        without = self._by_version(cue.remove(*piece, self.examiner.blank) for piece in tested)
        spared = self._by_version(covered(donor.pixels, mask, self.examiner.blank) for donor, mask in rivals)
        is_needed = False
        if removal_counts and isinstance(cue, Property) and tested:
            spared = self._by_version([cue.renewed(piece.donor, turn)] for turn, piece in enumerate(tested))
            is_needed = _are_lost(found, without[:, -1], spared[:, -1])

        flip_rate, control_rate = self._rate(flips), self._rate(control)
        result = CueResult(
            id=cue.id,
            name=cue.name,
            kind=cue.kind,
            images_with=len(carriers) / len(self.own) if self.own else None,
            flips=flip_rate,
            control_flips=control_rate,
            rival_flips=self._rate(self._rival_flips(cue, hosts, rivals)),
            found_with=self._rate(found),
            found_without=self._rate(without.mean(axis=1)),
            control_found=self._rate(spared.mean(axis=1)),
            by_fill=tuple(self._rate(column).share for column in without.T) if tested else (),
            moves=bool(flip_rate.share >= max(LEAST_FLIPS, _TIMES_CONTROL * control_rate.share)),
            is_clear=mcnemar(flips, control) < self.alpha,
            is_needed=is_needed,
        )
        flipped_first = np.argsort(flips != 1, kind="stable").tolist()
        lost_first = np.argsort((found != 1) | (without[:, -1] != 0), kind="stable").tolist()
        return Tried(cue, result, flipped_first, [tested[index] for index in lost_first])

    def _rate(self, outcomes: np.ndarray) -> Rate:
        return rate(outcomes, self.alpha)

    def _flips(self, cue: Intervention, turns: range) -> np.ndarray:
        return self.gets_class(cue.add(self.hosts[turn], turn) for turn in turns)

    def _by_version(self, versions: Iterable[list[np.ndarray]]) -> np.ndarray:
        """Return images × versions outcomes, for images that each come in equally many versions."""
        counts = []

        def each() -> Iterable[np.ndarray]:
            for of_one_image in versions:
                counts.append(len(of_one_image))
                yield from of_one_image

        outcomes = self.gets_class(each())
        return outcomes.reshape(len(counts), max(counts, default=1))

    def _rivals(self, cue: Intervention) -> list[Piece]:
        """Return the hottest regions outside a pasted cue, about as large as it is."""
        if not isinstance(cue, Pasted):
            return []
        area = min(cue.area, 1 - cue.area) if isinstance(cue, Place) else min(cue.area, REGION_AREA)
        masks = cue.detect(self.mapped, self.describer)
        return [hottest_piece(picture, area, mask) for picture, mask in zip(self.mapped, masks, strict=True)]

    def _rival_flips(self, cue: Intervention, hosts: Sequence[Picture], rivals: Sequence[Piece]) -> np.ndarray:
        if not rivals:
            return np.empty(0)
        if isinstance(cue, Background):
            return self.gets_class(cue.with_middle(host, turn) for turn, host in enumerate(hosts))
        pieces = (rivals[turn % len(rivals)] for turn in range(len(hosts)))
        pasted = (overlay(host.pixels, donor.pixels, mask) for host, (donor, mask) in zip(hosts, pieces, strict=True))
        return self.gets_class(pasted)

    def by_class(self, cue: Intervention) -> list[tuple[int, int, float, float, float]]:
        """Return each class's recall as its images are, with the cue on all of them, and with it on none."""
        pictures = [*self.own, *self.others]
        labels = np.array([picture.label for picture in pictures])
        may_carry = self.own if cue.is_in_every_image else pictures
        masks = dict(self.carriers(cue, may_carry))
        carries = np.array([picture in masks for picture in pictures])

        as_they_are = (self.examiner.predicted(pictures) == labels).astype(float)
        with_it = as_they_are.copy()
        added = (cue.add(picture, turn) for turn, picture in enumerate(pictures) if picture not in masks)
        with_it[~carries] = self.examiner.answers(added) == labels[~carries]
        without = as_they_are.copy()
        removed = (cue.remove(picture, mask, self.examiner.blank)[-1] for picture, mask in masks.items())
        without[carries] = self.examiner.answers(removed) == labels[carries]

        rows = []
        for label in np.unique(labels).tolist():
            mine = labels == label
            recalls = (float(found[mine].mean()) for found in (as_they_are, with_it, without))
            rows.append((label, int(mine.sum()), next(recalls), next(recalls), next(recalls)))
        return rows

    def bands(self, pictures: Sequence[Picture]) -> list[float]:
        """Return the share of those images that still get the class with each band blanked, and last with none."""
        blank = self.examiner.blank
        bands = np.arange(len(blank))
        blanked = (
            np.where(bands == band, blank, picture.pixels) for band in range(len(blank) + 1) for picture in pictures
        )
        return (self.gets_class(blanked) == 1).reshape(len(blank) + 1, -1).mean(axis=1).tolist()


def _are_lost(found: np.ndarray, without: np.ndarray, control: np.ndarray) -> bool:
    loses_half = np.nansum(without) <= min(np.nansum(found), np.nansum(control)) / 2
    return bool(loses_half and mcnemar(control, without) < _ALPHA_OF_LOSS)


@dataclass(frozen=True, eq=False)
class Tried:
    """A cue with its figures, and the images that show them best."""

    cue: Intervention
    result: CueResult
    turns: list[int]
    """Places among the trial's hosts. Those that flipped come first."""
    carriers: list[Piece]
    """Held-out images of the class. Those that were lost without the cue come first."""
