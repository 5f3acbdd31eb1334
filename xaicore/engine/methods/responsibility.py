"""Causal responsibility (Chockler, Kroening and Sun 2021).

A cut deals random cells of the image into parts. Every way to mask those parts is tried, which gives each its exact
responsibility. Later cuts refine what the earlier ones found responsible, and the map is the mean of all.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from xaicore.catalog.methods import ResponsibilitySettings
from xaicore.data.pixels import resize
from xaicore.engine import jobs
from xaicore.engine.masks import Segments, Shared
from xaicore.engine.methods import sufficiency
from xaicore.engine.methods.keeps_class import KeepsClass
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution

_LATTICE = 56
"""The most steps along a side, on which cells are drawn."""
_CELLS = (12, 32)
_SUPERPIXELS = (40, 100)
_ROUNDS = (0.08, 0.25, 0.45, 0.7, 0.85, 1)
"""The shares of the cuts after which the map is drawn anew."""
_REFINES_FROM = 0.7
_SHARE_FOR_MAP = 0.75  # of the calls, when the regions are wanted too
NO_CAUSE = "The model's answer stayed the same whatever was hidden, so no part is a cause."


def responsibilities(passes: np.ndarray) -> np.ndarray:
    """1/(k+1) for each part, where ``passes[..., s]`` is the outcome when the parts in the bit set s stay.

    k is the fewest other parts that must be masked for the class to survive, and to fall without this one.
    """
    count, sets = passes.shape[-1].bit_length() - 1, np.arange(passes.shape[-1])
    shares = 1 / (count - np.bitwise_count(sets) + 1)
    pivotal = (passes & ~passes[..., sets & ~(1 << part)] for part in range(count))
    return np.stack([(each * shares).max(axis=-1) for each in pivotal], axis=-1)


def over_every_bar(logits: np.ndarray) -> np.ndarray:
    """Each part's responsibility for the logit clearing a bar, less that for missing it, summed over all heights.

    A single bar, where the class is lost, would waste most of what the calls say, and all if it is never lost.
    """
    bars = np.sort(logits, axis=-1)
    clears = logits[..., None, :] >= bars[..., 1:, None]
    return (np.diff(bars)[..., None] * (responsibilities(clears) - responsibilities(~clears))).sum(axis=-2)


def _cut(weights: np.ndarray, parts: int, coarse: bool, rng: np.random.Generator) -> np.ndarray:
    """Each lattice point's part. Cells are smaller where the weights are higher."""
    chosen = rng.choice(
        weights.size, int(rng.integers(*((parts, parts + 5) if coarse else _CELLS))), p=weights.ravel() / weights.sum()
    )
    down, across = (places + rng.uniform(-0.5, 0.5, len(chosen)) for places in np.unravel_index(chosen, weights.shape))
    rows, columns = (np.arange(side, dtype=np.float32)[:, None] for side in weights.shape)
    cells = (np.square(rows - down)[:, None] + np.square(columns - across)).argmin(axis=2)
    return (rng.permutation(len(chosen)) % parts)[cells].ravel()


def _heat(gains: np.ndarray) -> np.ndarray:
    """Responsibility is never negative. What lies below the mean keeps its order, close to 0."""
    gains = ndimage.gaussian_filter(gains, max(gains.shape) / _LATTICE)
    heat = np.logaddexp(0, 6 * gains / gains.max()) ** 2 if gains.max() > 0 else np.zeros(gains.shape)
    return heat / (heat.mean() or 1)


def _along_outlines(heat: np.ndarray, output: TargetOutput) -> np.ndarray:
    """Cuts are blind to what the image shows. Evened out within its superpixels, the map ends where a thing does."""
    scales = [labels.values for labels in jobs.each(output.superpixels, _SUPERPIXELS)]
    evened = [(np.bincount(labels.ravel(), heat.ravel()) / np.bincount(labels.ravel()))[labels] for labels in scales]
    return np.average([heat, *evened], axis=0, weights=(0.5, 1, 1))


def _maps(keeps: KeepsClass, parts: int, calls: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    output = keeps.output
    lattice = tuple(max(2, round(side * min(1, _LATTICE / max(output.shape)))) for side in output.shape)
    rows, columns = (np.arange(side) * steps // side for side, steps in zip(output.shape, lattice, strict=True))
    points, gains, done = Shared(rows[:, None] * lattice[1] + columns), np.zeros(lattice), 0
    # Other methods hide with blank, so that is taken wherever it lowers the logit, even if the class stays.
    fill, telling = None if output.blank()[output.column] < output.whole()[output.column] else keeps.fill, 0
    moved = False
    subsets = (np.arange(1 << parts)[:, None] >> np.arange(parts) & 1).astype(bool)
    total = max(1, (calls - output.calls) // (len(subsets) - 2))  # the whole image and none of it are known
    for end in sorted({max(1, round(share * total)) for share in _ROUNDS}):
        weights = 1 + 2 * _heat(gains - gains.mean()) * (done >= round(_REFINES_FROM * total))
        cuts = np.stack([_cut(weights, parts, telling < done / 5, rng) for _ in range(end - done)])
        stays = subsets[:, cuts].swapaxes(0, 1).reshape(-1, gains.size)
        logits = output.values(Segments(stays, points, fill))
        shares = over_every_bar(logits.reshape(len(cuts), -1))
        # Against the mean of its cut, or a part would gain by what the whole image does.
        leads = shares - shares.mean(axis=1, keepdims=True)
        gains += np.take_along_axis(leads, cuts, axis=1).sum(axis=0).reshape(lattice)
        # Where most cuts lose the class whichever part stays, the next ones are made of fewer cells.
        done, telling, moved = end, telling + int(leads.any(axis=1).sum()), moved or bool(np.ptp(logits))
        heat = _heat(gains - gains.mean()) if np.ptp(gains) else np.full(lattice, float(moved))
        yield resize(heat[..., None].astype(np.float32), output.shape, "bilinear")[..., 0].astype(np.float64)


def explain(output: TargetOutput, settings: ResponsibilitySettings, seed: int) -> Iterator[Attribution]:
    keeps, note = KeepsClass.choose(output, settings.confidence, np.random.default_rng([seed, 1]))
    rng, fill = np.random.default_rng(seed), keeps.fill.values if keeps.fill else None
    for heat in _maps(keeps, settings.parts, round(settings.calls * (_SHARE_FOR_MAP if settings.mask else 1)), rng):
        heat = _along_outlines(heat, output)
        yield (made := Attribution(heat, fill=fill, note=note, by_logit=keeps.halfway is not None))
    if not made.map.any():
        yield replace(made, note=NO_CAUSE)
    elif settings.mask:
        for mask, necessary in sufficiency.search(keeps, made.map, settings.calls, rng):
            yield replace(made, mask=mask, necessary=necessary)
