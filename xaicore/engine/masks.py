"""How methods and metrics ask for masked copies of an image: in a few bytes each, which the device expands."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

WHOLE = "whole"
"""The key of the untouched image."""


@dataclass(frozen=True, eq=False)
class Shared:
    """An array that many requests use. It is hashed once, and sent to the device once."""

    values: np.ndarray
    sent: dict[torch.device, Tensor] = field(default_factory=dict)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha1(np.ascontiguousarray(self.values).data, usedforsecurity=False).digest()


Fill = Shared | Callable[[Tensor, Tensor], Tensor] | None
"""What stands in for hidden pixels: a C×H×W image, a function of the image and N×1×H×W masks, or None for blank."""


@dataclass(frozen=True, eq=False)
class Masks:
    """A request for one masked copy for each of the ``rows``, which each subclass reads in its own way."""

    rows: np.ndarray
    basis: Shared | None = None
    """An H×W array that the rows refer to, for the subclasses that need one."""
    fill: Fill = None

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Return N×H×W masks: 1 where a pixel stays, and 0 where it is hidden. The tensors are on the device."""
        raise NotImplementedError

    def keeps_everything(self) -> np.ndarray:
        """Say for each row whether it is known to keep every pixel."""
        return np.zeros(len(self.rows), bool)

    def keeps_nothing(self) -> np.ndarray:
        """Say for each row whether it is known to hide every pixel."""
        return np.zeros(len(self.rows), bool)

    def keys(self) -> list[Any]:
        """Return the key by which each copy's answer is remembered.

        The untouched image and the wholly hidden one have the same key in every subclass, so their answers are shared.
        """
        fill = self.fill.digest if isinstance(self.fill, Shared) else self.fill
        basis = self.basis.digest if self.basis else None
        kind = (type(self), basis, fill)
        keys: list[Any] = []
        for row, everything, nothing in zip(self.rows, self.keeps_everything(), self.keeps_nothing(), strict=True):
            if everything:
                keys.append(WHOLE)
            elif nothing:
                keys.append(("nothing", fill))
            else:
                keys.append((kind, row.tobytes()))
        return keys


class Segments(Masks):
    """``basis`` labels each pixel from 0 without gaps, and a row of bools says which segments stay."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        labels = basis.long().view(1, -1).expand(len(rows), -1)
        return rows.float().gather(1, labels).view(-1, *shape)

    def keeps_everything(self) -> np.ndarray:
        return np.all(self.rows, axis=1)

    def keeps_nothing(self) -> np.ndarray:
        return ~np.any(self.rows, axis=1)


class Boxes(Masks):
    """A row is the top, left, bottom and right of a box that is hidden. The last two lie just outside it."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        top, left, bottom, right = rows.split(1, dim=1)
        y = torch.arange(shape[0], device=rows.device)
        x = torch.arange(shape[1], device=rows.device)
        above_or_below = ((y < top) | (y >= bottom)).float()
        beside = ((x < left) | (x >= right)).float()
        return torch.maximum(above_or_below[:, :, None], beside[:, None, :])


class Pixels(Masks):
    """A row lists the pixels that are hidden, as indices into the flattened image."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        flat = torch.ones(len(rows), shape[0] * shape[1], device=rows.device)
        return flat.scatter_(1, rows, 0).view(-1, *shape)


class Ordered(Masks):
    """``basis`` gives each pixel's rank, and a row is the start and the stop of the range of ranks that stay."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        start = rows[:, 0, None, None].to(basis)
        stop = rows[:, 1, None, None].to(basis)
        return ((basis >= start) & (basis < stop)).float()

    def _pixels_kept(self) -> np.ndarray:
        return self.rows[:, 1] - self.rows[:, 0]

    def keeps_everything(self) -> np.ndarray:
        assert self.basis
        return self._pixels_kept() == self.basis.values.size

    def keeps_nothing(self) -> np.ndarray:
        return self._pixels_kept() == 0


class Soft(Masks):
    """A row is a grid of values from 0 to 1. Unless it has the image's size, it is enlarged bilinearly."""

    def kept(self, rows: Tensor, basis: Tensor, shape: tuple[int, ...]) -> Tensor:
        if rows.shape[1:] == shape:
            return rows
        return functional.interpolate(rows[:, None].float(), shape, mode="bilinear")[:, 0]

    def keeps_everything(self) -> np.ndarray:
        return np.all(self.rows == 1, axis=(1, 2))

    def keeps_nothing(self) -> np.ndarray:
        return ~np.any(self.rows, axis=(1, 2))


def plain(keep: bool, fill: Fill = None) -> Masks:
    """Ask for one copy, which keeps either the whole image or none of it."""
    return Soft(np.full((1, 1, 1), keep), fill=fill)


def leading(order: Shared, counts: np.ndarray | list[int], keep: bool, fill: Fill = None) -> Masks:
    """Ask for a copy for each count, which keeps only so many top-ranked pixels or, without ``keep``, all the others.

    ``order`` gives each pixel's rank from 0.
    """
    if keep:
        starts, stops = np.broadcast_arrays(0, counts)
    else:
        starts, stops = np.broadcast_arrays(counts, order.values.size)
    return Ordered(np.stack([starts, stops], axis=1), basis=order, fill=fill)
