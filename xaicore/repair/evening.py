"""Making a cue say nothing about the class, by giving every image one version with it and one without."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xaicore.audit.interventions import Intervention, Property
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, Piece, plane, side_of, widened
from xaicore.audit.second_opinion import Describer
from xaicore.data.pasting import overlay

NO_LABEL = -1
_FORMS = 1 << 16
"""A cue takes one of its forms by a number below this."""
_MARGIN = 1 / 16
"""The share of an image's side that is pasted along with a cue as it was found."""


class Cue(NamedTuple):
    label: int
    intervention: Intervention


class Versions(NamedTuple):
    without: Picture
    """The image with no cue."""
    with_cue: Picture
    cue: Cue


def _pieces(cue: Cue, pictures: Sequence[Picture], masks: Sequence[np.ndarray | None]) -> list[Piece]:
    pairs = zip(pictures, masks, strict=True)
    return [Piece(picture, mask) for picture, mask in pairs if mask is not None and picture.label == cue.label]


@dataclass(frozen=True, eq=False)
class Evener:
    cues: Sequence[Cue]
    blank: np.ndarray
    describer: Describer | None
    rng: np.random.Generator

    def masks(self, cue: Cue, pictures: Sequence[Picture]) -> list[np.ndarray | None]:
        """Find the cue. Where another class has such a property or place, that is its own by nature, and stays."""
        labels = {each.label for each in pictures}
        if cue.intervention.is_in_every_image:
            labels = {cue.label}
        elif isinstance(cue.intervention, Property):
            labels = {cue.label, NO_LABEL}
        sought = [each for each in pictures if each.label in labels]
        found = dict(zip(sought, cue.intervention.detect(sought, self.describer), strict=True))
        return [found.get(picture) for picture in pictures]

    def added(self, cue: Cue, picture: Picture) -> Picture:
        pixels = cue.intervention.add(picture, int(self.rng.integers(_FORMS)))
        return replace(picture, pixels=pixels.astype(np.float32))

    def _added_in_any_form(self, cue: Cue, picture: Picture, found: Sequence[Piece]) -> Picture:
        """Half of the time, paste the cue as it lies in an image at hand.

        The audit holds few of its forms, and often only a part of each. A model would learn to ignore just those.
        """
        intervention = cue.intervention
        if not isinstance(intervention, Pasted) or self.rng.random() < 0.5:
            return self.added(cue, picture)
        pieces = found or intervention.pieces
        piece = pieces[int(self.rng.integers(len(pieces)))]
        margin = 0 if intervention.is_in_every_image else round(_MARGIN * side_of(piece.mask))
        return replace(picture, pixels=overlay(picture.pixels, piece.donor.pixels, widened(piece.mask, margin)))

    def removed(self, cue: Cue, picture: Picture, mask: np.ndarray, others: Sequence[Picture]) -> Picture:
        """A part that every image has, such as the background, is taken from one of the others."""
        intervention = cue.intervention
        donors = [other for other in others if other.label != cue.label] if intervention.is_in_every_image else []
        if donors and isinstance(intervention, Pasted):
            donor = donors[self.rng.integers(len(donors))]
            pixels = intervention.in_its_shape(picture, donor.pixels, int(self.rng.integers(_FORMS)))
        else:
            pixels = intervention.remove(picture, mask, self.blank)[-1]
        return replace(picture, pixels=pixels.astype(np.float32))

    def versions(self, pictures: Sequence[Picture]) -> list[Versions]:
        """Give each image one of the cues, whatever its class."""
        by_cue = [self.masks(cue, pictures) for cue in self.cues]
        found = [_pieces(cue, pictures, masks) for cue, masks in zip(self.cues, by_cue, strict=True)]
        return [
            self._versions(picture, masks, pictures, found) for picture, *masks in zip(pictures, *by_cue, strict=True)
        ]

    def _versions(
        self, picture: Picture, masks: Sequence[np.ndarray | None], others: Sequence[Picture], found: list[list[Piece]]
    ) -> Versions:
        without = picture
        for cue, mask in zip(self.cues, masks, strict=True):
            if mask is not None:
                without = self.removed(cue, without, mask, others)
        which = int(self.rng.integers(len(self.cues)))
        cue, is_heads = self.cues[which], self.rng.random() < 0.5

        # No edit is perfect, so every class must show its traces, or those would become the next shortcut.
        # Half of the carriers get our cue in place of their own, and half of the others get it and lose it again.
        if masks[which] is not None:
            return Versions(without, picture if is_heads else self._added_in_any_form(cue, without, found[which]), cue)
        with_cue = self._added_in_any_form(cue, without, found[which])
        changed = plane(with_cue.pixels != without.pixels)[..., None]
        if is_heads and changed.any():
            without = self.removed(cue, with_cue, changed, others)
        return Versions(without, with_cue, cue)
