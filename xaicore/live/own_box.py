"""The audit's test, on a box that a reader drew, with the images that the results file holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xaicore.audit import interventions
from xaicore.audit.box import tested_box
from xaicore.audit.examiner import Examiner
from xaicore.audit.pictures import Picture, Piece, Searched
from xaicore.audit.search import Borrowed
from xaicore.audit.second_opinion import Describer
from xaicore.audit.trial import Trial
from xaicore.data.pasting import box_mask
from xaicore.data.smoothing import smoothed
from xaicore.errors import UserError
from xaicore.live import models
from xaicore.progress import Watch
from xaicore.records import Classifier, CueResult
from xaicore.store import previews
from xaicore.store.reader import Results

_MOST_OF_CLASS = 40
_MOST_OTHERS = 108
_ALPHA = 0.05


def _with_heatmaps(results: Results, classifier: Classifier, label: int, pictures: Sequence[Picture]) -> list[Picture]:
    """Return the pictures that the audit made a map of, each with its map. The rivals are cut from these."""
    studies = [study.id for study in results.studies() if study.classifier.id == classifier.id]
    method = next((audited.method for audited in results.audits(classifier.id) if audited.label == label), "")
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
    same_class = load([name for name in of_class if name != image][:_MOST_OF_CLASS])
    others = load([name for name in results.image_names(classifier.id) if name not in of_class][:_MOST_OTHERS])
    if len(others) < 2:
        raise UserError("This file holds no images of other classes to paste on.")
    mask = box_mask(box, classifier.preprocessor.size)[..., None]
    if not mask.any():
        raise UserError("The test needs a larger box.")

    mapped = _with_heatmaps(results, classifier, donor.label, [donor, *same_class])
    mapped = mapped or [replace(donor, heat=np.zeros(mask.shape[:2]))]
    preprocessor = classifier.preprocessor
    general = models.second_opinion()
    # Whatever follows the box is fitted on half of the images, and tested on the others.
    searched = Searched(
        own=[donor, *same_class[::2]],
        others=others[::3],
        band_names=preprocessor.display.names,
        is_sensor_data=preprocessor.framing.sensor,
    )
    trial = Trial(
        examiner=examiner,
        describer=Describer(general, preprocessor.display, watch) if general else None,
        label=donor.label,
        mapped=mapped,
        own=same_class[1::2],
        others=[picture for picture in others if picture not in searched.others],
        alpha=_ALPHA,
    )
    return tested_box(Piece(donor, mask), searched, trial, _known_cues(results, classifier, donor.label))


def _known_cues(results: Results, classifier: Classifier, label: int) -> list[Borrowed]:
    """Return the suspect cues that the audit found in that class."""
    held = results.interventions_held(classifier.id)
    known = []
    for cue in results.cues_of_class(classifier.id, label):
        if (label, cue.id) in held:
            arrays = results.intervention(classifier.id, label, cue.id)
            intervention = interventions.from_arrays(arrays, classifier.preprocessor.size)
            known.append(Borrowed(intervention, cue.level, cue.artefact))
    return known
