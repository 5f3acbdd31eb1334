"""Cues that are a fixed part of the image, whatever lies there: the place where the maps are hottest, or the border."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import REGION_AREA, Picture, Piece, Searched, hottest, place_of, side_of
from xaicore.audit.second_opinion import Describer
from xaicore.sizes import size_of

_LEAST_PIECES = 3
_LEAST_SHARE = 0.4


def _border(image: np.ndarray) -> np.ndarray:
    width = max(1, side_of(image) // 16)
    mask = np.ones((*size_of(image), 1), bool)
    mask[width:-width, width:-width] = False
    return mask


def _holds_the_object(piece: Piece) -> bool:
    """The maps may agree on a place only because the marked object happens to lie there in those images."""
    region = piece.donor.region
    return region is not None and piece.donor.is_marked and bool(piece.mask[region].mean() > 0.25)


@dataclass(frozen=True, eq=False, kw_only=True)
class Place(Pasted):
    kind = "place"
    is_in_every_image = True

    @classmethod
    def hottest(cls, pieces: Sequence[Piece]) -> Self | None:
        """Return where the hottest regions of the class's maps lie, if many do lie at one place."""
        if len(pieces) <= _LEAST_PIECES:
            return None
        mask = hottest(np.mean([piece.mask[..., 0] for piece in pieces], axis=0), REGION_AREA)
        there = [Piece(piece.donor, mask) for piece in pieces if piece.mask[mask].mean() > 0.5]
        there = [piece for piece in there if not _holds_the_object(piece)]
        return cls.of(there) if len(there) >= max(_LEAST_PIECES, _LEAST_SHARE * len(pieces)) else None

    @property
    def name(self) -> str:
        return f"region {place_of(self.masks[0])}"

    @property
    def is_at_the_edge(self) -> bool:
        return bool((self.masks[0] & _border(self.masks[0])).any())

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        return [self.masks[0]] * len(pictures)

    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        """Also paste another part of the same donor there, since a model may mind one place most."""
        yield from super().controls(hosts)
        moved = np.roll(self.donors, np.floor_divide(size_of(self.donors[0]), 2), (1, 2))
        yield (self.in_its_shape(host, moved[turn % len(moved)], turn) for turn, host in enumerate(hosts))


class Border(Place):
    kind = "border"

    @classmethod
    def find(cls, searched: Searched) -> Self:
        mask = _border(searched.own[0].pixels)
        return cls.of([Piece(picture, mask) for picture in searched.own])

    @property
    def name(self) -> str:
        return "border"
