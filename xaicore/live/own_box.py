"""The audit's test, on a box that a reader drew, with the images that the results file holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from xaicore.audit.cues import Cue, Picture, Piece, everywhere
from xaicore.audit.examiner import Examiner
from xaicore.audit.trial import Trial
from xaicore.data.pasting import box_mask
from xaicore.data.smoothing import smoothed
from xaicore.errors import UserError
from xaicore.live import models
from xaicore.records import Classifier, CueResult
from xaicore.store import previews
from xaicore.store.reader import Results

_OWN, _HOSTS = 30, 72


def test(
    results: Results, classifier: Classifier, image: str, box: Sequence[float], watch: Callable[[], None]
) -> CueResult:
    examiner, names = Examiner(models.stored(results, classifier), watch), results.image_names(classifier.id)

    def pictures(wanted: Sequence[str]) -> list[Picture]:
        samples = previews.attach(classifier, results.samples(classifier.id, wanted))
        return [examiner.picture(sample) for sample in samples if sample.pixels is not None]

    (donor,) = pictures([image])
    mask, mine = box_mask(box, classifier.preprocessor.size)[..., None], results.image_names(classifier.id, donor.label)
    own, others = (
        pictures([name for name in mine if name != image][:_OWN]),
        pictures([name for name in names if name not in mine][:_HOSTS]),
    )
    if not (mask.any() and others):
        raise UserError(
            "The test needs a larger box." if others else "This file holds no images of other classes to paste on."
        )
    studies, mapped = [study.id for study in results.studies() if study.classifier.id == classifier.id], []
    method = next(each.method for each in results.audits(classifier.id))
    for picture in (donor, *own):
        rows = (row for study in studies for row in results.maps(study, picture.name))
        maps = [row.map for row in rows if (row.method, row.target) == (method, donor.label) and row.map is not None]
        mapped += [replace(picture, heat=smoothed(values)) for values in maps[:1]]
    cue = Cue("place", "box", [Piece(donor, mask)], everywhere(mask))
    unmapped = [replace(donor, heat=np.zeros(mask.shape[:2]))]
    return Trial(examiner, donor.label, mapped or unmapped, own, others, cues_tried=1).run(cue)
