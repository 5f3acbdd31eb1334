"""The audit's test, on whatever lies in a box that a reader drew."""

from collections.abc import Iterator, Sequence

from xaicore.audit.illustration import illustrated
from xaicore.audit.interventions import Intervention, Place
from xaicore.audit.interventions.varying_object import ObjectSearch
from xaicore.audit.mark_search import MarkSearch
from xaicore.audit.pictures import Piece, Searched, plane
from xaicore.audit.search import LEAST_SEARCHED, Borrowed, Search
from xaicore.audit.trial import Trial
from xaicore.records import CueResult

_INSIDE = 0.5
"""A box holds a cue if it takes in this share of it."""
_FILLS = 0.03
"""The cue must also take this share of the box, or a large box would stand for any speck in it."""


def tested_box(box: Piece, searched: Searched, trial: Trial, known: Sequence[Borrowed]) -> CueResult:
    """Test a cue that the audit knows, if the box holds one, or else what recurs of it, or else the box as it is."""
    search = Search(searched, trial)
    for borrowed in known:
        if _holds(box, borrowed.cue, trial):
            return illustrated(trial, search.tried_again(borrowed))
    followed = next((cue for cue in _like(box, searched, trial) if _holds(box, cue, trial)), None)
    return illustrated(trial, search.tried(followed or Place.of([box])))


def _like(box: Piece, searched: Searched, trial: Trial) -> Iterator[Intervention]:
    if len(searched.own) >= LEAST_SEARCHED:
        yield from filter(None, [MarkSearch(searched).like(box)])
        if trial.describer:
            yield from filter(None, [ObjectSearch(searched, trial.describer).like([box])])


def _holds(box: Piece, cue: Intervention, trial: Trial) -> bool:
    if cue.kind not in ("mark", "object") or (cue.kind == "object" and trial.describer is None):
        return False
    for _, mask in trial.carriers(cue, [box.donor]):
        shared = (plane(mask) & plane(box.mask)).sum()
        return bool(shared >= _INSIDE * min(plane(mask).sum(), box.mask.sum()) and shared >= _FILLS * box.mask.sum())
    return False
