"""What each cue does to the model before its repair and after it, on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from xaicore import drawing
from xaicore.audit.examiner import Examiner
from xaicore.audit.pictures import Picture, lone_band
from xaicore.config import Settings
from xaicore.data.smoothing import smoothed
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.records.checks import Example
from xaicore.records.repairs import Change, Effect
from xaicore.repair.evening import Cue, Evener
from xaicore.stats.accuracy import Tally

_LONGEST_SIDE = 192


class _Answers(NamedTuple):
    with_cue: np.ndarray
    without: np.ndarray


def _typical(candidates: np.ndarray, is_right: np.ndarray) -> int:
    """Return the first of these images on which the repaired model fares as it does on most of them."""
    is_mostly_right = is_right[candidates].mean() > 0.5
    return int(np.argmax(candidates & (is_right == is_mostly_right)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Proof:
    before: Examiner
    after: Examiner
    evener: Evener
    pictures: Sequence[Picture]
    settings: Settings

    @property
    def _labels(self) -> np.ndarray:
        return np.array([picture.label for picture in self.pictures])

    def accuracy(self, examiner: Examiner) -> Tally:
        return Tally.of(examiner.predicted(self.pictures) == self._labels)

    def of(self, cue: Cue) -> tuple[Change, list[Example]]:
        """The examples are an image of another class with the cue, and one of its own. Each has both its maps."""
        masks = self.evener.masks(cue, self.pictures)
        with_cue, without = [], []
        for picture, mask in zip(self.pictures, masks, strict=True):
            with_cue.append(self.evener.added(cue, picture) if mask is None else picture)
            without.append(picture if mask is None else self.evener.removed(cue, picture, mask, self.pictures))
        then, now = (_Answers(each.predicted(with_cue), each.predicted(without)) for each in (self.before, self.after))
        before, after = self._effect(cue, then), self._effect(cue, now)

        labels = self._labels
        is_swayed = (labels != cue.label) & (then.with_cue == cue.label) & (then.without == labels)
        carries = np.array([mask is not None for mask in masks]) & (labels == cue.label)
        bands = next((lone_band(mask) for mask in masks if mask is not None), [])
        shown = [with_cue[_typical(which, now.with_cue == labels)] for which in (is_swayed, carries) if which.any()]
        change = Change(label=cue.label, id=cue.intervention.id, name=cue.intervention.name, before=before, after=after)
        return change, [example for picture in shown for example in self._examples(picture, bands)]

    def _effect(self, cue: Cue, answers: _Answers) -> Effect:
        labels = self._labels

        def recalls(said: np.ndarray) -> dict[int, Tally]:
            return {label: Tally.of(said[labels == label] == label) for label in np.unique(labels).tolist()}

        hosts = (labels != cue.label) & (answers.without != cue.label)
        flips = Tally.of(answers.with_cue[hosts] == cue.label)
        return Effect(flips, recalls(answers.with_cue), recalls(answers.without))

    def _examples(self, picture: Picture, bands: Sequence[int]) -> list[Example]:
        classes = self.before.model.classes
        drawn = self.before.drawn(picture.pixels, bands)
        examples = [Example(drawn, classes[picture.label], ["With the cue"])]
        for title, examiner in (("Before", self.before), ("After", self.after)):
            made = jobs.attempt(partial(self._explained, examiner, picture))
            if not isinstance(made, Exception):
                label, probability, values = made
                answer = f"Model: {classes[label]} ({probability:.0%} sure)"
                examples.append(Example(drawing.heatmap(smoothed(values), drawn), title, [answer]))
        return [example._replace(pixels=drawing.thumbnail(example.pixels, _LONGEST_SIDE)) for example in examples]

    def _explained(self, examiner: Examiner, picture: Picture) -> tuple[int, float, np.ndarray]:
        model = examiner.model
        image = ForwardCache(model.input(examiner.framed(picture.pixels)), examiner.watch)
        made = ImageEvaluation(model.first_network(), image, picture.name, self.settings).explain("lime", 0)
        return made.target, made.probability, made.map
