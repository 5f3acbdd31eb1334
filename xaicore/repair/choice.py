"""Which cues a repair takes: those at fault, those that are named, or what a reader's box holds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaicore.audit.box import followed
from xaicore.audit.examiner import Examiner
from xaicore.audit.pictures import Piece, Searched
from xaicore.audit.second_opinion import Describer
from xaicore.audit.selection import Selection
from xaicore.data.pasting import box_mask
from xaicore.data.source import Item
from xaicore.errors import UserError
from xaicore.identity.names import composed
from xaicore.repair.evening import Cue
from xaicore.store.reader import Results
from xaicore.verdict.audits import Audit

_BOX = re.compile(r"(.+)@(" + ",".join([r"\d*\.?\d+"] * 4) + ")")


def is_box(name: str) -> bool:
    return _BOX.fullmatch(name) is not None


def stored_cues(results: Results, audit: Audit, names: Sequence[str]) -> list[tuple[int, dict[str, np.ndarray]]]:
    """Return the class and the arrays of each named cue, or without names of each cue at fault."""
    suspects = [concern for concern in audit.concerns if concern.topic == "cue"]
    for name in names:
        if not any(concern.is_called(name) for concern in suspects):
            known = f"These are: {', '.join(each.address for each in suspects)}." if suspects else "None is."
            raise UserError(
                f"No cue called '{name}' is suspect. {known} A box is named as IMAGE@left,top,right,bottom."
            )
    chosen = [each for each in suspects if (any(map(each.is_called, names)) if names else each.level == "fault")]
    keys = [(each.label, each.cue.id) for each in chosen if each.cue and each.label is not None]
    if not set(keys) <= set(results.interventions_held(audit.classifier.id)):
        raise UserError(f"{results.path.name} was shared without its images, and so without its cues. Audit anew.")
    return [(label, results.intervention(audit.classifier.id, label, key)) for label, key in keys]


class Box(NamedTuple):
    cue: Cue
    image: Item


def in_box(
    name: str, selection: Selection, examiner: Examiner, describer: Describer | None, known: Sequence[Cue]
) -> Box:
    """Follow what a box holds from image to image, as the page does."""
    written = _BOX.fullmatch(name)
    assert written
    dataset, classifier = selection.dataset, selection.classifier
    item = next((each for each in (*dataset.test, *dataset.train) if each.name == composed(written[1])), None)
    if item is None:
        raise UserError(f"{dataset.name} has no image {written[1]}. Name it as in {dataset.test[0].name}.")
    box = [float(share) for share in written[2].split(",")]
    mask = box_mask(box, classifier.preprocessor.size)[..., None] if max(box) <= 1 else np.zeros(1, bool)
    if not mask.any():
        raise UserError("A box is its left, top, right and bottom, as shares from 0 to 1 of what the model sees.")

    donor = examiner.picture(dataset.sample(item, classifier.preprocessor.framing, classifier.classes))
    images = selection.images(item.label)
    searched = Searched(
        own=[donor, *(examiner.picture(sample) for sample in images.searched if sample.name != item.name)],
        others=[examiner.picture(sample) for sample in images.searched_others],
        band_names=classifier.preprocessor.display.names,
        is_sensor_data=classifier.preprocessor.framing.sensor,
    )
    of_its_class = [cue.intervention for cue in known if cue.label == donor.label]
    return Box(Cue(donor.label, followed(Piece(donor, mask), searched, describer, of_its_class)), item)
