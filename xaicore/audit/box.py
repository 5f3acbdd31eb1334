"""The audit's test, on whatever lies in a box that a reader drew."""

from collections.abc import Iterator, Sequence
from itertools import chain

from xaicore.audit.illustration import illustrated
from xaicore.audit.interventions import Intervention, Place
from xaicore.audit.interventions.varying_object import ObjectSearch
from xaicore.audit.mark_search import MarkSearch
from xaicore.audit.pictures import Piece, Searched, plane
from xaicore.audit.search import LEAST_SEARCHED, Borrowed, Search
from xaicore.audit.second_opinion import Describer
from xaicore.audit.trial import Trial
from xaicore.records import CueResult

_INSIDE = 0.5
"""A box holds a cue if it takes in this share of it."""
_FILLS = 0.03
"""The cue must also take this share of the box, or a large box would stand for any speck in it."""


def tested_box(box: Piece, searched: Searched, trial: Trial, known: Sequence[Borrowed]) -> CueResult:
    search = Search(searched, trial)
    cue = followed(box, searched, trial.describer, [borrowed.cue for borrowed in known])
    borrowed = next((each for each in known if each.cue is cue), None)
    return illustrated(trial, search.tried_again(borrowed) if borrowed else search.tried(cue))


def followed(
    box: Piece, searched: Searched, describer: Describer | None, known: Sequence[Intervention]
) -> Intervention:
    """Return a known cue, if the box holds one, or else what recurs of it, or else the box as it is."""
    candidates = chain(known, _like(box, searched, describer))
    return next((cue for cue in candidates if _holds(box, cue, describer)), None) or Place.of([box])


def _like(box: Piece, searched: Searched, describer: Describer | None) -> Iterator[Intervention]:
    if len(searched.own) >= LEAST_SEARCHED:
        yield from filter(None, [MarkSearch(searched).like(box)])
        if describer:
            yield from filter(None, [ObjectSearch(searched, describer).like([box])])


def _holds(box: Piece, cue: Intervention, describer: Describer | None) -> bool:
    if cue.kind not in ("mark", "object") or (cue.kind == "object" and describer is None):
        return False
    [mask] = cue.detect([box.donor], describer)
    if mask is None:
        return False
    shared = (plane(mask) & plane(box.mask)).sum()
    return bool(shared >= _INSIDE * min(plane(mask).sum(), box.mask.sum()) and shared >= _FILLS * box.mask.sum())
