"""Whether a model is the one that stored results came from. This imports no torch.

Hashes cover the weights and the code that we can see. They miss a plain attribute, or a flag in another file, so
the model must also give the stored answers again.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from xaicore import config
from xaicore.engine.tolerance import allowance, same_logits
from xaicore.progress import Watch, unwatched
from xaicore.records import Classifier
from xaicore.store.reader import Results

if TYPE_CHECKING:
    from xaicore.models.model import Model

_WEIGHT_LETTERS = 16
_PROBES_A_CLASS = (8, 40)
"""The fewest and the most. Eight miss a change to a quarter of a class one time in ten, and forty next to never."""
_PROBE_PIXELS = 256 * 224 * 224
"""Between those ends, the probes have about so many pixels in all, which takes some seconds on a CPU."""
_PROBES_FOR_OUR_BACKBONES = 3
"""We build these ourselves, by name, so little can change but a library."""
_PROBES_FROM_A_FILE = 32
"""Someone waits for a page while these are run."""
_PROBABILITY_ROUNDING = 2e-3


def weights_part(digest: str) -> str:
    """Return the part of a model's digest that stands for its weights."""
    return digest[:_WEIGHT_LETTERS]


def code_part(digest: str) -> str:
    """Return the part of a model's digest that stands for the code or the file that defines it."""
    return digest[_WEIGHT_LETTERS:]


def function_of(name: str) -> str:
    """Return the function that makes a model of that name, if any does. Two in one file may have equal weights."""
    source = name.partition(" ")[0]
    return source if config.names_function(source) else ""


def same_hashes(model: "Model", classifier: Classifier, vouched: bool = False) -> bool:
    """Compare what is known without running the model.

    ``vouched`` means that the user says it is the same model, and then its code may have been edited or moved.
    """
    if model.weights == classifier.weights:
        return function_of(model.name) == function_of(classifier.model)
    return vouched and weights_part(model.weights) == weights_part(classifier.weights)


def probe_count(classifier: Classifier, labels: Sequence[str]) -> int:
    """Return how many of the first held-out images are probes. ``labels`` takes the classes in turn."""
    if classifier.trained:
        each = _PROBES_FOR_OUR_BACKBONES
    else:
        affordable = _PROBE_PIXELS // (classifier.preprocessor.size.area * len(set(labels)))
        each = int(np.clip(affordable, *_PROBES_A_CLASS))
    return sum(min(each, count) for count in Counter(labels).values())


@dataclass(frozen=True, eq=False)
class StoredAnswers:
    """What a results file knows of a classifier's answers, by an image's position in the test order."""

    logits: np.ndarray | None
    """For the probes. Files of formats 1 and 2 have only the next two."""
    classes: Mapping[int, int]
    """The predicted class, or −1 where the model failed."""
    probabilities: Mapping[int, float]
    """That class's probability, for the images that have a map."""

    @classmethod
    def of(cls, results: Results, classifier: Classifier) -> "StoredAnswers":
        mapped = results.mapped_answers(classifier.id)
        classes = {position: label for position, (label, _) in mapped.items()}
        return cls(
            logits=results.probe_logits(classifier.id),
            classes=classes | dict(enumerate(results.predicted(classifier.id))),
            probabilities={position: probability for position, (_, probability) in mapped.items()},
        )

    def count_changes(self, positions: Iterable[int], logits: np.ndarray) -> int:
        """Return on how many of those images the logits differ from what is stored, by more than rounding."""
        return sum(not self._agrees(position, row) for position, row in zip(positions, logits, strict=True))

    def _agrees(self, position: int, logits: np.ndarray) -> bool:
        if self.logits is not None and position < len(self.logits):
            return bool(same_logits(logits, self.logits[position]))
        if position not in self.classes:
            return True
        label = self.classes[position]
        if label < 0 or not np.isfinite(logits).all():
            return label < 0 and not np.isfinite(logits).all()
        # In a near tie, rounding may decide the class.
        if logits.max() - logits[label] > 2 * allowance(logits):
            return False
        stored = self.probabilities.get(position)
        return stored is None or abs(softmax(logits)[label] - stored) <= _PROBABILITY_ROUNDING


def is_same(
    model: "Model", classifier: Classifier, results: Results, vouched: bool = False, watch: Watch = unwatched
) -> bool:
    """Say whether this is the model of a stored classifier, by its hashes and by the images that the file holds."""
    if not same_hashes(model, classifier, vouched):
        return False
    if classifier.trained:
        return True
    images = results.first_pictures(classifier.id, _PROBES_FROM_A_FILE)
    fits = (model.preprocessor.shape, model.outputs) == (classifier.preprocessor.shape, len(classifier.classes))
    if not fits:
        return False
    logits = model.predict(images.values(), watch)
    return StoredAnswers.of(results, classifier).count_changes(images, logits) == 0
