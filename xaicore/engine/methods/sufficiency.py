"""From a map to a sufficient region, which alone keeps the class, and a necessary one, whose removal changes it.

Every region that is handed on has been checked on the model, in full precision.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xaicore.engine.masks import Soft, plain
from xaicore.engine.methods.keeps_class import KeepsClass
from xaicore.engine.methods.pruning import prune
from xaicore.engine.methods.solid_regions import solid
from xaicore.engine.ordering import places

_SIZES_PER_ROUND = 8
_MOST_ROUNDS = 2
_SMALLEST_ONE_IN = 150
"""The smallest region that the first round tries has one in so many of the pixels."""
_BLUR = 1 / 32
"""The deviation of the Gaussian that smooths the map before it is ranked, as a share of the longer side."""

_RegionTest = Callable[[np.ndarray, bool], np.ndarray]
"""It takes N×H×W regions and whether to compute in full precision, and says of each region whether it passes."""


class Regions(NamedTuple):
    """Two H×W bool masks."""

    sufficient: np.ndarray
    necessary: np.ndarray


def _top_regions(ranks: np.ndarray, sizes: Iterable[int]) -> np.ndarray:
    return np.stack([solid(ranks < size) for size in sizes])


def _passing_sizes(test: _RegionTest, ranks: np.ndarray, rounds: int) -> list[int]:
    """Return numbers of top-ranked pixels that pass the test, smallest first. The last is the whole image, untested.

    The first round spreads its sizes geometrically. A later one spreads them evenly between the smallest size that
    passed and the next one below, which failed.
    """
    pixels = ranks.size
    passing = [pixels]
    failing = 0
    proposed = np.geomspace(max(1, pixels / _SMALLEST_ONE_IN), pixels, _SIZES_PER_ROUND + 1)[:-1]
    for _ in range(rounds):
        sizes = np.unique(np.rint(proposed).astype(int))
        sizes = sizes[(sizes > failing) & (sizes < passing[0])]
        if len(sizes) == 0:
            break
        passes = test(_top_regions(ranks, sizes), False)
        passing = sorted(passing + sizes[passes].tolist())
        failing = int(sizes[sizes < passing[0]].max(initial=failing))
        proposed = np.linspace(failing, passing[0], _SIZES_PER_ROUND + 2)[1:-1]
    return passing


def _smallest_region(test: _RegionTest, ranks: np.ndarray, calls_left: int) -> np.ndarray:
    """Return the smallest region of top-ranked pixels that was found to pass the test, or else the whole image."""
    rounds = min(_MOST_ROUNDS, calls_left // _SIZES_PER_ROUND)
    sizes = _passing_sizes(test, ranks, rounds)
    if len(sizes) > 1:
        sizes.pop()  # the whole image
    for region in _top_regions(ranks, sizes):
        if test(region[None], True)[0]:
            return region
    return np.ones(ranks.shape, bool)


def search(keeps_class: KeepsClass, heat: np.ndarray, calls: int, rng: np.random.Generator) -> Iterator[Regions]:
    """Yield both regions, and again whenever pruning shrinks the sufficient one, within ``calls`` model calls in all.

    Nothing is yielded if the class survives hiding the whole image.
    """
    output = keeps_class.output
    # Hiding the necessary region must change the prediction, and not merely lower its probability.
    keeps_prediction = replace(keeps_class, confidence=0)
    if keeps_prediction(plain(False), exact=True).passes[0]:
        return

    def is_sufficient(regions: np.ndarray, exact: bool) -> np.ndarray:
        return keeps_class(Soft(regions), exact).passes

    def is_necessary(regions: np.ndarray, exact: bool) -> np.ndarray:
        return ~keeps_prediction(Soft(~regions), exact).passes

    ranks = places(ndimage.gaussian_filter(heat, sigma=_BLUR * max(heat.shape)), rng)
    sufficient = _smallest_region(is_sufficient, ranks, calls_left=calls - output.calls)
    necessary = _smallest_region(is_necessary, ranks, calls_left=calls - output.calls)
    yield Regions(sufficient, necessary)
    for smaller in prune(keeps_class, sufficient, calls, rng):
        yield Regions(smaller, necessary)
