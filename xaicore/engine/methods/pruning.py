"""Shrinking a sufficient region, by taking off the fragments that the class does not need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from xaicore.engine.masks import Soft
from xaicore.engine.methods.keeps_class import KeepsClass
from xaicore.engine.methods.solid_regions import solid

_FIRST_FRAGMENTS = 12
"""The number of fragments along the region's outline. It grows by half after each round that removes nothing."""
_JOINT_REMOVALS = 4
"""The model calls that a round keeps back for removing several fragments at once."""
_MOST_FAILED_ROUNDS = 4
"""Pruning ends after so many rounds in a row that remove nothing."""


class _Removal(NamedTuple):
    removed: np.ndarray
    remainder: np.ndarray


def prune(keeps_class: KeepsClass, region: np.ndarray, calls: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield ever smaller H×W regions that keep the class, until the method has made ``calls`` model calls in all."""
    output = keeps_class.output
    fragment_count = _FIRST_FRAGMENTS
    failed_rounds = 0
    while calls - output.calls >= _JOINT_REMOVALS and failed_rounds < _MOST_FAILED_ROUNDS and region.any():
        removals = _removals(region, _fragments(region, fragment_count, rng))
        affordable = max(2, calls - output.calls - _JOINT_REMOVALS)
        dispensable = _dispensable(keeps_class, region, removals[:affordable])
        smaller = _smallest_remainder(keeps_class, region, dispensable, calls)
        if smaller is None:
            fragment_count += fragment_count // 2
            failed_rounds += 1
        else:
            region = smaller
            failed_rounds = 0
            yield region


def _fragments(region: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return what may be taken off: each of several pieces, and the Voronoi cells of ``count`` points of the outline.

    Further points lie inside the region. Their cells stay, and keep the others from reaching deep into it.
    """
    labels, piece_count = ndimage.label(region)
    pieces = [labels == label for label in range(1, piece_count + 1)] if piece_count > 1 else []
    inside = np.argwhere(region)
    outline = np.argwhere(region & ~ndimage.binary_erosion(region))
    centres = np.concatenate([rng.choice(outline, count), rng.choice(inside, count // 2)])
    _, nearest_centre = KDTree(centres).query(inside)
    cells = np.full(region.shape, -1)
    cells[region] = nearest_centre
    return pieces + [cells == cell for cell in range(count)]


def _removals(region: np.ndarray, fragments: list[np.ndarray]) -> list[_Removal]:
    """Take each fragment off by itself. Leave out those that leave no solid region, or none that is smaller."""
    area = region.sum()
    removals = []
    for fragment in fragments:
        remainder = solid(region & ~fragment)
        if 0 < remainder.sum() < area:
            removals.append(_Removal(fragment, remainder))
    return removals


def _dispensable(keeps_class: KeepsClass, region: np.ndarray, removals: list[_Removal]) -> list[np.ndarray]:
    """Return the fragments that can each go alone, starting with the one that costs the least margin for its area."""
    if not removals:
        return []
    remainders = [removal.remainder for removal in removals]
    outcomes = keeps_class(Soft(np.stack([region, *remainders])))
    still_passes = outcomes.passes[1:]
    margins_lost = outcomes.margins[0] - outcomes.margins[1:]
    areas_lost = [region.sum() - remainder.sum() for remainder in remainders]
    cheapest_first = np.argsort(margins_lost / areas_lost, kind="stable")
    return [removals[index].removed for index in cheapest_first if still_passes[index]]


def _smallest_remainder(
    keeps_class: KeepsClass, region: np.ndarray, fragments: list[np.ndarray], calls: int
) -> np.ndarray | None:
    """Take off ever more of the fragments, in their order. Return the last remainder that keeps the class, if any."""
    if not fragments:
        return None
    removals = _removals(region, list(np.logical_or.accumulate(fragments)))
    # The first remainder lacks only one fragment, so its answer is known and costs no call.
    affordable = calls - keeps_class.output.calls + 1
    count = min(len(removals), _JOINT_REMOVALS, affordable)
    evenly_spread = np.unique(np.linspace(0, len(removals) - 1, count).round().astype(int))
    remainders = np.stack([removals[index].remainder for index in evenly_spread])
    passes = keeps_class(Soft(remainders)).passes
    for remainder in remainders[passes][::-1]:
        if keeps_class(Soft(remainder[None]), exact=True).passes[0]:
            return remainder.copy()
    return None
