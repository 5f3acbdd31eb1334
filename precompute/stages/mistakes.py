"""The check of a model's mistakes: how many there are in each class and slice, and what the worst look like."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from precompute.pipeline.stage import Context, Task
from precompute.preparation.subject import Subject
from precompute.stages.data_check import CheckStage
from precompute.stages.leaks import answered
from precompute.stages.trusted_method import study_for_maps, trusted_method
from xaicore.checks.examples import Illustrator
from xaicore.config import Settings
from xaicore.data.sample import Sample
from xaicore.data.survey import each
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.errors import UserError
from xaicore.identity.seeds import identity
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records.checks import Mistake

_LEAST_A_CLASS = 50
"""The accuracy is measured on the first test images. Where classes are many, more are asked about, for the recalls."""
_IMAGES_A_PART, _VALUES_A_PART = 256, 16 << 20
_WORST = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class AnswersTask(Task):
    """It delivers the predicted class and its probability, by position. The class is −1 where the model fails."""

    shares_batches = False
    images: dict[int, np.ndarray]

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[dict], None]) -> None:
        logits = models[0].predict(self.images.values(), watch)
        predicted = np.where(np.isnan(logits).any(axis=1), -1, logits.argmax(axis=1))
        answers = zip(predicted.tolist(), softmax(logits, axis=1).max(axis=1).tolist(), strict=True)
        deliver(dict(zip(self.images, answers, strict=True)))


@dataclass(frozen=True, eq=False, kw_only=True)
class MapTask(Task):
    """It delivers the map of the model's answer, unless the method fails."""

    position: int
    sample: Sample
    method: str
    settings: Settings
    baselines: Sequence[np.ndarray]

    def run(self, models: Sequence[Model], watch: Watch, deliver: Callable[[np.ndarray], None]) -> None:
        outcome = jobs.attempt(partial(self._map, models[0], watch))
        if not isinstance(outcome, Exception):
            deliver(outcome)

    def _map(self, model: Model, watch: Watch) -> np.ndarray:
        assert self.sample.pixels is not None
        image = ForwardCache(model.input(self.sample.pixels), watch)
        baselines = [model.input(baseline) for baseline in self.baselines]
        evaluation = ImageEvaluation(model.first_network(), image, self.sample.key, self.settings, baselines=baselines)
        return evaluation.explain(self.method, 0).map


class MistakesStage(CheckStage):
    activity = "Looking at the mistakes"
    kind = "mistakes"

    def __init__(self, context: Context, min_recall: float | None = None) -> None:
        self._min_recall = min_recall
        super().__init__(context)
        self._studies = {subject: study_for_maps(context, subject)[0] for subject in context.subjects}
        self._answers: dict[int, tuple[int, float]] = {}
        self._maps: dict[int, np.ndarray] = {}

    def basis(self, subject: Subject) -> str:
        return identity(super().basis(subject), self._min_recall)

    def is_done(self, subject: Subject) -> bool:
        """The heatmaps are drawn again once a verdict has named another method."""
        mistakes = self.context.writer.read.checks(subject.classifier.id).mistakes
        return mistakes is not None and mistakes.method == trusted_method(self.context, subject)[1]

    def check(self, subject: Subject) -> Iterator[Iterable[Task]]:
        self._answers, self._maps = {}, {}
        test = subject.dataset.test
        wanted = min(len(test), _LEAST_A_CLASS * len(subject.dataset.classes))
        yield self._questions(subject, range(len(answered(self.context, subject).predicted), wanted))
        counted = answered(self.context, subject)
        yield self._questions(subject, [position for position in counted.wrong if position not in self._answers])
        if len(counted.predicted) < wanted or not self._answers.keys() >= set(counted.wrong):
            return  # workers were lost, and the audit stays incomplete

        wrong = {at: Mistake(counted.labels[at], counted.predicted[at], self._answers[at][1]) for at in counted.wrong}
        surest_first = dict(sorted(wrong.items(), key=lambda entry: -entry[1].probability))
        worst = list(surest_first)[:_WORST]
        stored, method = trusted_method(self.context, subject)
        study = self._studies[subject]
        yield (
            MapTask(
                studies=(study.id,),
                seconds=0,
                position=position,
                sample=subject.sample(position),
                method=method,
                settings=(stored or study.stored).settings,
                baselines=subject.baselines([method]),
            )
            for position in worst
        )

        mistakes = replace(counted.mistakes(self._min_recall), worst=[wrong[at] for at in worst], method=method)
        illustrator = Illustrator(subject.dataset, subject.classifier)
        maps = {position: self._maps.get(position) for position in worst}
        self.keep(subject, mistakes, examples=illustrator.of_mistakes(counted, mistakes, surest_first, maps))

    def _questions(self, subject: Subject, positions: Sequence[int]) -> Iterator[AnswersTask]:
        preprocessor = subject.model.preprocessor
        step = max(1, min(_IMAGES_A_PART, _VALUES_A_PART // preprocessor.values_per_image))
        for start in range(0, len(positions), step):
            self.context.progress(self.activity, start, len(positions))
            part = positions[start : start + step]
            framed = each(lambda position: preprocessor.frame(subject.dataset.test[position].load()), part)
            images = dict(zip(part, framed, strict=True))
            yield AnswersTask(studies=(self._studies[subject].id,), seconds=0, images=images)

    def store(self, task: AnswersTask | MapTask, results: list) -> None:
        if isinstance(task, MapTask):
            self._maps[task.position] = results[0]
            return
        self._answers |= results[0]
        classifier = self.context.studies[task.studies[0]].subject.classifier.id
        predicted = self.context.writer.read.predicted(classifier)
        if len(predicted) in self._answers:  # only a run of answers from the first image on can be stored
            while len(predicted) in self._answers:
                predicted.append(self._answers[len(predicted)][0])
            self.context.writer.add_answers(classifier, np.array(predicted))


def check_min_recall(share: float | None) -> None:
    if share is not None and not 0 <= share <= 1:
        raise UserError(f"--min-recall is a share from 0 to 1, such as 0.8, and not {share:g}.")
