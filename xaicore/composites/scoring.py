"""Explaining both classes of a composite, and seeing whether each map is hottest on its own piece."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import Tensor

from xaicore.config import Settings
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.ordering import is_flat, smoothed_places
from xaicore.engine.rows import score_rows
from xaicore.engine.target import Contrast, Target
from xaicore.identity.seeds import generator
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched
from xaicore.records import Cell, Composite, CompositeMap, ResultRows, Score

UNCONFIRMED = "The model confirmed no pair of pieces on this image."


def score(maps: Sequence[np.ndarray], pieces: np.ndarray, key: str | int) -> float:
    """Score the maps of the first and the second piece's class, from −1 to 1. Equal maps give exactly 0."""
    smaller_piece = min(int((pieces == number).sum()) for number in (1, 2))
    hottest = max(1, smaller_piece // 4)
    lead = 0
    for values, own, other in zip(maps, (1, 2), (2, 1), strict=True):
        if not is_flat(values):
            under = pieces[smoothed_places(values, generator(key, "cause order")) < hottest]
            lead += int((under == own).sum()) - int((under == other).sum())
    return lead / (2 * hottest)


def _targets(composite: Composite) -> list[Target]:
    first, second = composite.classes
    if composite.contrast:
        return [Contrast(first, rival=second), Contrast(second, rival=first)]
    return [Target(first), Target(second)]


def compute(
    model: Model,
    composite: Composite | None,
    cells: Sequence[Cell],
    *,
    key: str,
    settings: Settings,
    watch: Watch = unwatched,
    baselines: Sequence[Tensor] = (),
) -> ResultRows:
    """Compute the ``cause`` cells of one host, whose draws have that key. None means that no composite was found."""
    if composite is None:
        return ResultRows(maps=[], scores=[row for cell in cells for row in score_rows(cell, Score(None, UNCONFIRMED))])
    assert composite.pixels is not None and composite.pieces is not None
    pieces = composite.pieces
    image = ForwardCache(model.input(composite.pixels), watch)
    both = ImageEvaluation(
        model.network, image, f"{key} pasted", settings, targets=_targets(composite), baselines=baselines
    )
    maps: dict[Cell, list[np.ndarray]] = {}

    def scored(cell: Cell) -> Score:
        maps[cell] = jobs.each(lambda piece: both.explain(cell.method, piece).map, (0, 1))
        return Score(score(maps[cell], pieces, key))

    outcomes = jobs.together([partial(scored, cell) for cell in cells])
    return ResultRows(
        maps=[],
        scores=[row for cell, outcome in zip(cells, outcomes, strict=True) for row in score_rows(cell, outcome)],
        composite_maps=[
            CompositeMap(cell.method, piece, values)
            for cell in cells
            for piece, values in enumerate(maps.get(cell, ()))
        ],
    )
