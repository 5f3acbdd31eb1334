"""One class under one model: find its cues, test each, and judge it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xaicore.audit import echoes, foreground, interventions, judgement, without_object
from xaicore.audit.consultation import Consultation
from xaicore.audit.illustration import illustrated
from xaicore.audit.interventions import PROPERTIES, Background, Band, Border, Intervention, Pattern, Place
from xaicore.audit.interventions.mark import FixedMark
from xaicore.audit.interventions.varying_object import ObjectSearch
from xaicore.audit.judgement import Judge
from xaicore.audit.mark_search import MarkSearch, taken_by
from xaicore.audit.pictures import REGION_AREA, Picture, Piece, Searched, hottest_piece, plane, side_of, widened
from xaicore.audit.trial import Trial, Tried
from xaicore.records import CueResult, Level
from xaicore.sizes import size_of

LEAST_SEARCHED = 4
_VALUES_FOR_BANDS = 4000


class Borrowed(NamedTuple):
    """A cue that is suspect under another model, with which this one is compared."""

    cue: Intervention
    level: Level
    artefact: str


@dataclass(frozen=True, eq=False)
class Search:
    searched: Searched
    """Its first images are those of ``trial.mapped``, with their maps."""
    trial: Trial
    tags: Sequence[Intervention] = ()
    """The marks near the edge that the class's images carry, whether or not the model minds them."""

    @cached_property
    def _is_like_scans(self) -> bool:
        return self.searched.is_centred or foreground.are_like_scans([*self.searched.own, *self.searched.others])

    def cues(self, borrowed: Sequence[Borrowed] = ()) -> list[CueResult]:
        """Return the results, the gravest first."""
        if len(self.searched.own) < LEAST_SEARCHED or not self.trial.hosts:
            return []
        marks = [self.tried(mark) for mark in MarkSearch(self.searched).marks()]
        marks = [tried for tried in marks if not _agree_by_chance(tried.result)]
        rest = self._blind_to([tried.cue for tried in marks if tried.result.level])
        rest = replace(rest, tags=[tried.cue for tried in marks if _is_a_tag(tried.cue)])
        others = [rest.tried(cue) for cue in rest._candidates([tried.cue for tried in marks])]
        own = {tried.cue.id: tried for tried in echoes.marked(self.trial, _with_distinct_ids([*marks, *others]))}
        results = {key: self._finished(tried) for key, tried in own.items()}
        for each in borrowed:
            mine = results.get(each.cue.id)
            if mine is None or not (mine.level or mine.is_unsettled):
                results[each.cue.id] = self._finished(self.tried_again(each), is_borrowed=True)
        return sorted(results.values(), key=_gravest_first)

    def tried(self, cue: Intervention) -> Tried:
        """Test a cue, ask the second opinion if it moves the answer, and judge it."""
        tried = self.trial.run(cue, removal_counts=self._is_like_scans)
        result = tried.result
        if result.moves and self.trial.describer:
            opinion = Consultation(self.searched, self.trial, self.trial.describer, self.tags).on(cue)
            result = replace(result, second_opinion=opinion)
        judged = Judge(self.searched, self.trial.describer, self._is_like_scans).of(cue, result)
        if judged.level and judged.shown_by == "flips" and not result.is_clear:
            return replace(tried, result=replace(result, is_unsettled=True))
        return replace(tried, result=replace(result, **judged._asdict()))

    def tried_again(self, borrowed: Borrowed) -> Tried:
        """Whether a cue is foreign to its class does not depend on the model, so only its effect is tested."""
        tried = self.trial.run(borrowed.cue)
        result = tried.result
        if not result.moves or (borrowed.level == "doubt" and result.flips.share < judgement.STRONG):
            return tried
        if not result.is_clear:
            return replace(tried, result=replace(result, is_unsettled=True))
        return replace(tried, result=replace(result, level=borrowed.level, artefact=borrowed.artefact))

    def _finished(self, tried: Tried, is_borrowed: bool = False) -> CueResult:
        """Add the pictures, and what only a background or a suspect cue has."""
        result, examples = tried.result, None
        if isinstance(tried.cue, Background) and (measured := without_object.measure(self.trial, self._is_like_scans)):
            result = replace(result, without_object=measured.figures)
            judged = judgement.by_hidden_object(result)
            is_news = judged.level and not result.level and not result.echo_of
            if is_news and not measured.figures.is_clear:
                result = replace(result, is_unsettled=True)
            elif is_news:
                name = "outline and surround" if measured.figures.hidden == "inside" else "background"
                result = replace(result, name=name, **judged._asdict())
                examples = measured.examples
        result = illustrated(self.trial, replace(tried, result=result), examples)
        if result.level or result.is_unsettled or is_borrowed:
            result = replace(result, by_class=self.trial.by_class(tried.cue), is_borrowed=is_borrowed)
        if result.level:
            result = replace(result, intervention=interventions.as_arrays(tried.cue, self.searched.size))
        return result

    def _candidates(self, marks: Sequence[Intervention]) -> Iterator[Intervention]:
        searched = self.searched
        hottest = self._hottest_regions(marks)
        fixed = taken_by(marks, searched)
        found = [
            Pattern.find(searched, fixed),
            *(kind.find(searched) for kind in PROPERTIES if kind.applies(searched)),
            *(ObjectSearch(searched, self.trial.describer).objects(hottest) if self.trial.describer else ()),
            Place.hottest(hottest),
            Border.find(searched),
            Background.find(searched),
        ]
        yield from filter(None, found)
        recalls = self.band_recalls(searched.own)
        if recalls:
            yield Band.numbered(int(np.argmin(recalls[:-1])), searched)

    def _hottest_regions(self, marks: Sequence[Intervention]) -> list[Piece]:
        """Return the hottest region outside the marks of each mapped image that gets the class."""
        trial = self.trial
        pieces = []
        for picture, said in zip(trial.mapped, trial.examiner.predicted(trial.mapped), strict=True):
            masks = [plane(mask) for mark in marks for _, mask in trial.carriers(mark, [picture])]
            outside = np.any(masks, axis=0)[..., None] if masks else None
            if said == trial.label:
                pieces.append(hottest_piece(picture, REGION_AREA, outside))
        return pieces

    def _blind_to(self, marks: Sequence[Intervention]) -> "Search":
        """Take the heat off those marks, which would otherwise be every other cue's rival."""

        def cooled(picture: Picture) -> Picture:
            assert picture.heat is not None
            heat = picture.heat
            for mark in marks:
                for _, mask in self.trial.carriers(mark, [picture]):
                    heat = np.where(widened(plane(mask), side_of(mask) // 10), min(0, heat.min()), heat)
            return replace(picture, heat=heat)

        if not marks:
            return self
        return replace(self, trial=replace(self.trial, mapped=[cooled(picture) for picture in self.trial.mapped]))

    def band_recalls(self, pictures: Sequence[Picture]) -> list[float]:
        """For sensor data, return the recall with each band blanked in turn, and last with none."""
        if not pictures or not self.searched.is_sensor_data or self.searched.bands == 1:
            return []
        return self.trial.bands(pictures[: max(4, min(24, _VALUES_FOR_BANDS // self.searched.bands))])


def _agree_by_chance(mark: CueResult) -> bool:
    """A few images agree somewhere in any set."""
    return mark.flips.share < 0.15 and (mark.images_with or 0) < 0.7


def _is_a_tag(mark: Intervention) -> bool:
    return isinstance(mark, FixedMark) and foreground.middle(size_of(mark.masks[0]))[plane(mark.masks[0])].mean() < 0.5


def _with_distinct_ids(every: Sequence[Tried]) -> list[Tried]:
    """Of two marks that lie at the same place and so have one name, keep the graver."""
    by_id: dict[str, Tried] = {}
    for tried in sorted(every, key=lambda tried: _gravest_first(tried.result)):
        by_id.setdefault(tried.cue.id, tried)
    return list(by_id.values())


def _gravest_first(result: CueResult) -> tuple[int, bool, float]:
    lead = np.nan_to_num(result.flips.share - result.control_flips.share)
    return ("fault", "doubt", "").index(result.level), not result.by_class, -lead
