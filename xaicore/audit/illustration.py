"""The pictures that show a reader what a cue is, and what it does."""

from dataclasses import replace

import numpy as np

from xaicore import drawing
from xaicore.audit.interventions.pasted import Pasted
from xaicore.audit.pictures import lone_band, plane
from xaicore.audit.trial import Trial, Tried
from xaicore.records import CueResult

_CROPS, _MAPS, _PAIRS = 6, 3, 3
_CROP_SIDE, _SIDE = 64, 128


def illustrated(trial: Trial, tried: Tried, without_object: list[np.ndarray] | None = None) -> CueResult:
    """Return the result with its pictures. ``without_object`` holds pairs of before and after, to show instead."""
    cue, examiner = tried.cue, trial.examiner
    added = 0 if tried.result.is_shown_on_its_own_class else _PAIRS - 1
    tests = []
    for turn in tried.turns[:added]:
        host = trial.hosts[turn]
        tests += [host.pixels, cue.add(host, turn)]
    for picture, mask in tried.carriers[: _PAIRS - added]:
        tests += [picture.pixels, cue.remove(picture, mask, examiner.blank)[-1]]
    tests = without_object[: 2 * _PAIRS] if without_object else tests
    probabilities = np.nan_to_num(examiner.model.probabilities(examiner.logits(tests)))

    mapped = trial.carriers(cue, trial.mapped)
    examples = [*mapped, *tried.carriers][:_CROPS]
    if not examples and isinstance(cue, Pasted):
        examples = cue.pieces[:_CROPS]
    bands = lone_band(examples[0].mask) if examples else []
    heatmaps = [
        drawing.heatmap(picture.heat, examiner.drawn(picture.pixels, bands))
        for picture, _ in mapped[:_MAPS]
        if picture.heat is not None
    ]
    pictures = {
        "crops": [drawing.crop(examiner.drawn(each.pixels, bands), plane(mask), _CROP_SIDE) for each, mask in examples],
        "tests": [drawing.thumbnail(examiner.drawn(image, bands), _SIDE) for image in tests],
        "maps": [drawing.thumbnail(heatmap, _SIDE) for heatmap in heatmaps],
    }
    return replace(
        tried.result,
        images=[picture.name for picture, _ in mapped],
        answers=[(int(row.argmax()), float(row.max())) for row in probabilities],
        pictures={name: np.stack(images) for name, images in pictures.items() if images},
    )
