"""The accuracy that is shown. It leaves leaked images out, and has the figure with them beside it."""

from collections.abc import Sequence
from typing import NamedTuple

from xaicore.records import Head
from xaicore.records.checks import Leaks
from xaicore.words import percent


class Accuracy(NamedTuple):
    share: float
    images: int
    with_leaks: float | None = None

    @property
    def _beside(self) -> str:
        return "" if self.with_leaks is None else f" ({percent(self.with_leaks)} with the leaked images)"

    @property
    def briefly(self) -> str:
        return f"{percent(self.share)}{self._beside}"

    @property
    def in_full(self) -> str:
        beside = "" if self.with_leaks is None else f", or {percent(self.with_leaks, 1)} with the leaked ones"
        return f"{percent(self.share, 1)} on {self.images:,} images{beside}"

    @property
    def of_test_images(self) -> str:
        """Words that follow "it gets"."""
        return f"{percent(self.share)} of test images right{self._beside}"


def on_unseen_images(leaks: Leaks) -> Accuracy:
    with_leaks = leaks.on_all.share if leaks.on_leaked.images else None
    return Accuracy(leaks.on_unseen.share, leaks.on_unseen.images, with_leaks)


def accuracy_of(heads: Sequence[Head], leaks: Leaks | None) -> Accuracy:
    """Take the mean over the heads. Where images leak it is the first head's, since only its answers are stored."""
    if leaks and leaks.left_out:
        return on_unseen_images(leaks)
    mean = sum(head.accuracy for head in heads) / max(1, len(heads))
    return Accuracy(mean, min((head.test_images for head in heads), default=0))
