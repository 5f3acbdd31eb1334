"""Causal responsibility (Chockler, Kroening and Sun 2021).

Each iteration partitions the image at random. Every way to mask the parts is tried, which gives each part its exact
responsibility. Later partitions are finer where the earlier ones found responsibility, and the map is the mean of all.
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
from xaicore.engine.methods.partitions import LATTICE_SIDE, Lattice, lattice_for, random_partition
from xaicore.engine.target_output import TargetOutput
from xaicore.records import Attribution

_ROUND_ENDS = (0.08, 0.25, 0.45, 0.7, 0.85, 1)
"""The shares of the iterations after which the map is drawn anew."""
_REFINES_FROM = 0.7
"""The share of the iterations after which partitions follow the map so far."""
_REFINEMENT_WEIGHT = 2
"""From then on, cells are placed by the map this many times as often as they are placed uniformly."""
_COARSE_BELOW_ONE_IN = 5
"""Partitions turn coarse if fewer than one in so many told their parts apart. That happens where the class is lost
whichever part stays, and larger cells are likelier to hold a whole cause."""
_SOFTPLUS_SHARPNESS = 6
_SUPERPIXEL_COUNTS = (40, 100)
_UNEVENED_WEIGHT = 0.5
"""The weight of the map itself, beside a weight of 1 for its superpixel means at each count."""
_SHARE_OF_CALLS_FOR_MAP = 0.75
"""The rest of the calls go to the sufficient and necessary regions, if those are wanted."""
_NO_CAUSE = "The model's answer stayed the same whatever was hidden, so no part is a cause."


def responsibilities(passes: np.ndarray) -> np.ndarray:
    """Return 1/(k+1) for each part, where ``passes[..., s]`` is the outcome when the parts in the bit set s stay.

    k is the fewest other parts that must be masked for the outcome to hold, and to fail once this part is masked too.
    A part for which there is no such k gets 0.
    """
    subsets = np.arange(passes.shape[-1])
    parts = len(subsets).bit_length() - 1
    masked_parts = parts - np.bitwise_count(subsets)
    degrees = 1 / (masked_parts + 1)
    by_part = []
    for part in range(parts):
        without_part = subsets & ~(1 << part)
        is_pivotal = passes & ~passes[..., without_part]
        by_part.append(np.where(is_pivotal, degrees, 0).max(axis=-1))
    return np.stack(by_part, axis=-1)


def over_every_threshold(logits: np.ndarray) -> np.ndarray:
    """Integrate, over all thresholds, each part's responsibility for the logit reaching one less that for missing it.

    ``logits[..., s]`` is the logit when the parts in the bit set s stay. A single threshold, where the class is lost,
    would waste most of what the calls say, and all of it if the class is never lost.
    """
    thresholds = np.sort(logits, axis=-1)
    reaches = logits[..., None, :] >= thresholds[..., 1:, None]
    net = responsibilities(reaches) - responsibilities(~reaches)
    widths = np.diff(thresholds)  # the outcomes are the same for all thresholds between two neighbouring logits
    return (widths[..., None] * net).sum(axis=-2)


def _logits_of_subsets(
    output: TargetOutput, partitions: np.ndarray, parts: int, lattice: Lattice, fill: Shared | None
) -> np.ndarray:
    """Return the partitions×subsets logits, where column s keeps the parts in the bit set s."""
    subsets = np.arange(2**parts)
    part_stays = ((subsets[:, None] >> np.arange(parts)) & 1).astype(bool)
    point_stays = part_stays[:, partitions].swapaxes(0, 1)  # partitions×subsets×points
    copies = Segments(point_stays.reshape(-1, lattice.size.area), basis=lattice.point_of_pixel, fill=fill)
    return output.values(copies).reshape(len(partitions), len(subsets))


def _as_heat(totals: np.ndarray) -> np.ndarray:
    """Turn the lattice's signed totals into a smooth map with a mean of 1, or into zeros if none stands out.

    Responsibility is never negative, so what lies below the mean keeps its order but stays close to 0.
    """
    smooth = ndimage.gaussian_filter(totals - totals.mean(), sigma=max(totals.shape) / LATTICE_SIDE)
    if smooth.max() <= 0:
        return np.zeros(totals.shape)
    heat = np.logaddexp(0, _SOFTPLUS_SHARPNESS * smooth / smooth.max()) ** 2
    return heat / heat.mean()


def _maps(keeps_class: KeepsClass, parts: int, calls: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the H×W map after each round of iterations, until the method has made ``calls`` model calls in all."""
    output = keeps_class.output
    lattice = lattice_for(output.shape)
    # Other methods hide with blank, so that is taken wherever it lowers the logit, even if the class stays.
    blank_lowers_logit = output.blank()[output.column] < output.whole()[output.column]
    fill = None if blank_lowers_logit else keeps_class.fill
    calls_per_iteration = 2**parts - 2  # the whole image and the wholly hidden one are known
    iterations = max(1, (calls - output.calls) // calls_per_iteration)

    totals = np.zeros(lattice.size)
    done = 0
    informative = 0
    logit_has_moved = False
    for round_end in sorted({max(1, round(share * iterations)) for share in _ROUND_ENDS}):
        density = np.ones(lattice.size)
        if done >= round(_REFINES_FROM * iterations):
            density += _REFINEMENT_WEIGHT * _as_heat(totals)
        coarse = informative < done / _COARSE_BELOW_ONE_IN
        partitions = np.stack([random_partition(density, parts, coarse, rng) for _ in range(done, round_end)])
        logits = _logits_of_subsets(output, partitions, parts, lattice, fill)

        by_part = over_every_threshold(logits)
        # Each part is set against its partition's mean, or it would gain by what the whole image does.
        centred = by_part - by_part.mean(axis=1, keepdims=True)
        totals += np.take_along_axis(centred, partitions, axis=1).sum(axis=0).reshape(lattice.size)
        done = round_end
        informative += int(centred.any(axis=1).sum())
        logit_has_moved = logit_has_moved or bool(np.ptp(logits) > 0)

        if np.ptp(totals) > 0:
            heat = _as_heat(totals)
        elif logit_has_moved:  # all parts are equally responsible
            heat = np.ones(lattice.size)
        else:
            heat = np.zeros(lattice.size)
        enlarged = resize(heat[..., None].astype(np.float32), output.shape, "bilinear")
        yield enlarged[..., 0].astype(np.float64)


def _evened_within_superpixels(heat: np.ndarray, output: TargetOutput) -> np.ndarray:
    """Blend the map with its superpixel means, so that it ends where objects do. The partitions are blind to them."""
    maps = [heat]
    weights = [_UNEVENED_WEIGHT]
    for superpixels in jobs.each(output.superpixels, _SUPERPIXEL_COUNTS):
        labels = superpixels.values
        means = np.bincount(labels.ravel(), weights=heat.ravel()) / np.bincount(labels.ravel())
        maps.append(means[labels])
        weights.append(1)
    return np.average(maps, axis=0, weights=weights)


def explain(output: TargetOutput, settings: ResponsibilitySettings, seed: int) -> Iterator[Attribution]:
    keeps_class, note = KeepsClass.choose(output, settings.confidence, np.random.default_rng([seed, 1]))
    fill = keeps_class.fill.values if keeps_class.fill else None
    by_logit = keeps_class.halfway is not None
    rng = np.random.default_rng(seed)
    calls_for_map = round(settings.calls * _SHARE_OF_CALLS_FOR_MAP) if settings.mask else settings.calls
    for heat in _maps(keeps_class, settings.parts, calls_for_map, rng):
        latest = Attribution(map=_evened_within_superpixels(heat, output), fill=fill, note=note, by_logit=by_logit)
        yield latest
    if not latest.map.any():
        yield replace(latest, note=_NO_CAUSE)
    elif settings.mask:
        for regions in sufficiency.search(keeps_class, latest.map, settings.calls, rng):
            yield replace(latest, mask=regions.sufficient, necessary=regions.necessary)
