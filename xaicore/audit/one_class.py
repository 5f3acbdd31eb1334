"""The audit of one class under one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xaicore.audit import gaps, rates
from xaicore.audit.examiner import NO_ANSWER, Examiner
from xaicore.audit.interventions import PROPERTIES
from xaicore.audit.pictures import Picture, Searched
from xaicore.audit.search import Borrowed, Search
from xaicore.audit.second_opinion import Describer
from xaicore.audit.selection import MAPPED, ClassImages
from xaicore.audit.trial import Trial
from xaicore.config import Settings
from xaicore.data import pixels
from xaicore.data.sample import Sample
from xaicore.data.smoothing import smoothed
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.engine.target import Target
from xaicore.models.model import Model
from xaicore.progress import Watch
from xaicore.records import ClassAudit, Gap, MapRow
from xaicore.records.audits import REVISION
from xaicore.sizes import size_of

PASSES_A_CLASS = 1500
"""About so many whole images are asked about, beside the maps. This is for planning."""
_CONFUSIONS = 3
_HEATMAP_SIDE = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class Brief:
    """What the audit of a class needs to know, beside the model and the images."""

    method: str
    """The method that makes the maps."""
    settings: Settings
    baselines: Sequence[np.ndarray]
    answers: Counter[int]
    """How often the model gave each class to this class's test images, when its accuracy was measured."""
    classes: int
    """The number of classes that have test images."""
    borrowed: Sequence[Borrowed] = ()


class ClassResult(NamedTuple):
    audit: ClassAudit
    maps: dict[str, MapRow]
    """By image, the map of the model's answer, which the Gallery shows."""


def audit_class(model: Model, general: Model | None, brief: Brief, images: ClassImages, watch: Watch) -> ClassResult:
    """Audit a class. ``general`` gives the second opinion, if it is to be had."""
    examiner = Examiner(model, watch)
    to_map = [sample for sample in images.searched[:MAPPED] if sample.name in images.test_names]
    mapped, maps = _map_all(examiner, brief, to_map)
    searched = Searched(
        own=[*mapped, *map(examiner.picture, images.searched[len(mapped) :])],
        others=[examiner.picture(sample) for sample in images.searched_others],
        band_names=model.preprocessor.display.names,
        is_sensor_data=model.preprocessor.framing.sensor,
        magnification=images.magnification,
        is_centred=images.centred,
    )
    trial = Trial(
        examiner=examiner,
        describer=Describer(general, model.preprocessor.display, watch) if general else None,
        label=images.searched[0].label,
        mapped=mapped,
        own=[examiner.picture(sample) for sample in images.held_out],
        others=[examiner.picture(sample) for sample in images.hosts],
        alpha=rates.alpha_of_one_test(brief.classes),
    )
    search = Search(searched, trial)
    cues = search.cues(brief.borrowed)
    bands = search.band_recalls(trial.own)

    tested = [picture for picture in (*searched.own, *trial.own) if picture.name in images.test_names]
    answers = brief.answers
    if answers.total() < len(tested):  # of very many images, the model's accuracy is from the first alone
        answers = Counter(answer for answer in examiner.predicted(tested).tolist() if answer != NO_ANSWER)
    confusions = [(other, count / answers.total()) for other, count in answers.most_common() if other != trial.label]

    untested = gaps.of_images(trial, cues, test_images=images.test_images, other_classes=brief.classes - 1)
    untested = untested or gaps.of_accuracy(trial, found=answers[trial.label], tested=answers.total())
    if examiner.failures:
        untested.append(Gap("answers", found=examiner.failures))
    if len(maps) < len(mapped):
        untested.append(Gap("maps", found=len(mapped) - len(maps)))
    if general is None:
        untested.append(Gap("second opinion"))

    audit = ClassAudit(
        label=trial.label,
        revision=REVISION,
        method=brief.method,
        accuracy=answers[trial.label] / answers.total() if answers else None,
        tested=answers.total(),
        leaked=images.leaked,
        confusions=confusions[:_CONFUSIONS],
        bands=bands,
        cues=cues,
        gaps=untested,
        inapplicable=[kind.kind for kind in PROPERTIES if not kind.applies(searched)],
        heatmap=_mean_heatmap([picture for picture in mapped if picture.name in maps]),
    )
    return ClassResult(audit, maps)


def _map_all(examiner: Examiner, brief: Brief, samples: Sequence[Sample]) -> tuple[list[Picture], dict[str, MapRow]]:
    """Return the pictures with the maps of their true class, and the maps of the model's answers as rows.

    An image on which the method fails has no row, and a flat map that points nowhere.
    """
    pictures = []
    rows = {}
    for sample in samples:
        picture = examiner.picture(sample)
        outcome = jobs.attempt(partial(_map, examiner, brief, sample))
        if isinstance(outcome, Exception):
            heat = np.zeros(size_of(picture.pixels))
        else:
            heat, rows[sample.name] = outcome
        pictures.append(replace(picture, heat=heat))
    return pictures, rows


def _map(examiner: Examiner, brief: Brief, sample: Sample) -> tuple[np.ndarray, MapRow]:
    assert sample.pixels is not None
    model = examiner.model
    image = ForwardCache(model.input(sample.pixels), examiner.watch)
    baselines = [model.input(baseline) for baseline in brief.baselines]
    evaluation = partial(ImageEvaluation, model.first_network(), image, sample.key, brief.settings, baselines=baselines)
    of_answer = evaluation()
    made = of_answer.explain(brief.method, 0)
    row = of_answer.map_row(brief.method, 0, made)
    if made.target != sample.label:
        made = evaluation(targets=[Target(sample.label)]).explain(brief.method, 0)
    return smoothed(made.map), row


def _mean_heatmap(pictures: Sequence[Picture]) -> np.ndarray | None:
    maps = [picture.heat / (np.abs(picture.heat).max() or 1) for picture in pictures if picture.heat is not None]
    if not maps:
        return None
    mean = np.mean(maps, axis=0).astype(np.float32)
    return pixels.resize(mean[..., None], size_of(mean).shrunk_to(_HEATMAP_SIDE))[..., 0]
