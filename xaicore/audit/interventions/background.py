"""The background: all but the object that the dataset marks, or without masks all but the middle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.foreground import object_or_middle
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, Piece, Searched, blurred, side_of
from xaicore.audit.second_opinion import Describer
from xaicore.data.pasting import overlay
from xaicore.sizes import size_of


def _around(picture: Picture) -> np.ndarray | None:
    mask = ~object_or_middle(picture)[..., None]
    return mask if mask.any() else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Background(Pasted):
    kind = "background"
    is_in_every_image = True

    is_known: bool
    """The dataset says where its objects are."""

    @classmethod
    def find(cls, searched: Searched) -> Self | None:
        marked = [picture for picture in searched.own if picture.is_marked]
        masks = {picture: _around(picture) for picture in marked or searched.own}
        pieces = [Piece(picture, mask) for picture, mask in masks.items() if mask is not None]
        return cls.of(pieces, is_known=bool(marked) or searched.is_centred) if pieces else None

    @property
    def name(self) -> str:
        return "background" if self.is_known else "background around the middle"

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        return [_around(picture) for picture in pictures]

    def in_its_shape(self, host: Picture, source: np.ndarray, turn: int) -> np.ndarray:
        """The host keeps its own object."""
        return self._blended(host, source, self.masks[turn % len(self.masks)] & ~object_or_middle(host)[..., None])

    def with_middle(self, host: Picture, turn: int) -> np.ndarray:
        """Return the host with all of a donor but its background."""
        turn %= len(self.masks)
        return self._blended(host, self.donors[turn], ~self.masks[turn])

    def in_the_middle(self, host: Picture, turn: int) -> np.ndarray:
        """Return the host with a donor's corners in place of its middle. Those of a scene show its class too."""
        turn %= len(self.masks)
        turned_inside_out = np.roll(self.donors[turn], np.floor_divide(size_of(host.pixels), 2), (0, 1))
        return self._blended(host, turned_inside_out, ~self.masks[turn])

    def _blended(self, host: Picture, source: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Around a mere middle the seam is soft, since a model may take a sharp ring for a road or a tank."""
        if self.is_known:
            return overlay(host.pixels, source, mask)
        share = blurred(mask.astype(np.float32), side_of(mask) / 32)
        return share * source + (1 - share) * host.pixels
