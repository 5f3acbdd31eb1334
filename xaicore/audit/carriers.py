"""Listing every image that carries a suspect cue."""

from collections.abc import Sequence
from typing import NamedTuple

from xaicore.audit.examiner import Examiner
from xaicore.audit.interventions import Intervention
from xaicore.audit.second_opinion import Describer
from xaicore.data.sample import Sample

_SOUGHT_EVERYWHERE = ("mark", "pattern", "object")
"""A stray tag in another class is worth knowing of. An image of it that happens to be as dark is not."""
_MOST_SOUGHT_EVERYWHERE = 16
"""Beyond so many cues each is sought only in its own class, or the time would grow as the square of the classes."""
_AT_ONCE = 32


class Sought(NamedTuple):
    label: int
    cue: Intervention
    suspects: int
    """How many suspect cues the model has in all."""

    def is_in_class(self, label: int) -> bool:
        is_sought_everywhere = self.cue.kind in _SOUGHT_EVERYWHERE and self.suspects <= _MOST_SOUGHT_EVERYWHERE
        return label == self.label or is_sought_everywhere


def names(
    cues: Sequence[Sought], samples: Sequence[Sample], examiner: Examiner, describer: Describer | None
) -> list[list[str]]:
    """Return for each cue the names of those images that carry it."""
    found: list[list[str]] = [[] for _ in cues]
    for start in range(0, len(samples), _AT_ONCE):
        examiner.watch()
        pictures = [examiner.picture(sample) for sample in samples[start : start + _AT_ONCE]]
        for carriers, sought in zip(found, cues, strict=True):
            candidates = [picture for picture in pictures if sought.is_in_class(picture.label)]
            masks = sought.cue.detect(candidates, describer)
            carriers += [picture.name for picture, mask in zip(candidates, masks, strict=True) if mask is not None]
    return found
