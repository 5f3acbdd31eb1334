"""A cue: something that images of a class have in common, which can be put on others and taken off them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from xaicore.data.pasting import overlay
from xaicore.engine.fills import from_neighbours
from xaicore.sizes import size_of


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    label: int
    pixels: np.ndarray
    """H×W×C floats, with blank in place of no-data."""
    region: np.ndarray | None = None
    """The object, where the dataset marks it."""
    heat: np.ndarray | None = None
    """The smoothed map of its own class, where one was made."""


class Piece(NamedTuple):
    donor: Picture
    mask: np.ndarray
    """H×W×C, or H×W×1 for all bands."""


@dataclass(frozen=True, eq=False)
class Cue:
    kind: str
    name: str
    pieces: Sequence[Piece]
    """From the images that it was found in."""
    locate: Callable[[Sequence[Picture]], list[np.ndarray | None]]
    """Its mask in each image that carries it."""
    artefact: str = ""
    recurs: bool = False
    """Nearly unchanged. It needs no more room than it has, so its controls are not made larger to match."""
    added: np.ndarray | None = None
    """For a cue that lies over the whole image: what it adds to each pixel."""
    spare: Callable[[Picture], np.ndarray] | None = None
    """The part of a host that is left as it is."""

    def pasted(self, host: Picture, turn: int, source: np.ndarray | None = None) -> np.ndarray:
        """With another ``source`` of pixels, only the cue's shape and place are kept."""
        if self.added is not None:
            return host.pixels + self.added
        donor, mask = self.pieces[turn % len(self.pieces)]
        mask = mask & ~self.spare(host)[..., None] if self.spare else mask
        return overlay(host.pixels, donor.pixels if source is None else source, mask)

    def stand_ins(self, hosts: Sequence[Picture]) -> Iterator[Iterator[np.ndarray]]:
        """Other pixels in its shape and place, for each host.

        A seam alone can look like a road, and a model may mind one place most, whatever of the class lies there.
        """
        if self.added is None:
            yield (self.pasted(host, turn, hosts[turn - 1].pixels) for turn, host in enumerate(hosts))
        if self.kind in ("place", "border"):
            donors = (self.pieces[turn % len(self.pieces)].donor.pixels for turn in range(len(hosts)))
            moved = (np.roll(values, np.floor_divide(size_of(values), 2), (0, 1)) for values in donors)
            yield (
                self.pasted(host, turn, source) for turn, (host, source) in enumerate(zip(hosts, moved, strict=True))
            )

    def removed(self, picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
        if self.added is not None:
            return [picture.pixels - self.added] * 2
        # Letters that are painted over stroke by stroke can still be read.
        return covered(picture, widened(mask, max(1, side_of(mask) // 32)) if self.recurs else mask, blank)


def side_of(image: np.ndarray) -> int:
    """Return the side of a square as large as the image, by which margins and blurs are measured."""
    return round(size_of(image).area ** 0.5)


def plane(mask: np.ndarray) -> np.ndarray:
    """H×W: where any band has it."""
    return np.asarray(mask.any(axis=2))


def widened(mask: np.ndarray, by: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, (2 * by + 1, 2 * by + 1, 1))


def covered(picture: Picture, mask: np.ndarray, blank: np.ndarray) -> list[np.ndarray]:
    """With blank, and from the neighbouring pixels. A band that is covered whole has none."""
    x, keep = (
        torch.tensor(np.moveaxis(values, 2, 0), dtype=torch.float32) for values in (picture.pixels - blank, ~mask)
    )
    nearby = from_neighbours(x, keep[None])[0].permute(1, 2, 0).numpy() + blank
    return [overlay(picture.pixels, fill, mask) for fill in (blank, nearby)]


def everywhere(mask: np.ndarray) -> Callable[[Sequence[Picture]], list[np.ndarray | None]]:
    """For a cue that is a place, which every image has."""
    return lambda pictures: [mask] * len(pictures)


def strongest(picture: Picture, area: float, outside: np.ndarray | None = None) -> Piece:
    """The rectangle of that share of the image in which its map is hottest, less what lies in ``outside``."""
    assert picture.heat is not None
    heat = picture.heat
    free = np.ones(heat.shape, bool) if outside is None else ~plane(widened(plane(outside)[..., None], 1))
    free = free if free.any() else ~free  # a cue that lies over everything has no outside
    height, width = (min(side, max(2, round(side * area**0.5))) for side in heat.shape)
    sums = np.pad(np.where(free, heat, min(0, heat.min())).cumsum(axis=0).cumsum(axis=1), (1, 0))
    inside = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    top, left = np.unravel_index(inside.argmax(), inside.shape)
    mask = np.zeros_like(free)
    mask[top : top + height, left : left + width] = True
    return Piece(picture, (mask & free if (mask & free).any() else mask)[..., None])


def place_of(mask: np.ndarray) -> str:
    """In words, to follow a noun."""
    flat = plane(mask)
    top, left = (side // 4 for side in flat.shape)
    rows, columns = (np.flatnonzero(flat.any(axis=axis)) / flat.shape[1 - axis] for axis in (1, 0))
    if min(np.ptp(rows), np.ptp(columns)) > 0.8:
        return "all over" if flat[top:-top, left:-left].any() else "around the edge"
    down, across = (int(3 * (places[0] + places[-1]) / 2) for places in (rows, columns))
    words = f"{('top', '', 'bottom')[down]} {('left', '', 'right')[across]}".strip()
    return f"at the {words}" if words else "in the middle"
