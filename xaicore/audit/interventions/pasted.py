"""Cues that are parts of images. They are added by pasting, and removed by covering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from xaicore.audit.interventions.base import Intervention
from xaicore.audit.pictures import Picture, Piece, covered, plane
from xaicore.data.pasting import overlay

_MOST_PIECES = 24
_MOST_VALUES = 4 << 20
"""Fewer pieces are kept of very large images."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Pasted(Intervention):
    donors: np.ndarray
    """N×H×W×C: some of the images in which the cue was found."""
    masks: np.ndarray
    """N×H×W×1, or N×H×W×C for a cue in some bands: where it lies in them."""

    @classmethod
    def of(cls, pieces: Sequence[Piece], **fields: Any) -> Self:
        count = min(_MOST_PIECES, max(3, _MOST_VALUES // pieces[0].donor.pixels.size))
        donors = np.stack([piece.donor.pixels for piece in pieces[:count]])
        return cls(donors=donors, masks=np.stack([piece.mask for piece in pieces[:count]]), **fields)

    @property
    def pieces(self) -> list[Piece]:
        return [Piece(Picture("", -1, donor), mask) for donor, mask in zip(self.donors, self.masks, strict=True)]

    @property
    def area(self) -> float:
        """The share of an image that it takes."""
        return float(np.mean([plane(mask).mean() for mask in self.masks]))

    def add(self, host: Picture, turn: int) -> np.ndarray:
        return self.in_its_shape(host, self.donors[turn % len(self.donors)], turn)

    def in_its_shape(self, host: Picture, source: np.ndarray, turn: int) -> np.ndarray:
        """Return the host with the pixels of ``source`` where the cue would go."""
        return overlay(host.pixels, source, self.masks[turn % len(self.masks)])

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        return covered(picture.pixels, mask, blank)

    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        """Paste another host's pixels in the cue's shape and place, since a seam alone can look like a road."""
        yield (self.in_its_shape(host, hosts[turn - 1].pixels, turn) for turn, host in enumerate(hosts))
