"""Explaining both classes of a pasted picture, and seeing whether each map is hottest on its own piece."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from xaicore.config import Settings
from xaicore.data.pixels import normalise
from xaicore.draws import generator
from xaicore.engine.backbone import Backbone
from xaicore.engine.known_cause.pool import contrast_head
from xaicore.engine.ordering import is_flat, smoothed_places
from xaicore.engine.scene import Scene, as_input, score_rows
from xaicore.errors import Stopped
from xaicore.records import Cell, Classifier, Finished, Head, PastedMap, PastedPicture, Score, ScoreRow

UNCONFIRMED = "The model confirmed no pair of pieces on this image."


def score(maps: Sequence[np.ndarray], pieces: np.ndarray, key: str | int) -> float:
    """From −1 to 1, for the maps of the first and the second piece's class. Equal maps give exactly 0."""
    hottest = max(1, min(int((pieces == number).sum()) for number in (1, 2)) // 4)
    lead = 0
    for values, own, other in zip(maps, (1, 2), (2, 1), strict=True):
        if not is_flat(values):
            under = pieces[smoothed_places(values, generator(key, "cause order")) < hottest]
            lead += int((under == own).sum()) - int((under == other).sum())
    return lead / (2 * hottest)


def compute(
    backbone: Backbone,
    classifier: Classifier,
    head: Head,
    picture: PastedPicture | None,
    key: str,
    settings: Settings,
    cells: Sequence[Cell],
    watch: Callable[[], None],
) -> Finished:
    if picture is None:
        return Finished([], [row for cell in cells for row in score_rows(cell, Score(None, UNCONFIRMED))])
    assert picture.pixels is not None and picture.pieces is not None
    if picture.contrast:
        head = contrast_head(head, picture.classes, len(classifier.classes))
    x = as_input(normalise(picture.pixels, classifier.mean, classifier.std), backbone)
    # A scene's heads share their draws and their passes, so each class stands as a head of its own.
    heads = [replace(head, seed=piece) for piece in (0, 1)]
    scene = Scene(backbone, heads, x, f"{key} pasted", settings, watch=watch, targets=picture.classes)
    maps: list[PastedMap] = []
    rows: list[ScoreRow] = []
    for cell in cells:
        outcome: Score | Exception
        try:
            pair = [scene.explain(cell.method, piece).map for piece in (0, 1)]
            outcome = Score(score(pair, picture.pieces, key))
            maps += [PastedMap(cell.method, piece, values) for piece, values in enumerate(pair)]
        except Stopped:
            raise
        except Exception as error:
            outcome = error
        rows += score_rows(cell, outcome)
    return Finished([], rows, maps)
