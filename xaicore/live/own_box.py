"""The audit's test, on a box that a reader drew, with the images that the results file holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xaicore.audit.cues import Cue, Picture, Piece, everywhere
from xaicore.audit.examiner import Examiner
from xaicore.audit.trial import Trial
from xaicore.data.pasting import box_mask
from xaicore.data.smoothing import smoothed
from xaicore.errors import UserError
from xaicore.live import models
from xaicore.progress import Watch
from xaicore.records import Classifier, CueResult
from xaicore.store import previews
from xaicore.store.reader import Results

_MOST_COVERED = 30
"""The box is covered in up to so many other images of its class."""
_MOST_HOSTS = 72
"""It is pasted on up to so many images of other classes, as the audit's own cues are."""


def _with_heatmaps(results: Results, classifier: Classifier, label: int, pictures: Sequence[Picture]) -> list[Picture]:
    """Return the pictures that the audit made a map of, each with its map. The controls are cut from these."""
    studies = [study.id for study in results.studies() if study.classifier.id == classifier.id]
    method = results.audits(classifier.id)[0].method
    mapped = []
    for picture in pictures:
        rows = [row for study in studies for row in results.maps(study, picture.name)]
        maps = [row.map for row in rows if (row.method, row.target) == (method, label) and row.map is not None]
        if maps:
            mapped.append(replace(picture, heat=smoothed(maps[0])))
    return mapped


def test(results: Results, classifier: Classifier, image: str, box: Sequence[float], watch: Watch) -> CueResult:
    examiner = Examiner(models.stored(results, classifier), watch)

    def load(names: Sequence[str]) -> list[Picture]:
        samples = previews.attach(classifier, results.samples(classifier.id, names))
        return [examiner.picture(sample) for sample in samples if sample.pixels is not None]

    (donor,) = load([image])
    of_class = results.image_names(classifier.id, donor.label)
    same_class = load([name for name in of_class if name != image][:_MOST_COVERED])
    hosts = load([name for name in results.image_names(classifier.id) if name not in of_class][:_MOST_HOSTS])
    if not hosts:
        raise UserError("This file holds no images of other classes to paste on.")
    mask = box_mask(box, classifier.preprocessor.size)[..., None]
    if not mask.any():
        raise UserError("The test needs a larger box.")

    mapped = _with_heatmaps(results, classifier, donor.label, [donor, *same_class])
    if not mapped:
        mapped = [replace(donor, heat=np.zeros(mask.shape[:2]))]
    cue = Cue("place", "box", [Piece(donor, mask)], everywhere(mask))
    return Trial(examiner, donor.label, mapped, same_class, hosts, cues_tried=1).run(cue)
