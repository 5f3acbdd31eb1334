"""One whole band of sensor data. It is tested so that a reader sees what it does, and is never suspect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import Picture, Piece, Searched
from xaicore.audit.second_opinion import Describer


@dataclass(frozen=True, eq=False, kw_only=True)
class Band(Pasted):
    kind = "band"
    is_in_every_image = True

    band_name: str

    @classmethod
    def numbered(cls, band: int, searched: Searched) -> Self:
        mask = np.broadcast_to(np.arange(searched.bands) == band, (*searched.size, searched.bands))
        return cls.of([Piece(picture, mask) for picture in searched.own], band_name=searched.band_names[band])

    @property
    def name(self) -> str:
        return f"whole of {self.band_name}"

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        return [self.masks[0]] * len(pictures)
