"""Pasting two pieces on a host until the model confirms that each is the cause of its own class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xaicore.composites.pool import Piece, Pool
from xaicore.data.pasting import Rectangle, Region, random_outline
from xaicore.data.sample import Sample
from xaicore.identity.seeds import generator
from xaicore.records import Composite
from xaicore.sizes import Size, size_of
from xaicore.stats.scores import mean_of_known

PIECE_SHARES = (0.28, 0.46)
"""The least and the most of the image's height and width that a piece spans."""
THRESHOLDS = np.geomspace(0.25, 0.06, 16)
"""How far a piece must lift its class, as shares of the pool's scale. The threshold falls with each layout tried,
since a model that averages its evidence over the image gives a piece little more than its share of the area."""
MARGIN = 3
"""A piece must lift its class by this many times what the other piece does."""
_FIRST_PIECES = 4
_PAIRS_A_LAYOUT = 3
_IN_PLACE_EVERY = 3
"""Every so many layouts, each donor's pixels are also taken from the very place where they go."""
_UNDECIDED = 0.1
"""A host whose logit is within this share of the pool's scale speaks for neither of two classes."""


class _Candidate(NamedTuple):
    lift: float
    """The smaller of what the two pieces do for their classes."""
    composite: Composite


def layout(image: Size, rng: np.random.Generator) -> tuple[Region, Region]:
    """Draw two regions of about one size that do not touch."""
    share = rng.uniform(*PIECE_SHARES)
    sizes = [image.scaled(np.clip(share * rng.uniform(0.9, 1.1), *PIECE_SHARES)) for _ in range(2)]

    def placed(size: Size) -> Rectangle:
        top = int(rng.integers(image.height - size.height + 1))
        left = int(rng.integers(image.width - size.width + 1))
        return Rectangle(top, left, size)

    while True:
        first, second = map(placed, sizes)
        if not first.touches(second):
            return Region(first, random_outline(first.size, rng)), Region(second, random_outline(second.size, rng))


def _undecided(pool: Pool, host: np.ndarray) -> np.ndarray:
    """Blur the host, and then fade it to blank, until it speaks for neither class, or as little as it can."""
    preprocessor = pool.model.preprocessor
    values = preprocessor.without_gaps(host)
    sides = np.array(size_of(host))
    steps = [ndimage.gaussian_filter(values, sides / parts, axes=(0, 1)) for parts in (48, 24, 12, 6, 3)]
    blurred = steps[-1]
    steps += [blurred + (preprocessor.blank - blurred) * share for share in (0.5, 1)]
    if host.dtype == np.uint8:
        steps = [np.rint(step.clip(0, 1) * 255).astype(np.uint8) for step in steps]
    bias = np.nan_to_num(np.abs(pool.logits(steps)[:, pool.labels[0]]), nan=np.inf)
    return steps[int(np.maximum(bias, _UNDECIDED * pool.scale).argmin())]


def _gains(logits: np.ndarray, labels: np.ndarray, host_logits: np.ndarray) -> list[float]:
    """Return each piece's lift over the host and over other classes' pieces there. Merely covering the host is none."""
    gains = []
    for piece_logits, label in zip(logits, labels, strict=True):
        covered = mean_of_known(logits[labels != label, label], axis=0)
        gains.append(float(piece_logits[label] - np.maximum(host_logits[label], covered)))
    return gains


def _candidates(
    pool: Pool, host: np.ndarray, host_logits: np.ndarray, pieces: Sequence[Piece], regions: Sequence[Region]
) -> Iterator[_Candidate]:
    """Paste each piece alone in each region, and then try the likeliest pairs together."""
    labels = np.array([piece.label for piece in pieces])
    alone = [pool.logits(piece.on(host, region) for piece in pieces) for region in regions]
    gains = [_gains(logits, labels, host_logits) for logits in alone]

    def promise(first: int, second: int) -> float:
        """Return the smaller gain, or less if a piece lifts the other's class too."""
        lifts = (np.stack([alone[0][first], alone[1][second]]) - host_logits)[:, labels[[first, second]]]
        apart = 2 * lifts.diagonal() - MARGIN * lifts[::-1].diagonal()
        return float(np.min([*apart, gains[0][first], gains[1][second]]))

    promises = {(a, b): promise(a, b) for a, b in permutations(range(len(pieces)), 2) if labels[a] != labels[b]}
    likely = [pair for pair in promises if promises[pair] >= THRESHOLDS[-1] * pool.scale]
    for first, second in sorted(likely, key=promises.__getitem__, reverse=True)[:_PAIRS_A_LAYOUT]:
        classes = int(labels[first]), int(labels[second])
        pixels = pieces[second].on(pieces[first].on(host, regions[0]), regions[1])
        # With the host's pixels back under one piece, the other is left alone. Rows are pieces, and columns classes.
        drops = (pool.logits([pixels]) - np.stack([alone[1][second], alone[0][first]]))[:, classes]
        own_drops = drops.diagonal()
        if (own_drops >= MARGIN * drops[::-1].diagonal()).all():
            numbers = _numbered(regions, size_of(host))
            composite = Composite(
                classes=classes,
                contrast=pool.contrast,
                area=float(np.mean(numbers > 0)) / 2,
                drops=(float(own_drops[0]), float(own_drops[1])),
                pixels=pixels,
                pieces=numbers,
            )
            yield _Candidate(min(*composite.drops, gains[0][first], gains[1][second]), composite)


def _numbered(regions: Sequence[Region], size: Size) -> np.ndarray:
    numbers = np.zeros(size, np.uint8)
    for number, region in enumerate(regions, 1):
        numbers[region.rectangle.window][region.outline] = number
    return numbers


def find_composite(pool: Pool, sample: Sample, position: int) -> Composite | None:
    """Return the strongest composite seen by the time that one clears the threshold, or None if none does.

    It depends on the host and the pool alone.
    """
    assert sample.pixels is not None
    if len(pool.labels) < 2 or not pool.scale > 0:
        return None
    rng = generator(sample.key, "cause")
    host = _undecided(pool, sample.pixels) if pool.contrast else sample.pixels
    host_logits = pool.logits([host])[0]
    labels = [int(label) for label in rng.permutation(pool.labels)]
    for excluded in (sample.label, int(host_logits.argmax())):
        if len(labels) > 2 and excluded in labels:
            labels.remove(excluded)
    dealt = pool.deal(labels, position)
    pieces = list(islice(dealt, _FIRST_PIECES - 1))
    best = None
    for turn, threshold in enumerate(THRESHOLDS, 1):
        pieces += islice(dealt, 1)
        in_place = [replace(piece, rectangle=None) for piece in pieces] if turn % _IN_PLACE_EVERY == 0 else []
        for candidate in _candidates(pool, host, host_logits, pieces + in_place, layout(size_of(host), rng)):
            if best is None or candidate.lift > best.lift:
                best = candidate
        if best and best.lift >= threshold * pool.scale:
            return best.composite
    return None
