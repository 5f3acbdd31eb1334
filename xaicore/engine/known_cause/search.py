"""Pasting two pieces on a host until the model confirms that each is the cause of its own class."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, permutations

import numpy as np
from scipy import ndimage

from xaicore.data.pasting import Region, Square, random_outline
from xaicore.data.pixels import as_float
from xaicore.draws import generator
from xaicore.engine.known_cause.pool import Piece, Pool
from xaicore.records import PastedPicture, Sample

SIDES = (0.28, 0.46)
"""Of the square around a piece, as shares of the image's side."""
MARGIN = 3
"""A piece must lift its class by this many times what the other piece does."""
_LAYOUTS, _FIRST_PIECES, _PAIRS_A_LAYOUT = 16, 4, 3
_IN_PLACE_EVERY = 3  # layouts
_UNDECIDED = 0.1  # of the scale


def layout(side: int, rng: np.random.Generator) -> tuple[Region, Region]:
    """Two regions that do not touch, of about one size."""
    middle = rng.uniform(*SIDES)
    sides = [round(side * np.clip(middle * rng.uniform(0.9, 1.1), *SIDES)) for _ in range(2)]
    while True:
        first, second = (Square(int(rng.integers(side - n + 1)), int(rng.integers(side - n + 1)), n) for n in sides)
        if any(a.stop < b.start or b.stop < a.start for a, b in zip(first.window, second.window, strict=True)):
            return Region(first, random_outline(first.side, rng)), Region(second, random_outline(second.side, rng))


def _undecided(pool: Pool, host: np.ndarray) -> np.ndarray:
    """The host blurred, and then faded to blank, until it speaks for neither class, or as little as it can."""
    values = np.where(np.isnan(as_float(host)), pool.blank, as_float(host))
    steps = [ndimage.gaussian_filter(values, len(host) / parts, axes=(0, 1)) for parts in (48, 24, 12, 6, 3)]
    steps += [steps[-1] + (pool.blank - steps[-1]) * share for share in (0.5, 1)]
    if host.dtype == np.uint8:
        steps = [np.rint(step.clip(0, 1) * 255).astype(np.uint8) for step in steps]
    leans = np.abs(pool.logits(steps)[:, pool.labels[0]])
    return steps[int(np.maximum(leans, _UNDECIDED * pool.scale).argmin())]


def _confirmed(
    pool: Pool, host: np.ndarray, ground: np.ndarray, pieces: Sequence[Piece], regions: Sequence[Region]
) -> PastedPicture | None:
    """The likeliest pairs of pieces in these two regions. ``ground`` is the host's logits."""
    bar, labels = pool.bar, [piece.label for piece in pieces]
    alone = [pool.logits([piece.on(host, region) for piece in pieces]) for region in regions]

    def promise(pair: tuple[int, ...]) -> float:
        """The smaller lift, less what the other piece would take from it."""
        lifts = np.stack([alone[slot][index] - ground for slot, index in enumerate(pair)])[:, [labels[i] for i in pair]]
        return float(np.minimum(lifts.diagonal(), bar + lifts.diagonal() - MARGIN * lifts[::-1].diagonal()).min())

    pairs = [(a, b) for a, b in permutations(range(len(pieces)), 2) if labels[a] != labels[b] and promise((a, b)) > 0]
    for first, second in sorted(pairs, key=promise, reverse=True)[:_PAIRS_A_LAYOUT]:
        classes = labels[first], labels[second]
        picture = pieces[second].on(pieces[first].on(host, regions[0]), regions[1])
        # With the host's pixels back under one piece, the other is left alone. Rows are pieces, columns classes.
        drops = (pool.logits([picture]) - np.stack([alone[1][second], alone[0][first]]))[:, classes]
        own, crossed = drops.diagonal(), drops[::-1].diagonal()
        if (own >= bar).all() and (own >= MARGIN * crossed).all():
            numbers = np.zeros(host.shape[:2], np.uint8)
            for number, region in enumerate(regions, 1):
                numbers[region.square.window][region.outline] = number
            area = float(np.mean(numbers > 0)) / 2
            return PastedPicture(classes, pool.contrast, area, (float(own[0]), float(own[1])), picture, numbers)
    return None


def picture(pool: Pool, sample: Sample, position: int) -> PastedPicture | None:
    """The first that the model confirms, if any. It depends on the host and the pool alone."""
    assert sample.pixels is not None
    if len(pool.labels) < 2 or not pool.scale > 0:
        return None
    rng = generator(sample.key, "cause")
    host = _undecided(pool, sample.pixels) if pool.contrast else sample.pixels
    ground = pool.logits([host])[0]
    labels = [int(label) for label in rng.permutation(pool.labels)]
    for excluded in (sample.label, int(ground.argmax())):
        labels = [label for label in labels if label != excluded or len(labels) == 2]
    dealt = pool.deal(labels, position)
    pieces = list(islice(dealt, _FIRST_PIECES - 1))
    for turn in range(_LAYOUTS):
        pieces += islice(dealt, 1)
        in_place = [replace(piece, square=None) for piece in pieces] * (turn % _IN_PLACE_EVERY == _IN_PLACE_EVERY - 1)
        if found := _confirmed(pool, host, ground, pieces + in_place, layout(len(host), rng)):
            return found
    return None
