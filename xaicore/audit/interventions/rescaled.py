"""A cue that was found at another image size, for comparing two models whose inputs differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xaicore.audit.interventions.base import Intervention
from xaicore.audit.pictures import Picture
from xaicore.audit.second_opinion import Describer
from xaicore.data import pixels
from xaicore.data.pasting import overlay
from xaicore.sizes import Size, size_of


def _resized_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    return pixels.resize(mask.astype(np.float32), size, "bilinear") >= 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Rescaled(Intervention):
    """Edits an image at the cue's own size, and takes over the pixels that changed."""

    cue: Intervention
    size: Size

    @property
    def id(self) -> str:
        return self.cue.id

    @property
    def name(self) -> str:
        return self.cue.name

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.cue.kind

    @property
    def is_in_every_image(self) -> bool:  # type: ignore[override]
        return self.cue.is_in_every_image

    def _at_its_size(self, picture: Picture) -> Picture:
        region = None if picture.region is None else _resized_mask(picture.region[..., None], self.size)[..., 0]
        return Picture(picture.name, picture.label, pixels.resize(picture.pixels, self.size), region)

    def _taken_over(self, picture: Picture, before: Picture, after: np.ndarray) -> np.ndarray:
        size = size_of(picture.pixels)
        return overlay(picture.pixels, pixels.resize(after, size), _resized_mask(after != before.pixels, size))

    def detect(self, pictures: Sequence[Picture], describer: Describer | None) -> list[np.ndarray | None]:
        masks = self.cue.detect([self._at_its_size(picture) for picture in pictures], describer)
        return [
            None if mask is None else _resized_mask(mask, size_of(picture.pixels))
            for picture, mask in zip(pictures, masks, strict=True)
        ]

    def add(self, host: Picture, turn: int) -> np.ndarray:
        before = self._at_its_size(host)
        return self._taken_over(host, before, self.cue.add(before, turn))

    def remove(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        before = self._at_its_size(picture)
        versions = self.cue.remove(before, _resized_mask(mask, self.size), blank)
        return [self._taken_over(picture, before, after) for after in versions]

    def controls(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        befores = [self._at_its_size(host) for host in hosts]
        for control in self.cue.controls(befores):
            yield map(self._taken_over, hosts, befores, control)
