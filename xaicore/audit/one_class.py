"""The audit of one class, under one model or under several that are compared on the same images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xaicore.audit import search
from xaicore.audit.cues import Picture
from xaicore.audit.examiner import Examiner
from xaicore.audit.selection import MAPPED, ClassImages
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
from xaicore.records import ClassAudit, MapRow
from xaicore.sizes import size_of

REVISION = 1
"""Raise it when the audit's findings change. Stored audits are then done again."""
PASSES_A_CLASS = 900
"""About so many whole images are asked about, beside the maps. This is for planning."""
_CONFUSIONS = 3
_HEATMAP_SIDE = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class Brief:
    """What the audit needs to know for one model, beside the model itself."""

    method: str
    """The method that makes its maps."""
    settings: Settings
    baselines: Sequence[np.ndarray]
    answers: Counter[int]
    """How often it gave each class to this class's test images, when its accuracy was measured."""


class ClassResult(NamedTuple):
    audit: ClassAudit
    maps: dict[str, MapRow]
    """By image, the map of the model's answer, which the Gallery shows."""


def audit_class(
    models: Sequence[Model], briefs: Sequence[Brief], images: ClassImages, *, group: str, classes: int, watch: Watch
) -> list[ClassResult]:
    """Return each model's result. ``group`` names these models together, and ``classes`` counts all to audit."""
    examiners = [Examiner(model, watch) for model in models]
    picture = examiners[0].picture
    pictures = search.Images(
        own=[picture(sample) for sample in images.searched],
        others=[picture(sample) for sample in images.searched_others],
        own_held=[picture(sample) for sample in images.held_out],
        others_held=[picture(sample) for sample in images.hosts],
        centred=images.centred,
    )
    to_map = [sample for sample in images.searched[:MAPPED] if sample.name in images.test_names]
    mapped = [_map_all(examiner, brief, to_map) for examiner, brief in zip(examiners, briefs, strict=True)]
    findings = search.audit(examiners, [with_heat for with_heat, _ in mapped], pictures, classes)
    tested = [each for each in (*pictures.own, *pictures.own_held) if each.name in images.test_names]
    label = images.searched[0].label
    results = []
    for examiner, brief, (with_heat, rows), (cues, bands) in zip(examiners, briefs, mapped, findings, strict=True):
        answers = brief.answers
        if answers.total() < len(tested):  # of very many images, the model's accuracy is from the first alone
            answers = Counter(answer for answer in examiner.predicted(tested).tolist() if answer >= 0)
        confusions = [(other, count / answers.total()) for other, count in answers.most_common() if other != label]
        audit = ClassAudit(
            label=label,
            group=group,
            method=brief.method,
            accuracy=answers[label] / answers.total() if answers else None,
            tested=answers.total(),
            confusions=confusions[:_CONFUSIONS],
            of=classes,
            bands=bands,
            cues=cues,
            heatmap=_mean_heatmap(with_heat),
        )
        results.append(ClassResult(audit, rows))
    return results


def _map_all(examiner: Examiner, brief: Brief, samples: Sequence[Sample]) -> tuple[list[Picture], dict[str, MapRow]]:
    """Return the pictures with the maps of their true class, and the maps of the model's answers as rows."""
    pictures = []
    rows = {}
    for sample in samples:
        picture = examiner.picture(sample)
        outcome = jobs.attempt(partial(_map, examiner, brief, picture, sample.key))
        if isinstance(outcome, Exception):  # someone's own model may fail on one image
            heat = np.zeros(size_of(picture.pixels))
        else:
            heat, rows[sample.name] = outcome
        pictures.append(replace(picture, heat=heat))
    return pictures, rows


def _map(examiner: Examiner, brief: Brief, picture: Picture, key: str) -> tuple[np.ndarray, MapRow]:
    model = examiner.model
    image = ForwardCache(model.input(picture.pixels), examiner.watch)
    baselines = [model.input(baseline) for baseline in brief.baselines]
    evaluation = partial(ImageEvaluation, model.first_network(), image, key, brief.settings, baselines=baselines)
    of_answer = evaluation()
    made = of_answer.explain(brief.method, 0)
    row = of_answer.map_row(brief.method, 0, made)
    if made.target != picture.label:
        made = evaluation(targets=[Target(picture.label)]).explain(brief.method, 0)
    return smoothed(made.map), row


def _mean_heatmap(pictures: Sequence[Picture]) -> np.ndarray:
    maps = [picture.heat / (np.abs(picture.heat).max() or 1) for picture in pictures if picture.heat is not None]
    mean = np.mean(maps, axis=0).astype(np.float32)
    return pixels.resize(mean[..., None], size_of(mean).shrunk_to(_HEATMAP_SIDE))[..., 0]
