"""What keeps the audit of a class from clearing the model."""

import math
from collections.abc import Sequence

from scipy import stats

from xaicore.audit import rates
from xaicore.audit.trial import Trial
from xaicore.records import CueResult, Gap

LEAST_IMAGES = 20
"""A class needs so many test images: half to find its cues in, and half to test them on."""
_KNOWS_THE_CLASS = 0.01
"""The significance level at which the model must give the class more often to its own images than to others."""


def of_images(trial: Trial, cues: Sequence[CueResult], *, test_images: int, other_classes: int) -> list[Gap]:
    """Say what more images would mend."""
    gaps = []
    if test_images < LEAST_IMAGES:
        gaps.append(Gap("images", found=test_images, needed=LEAST_IMAGES))
    hosts_needed = rates.hosts_needed(trial.alpha)
    if len(trial.others) < hosts_needed:
        gaps.append(Gap("hosts", found=len(trial.others), needed=2 * math.ceil(hosts_needed / other_classes)))
    elif any(cue.is_unsettled for cue in cues):
        gaps.append(Gap("unsettled", found=len(trial.hosts), needed=4 * math.ceil(len(trial.others) / other_classes)))
    return gaps


def of_accuracy(trial: Trial, *, found: int, tested: int) -> list[Gap]:
    """A model that does not know a class cannot be flipped to it, or has no hosts left, which shows nothing."""
    mistaken = int((trial.examiner.predicted(trial.others) == trial.label).sum())
    table = [[found, tested - found], [mistaken, len(trial.others) - mistaken]]
    knows = stats.fisher_exact(table, alternative="greater").pvalue < _KNOWS_THE_CLASS
    return [] if knows and mistaken <= len(trial.others) / 2 else [Gap("accuracy")]
