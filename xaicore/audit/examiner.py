"""Asking the audited model about whole images."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from xaicore import drawing
from xaicore.audit.pictures import Picture
from xaicore.data.sample import Sample
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched

NO_ANSWER = -1


class Examiner:
    def __init__(self, model: Model, watch: Watch = unwatched) -> None:
        self.model = model
        self.watch = watch
        display = model.preprocessor.display
        self._black = np.array(display.low, np.float32)
        self._range = np.array(display.high, np.float32) - self._black
        self._range[self._range <= 0] = 1
        self.blank = (model.preprocessor.blank - self._black) / self._range
        self.failures = 0
        """How many images the model has failed on, or answered with something that is not a number."""
        self._predicted: WeakKeyDictionary[Picture, int] = WeakKeyDictionary()

    def picture(self, sample: Sample) -> Picture:
        assert sample.pixels is not None
        values = (self.model.preprocessor.without_gaps(sample.pixels) - self._black) / self._range
        return Picture(sample.name, sample.label, values, sample.region)

    def framed(self, image: np.ndarray) -> np.ndarray:
        """Return a picture's pixels in the units of the dataset."""
        if self.model.preprocessor.framing.sensor:
            return image * self._range + self._black
        return image.clip(0, 1)

    def drawn(self, image: np.ndarray, bands: Sequence[int] = ()) -> np.ndarray:
        return drawing.picture(self.framed(image), self.model.preprocessor.display, bands)

    def logits(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Return a row for each image, which is NaN where the model fails."""
        logits = self.model.predict(map(self.framed, images), self.watch)
        self.failures += int(np.isnan(logits).any(axis=1).sum())
        return logits

    def answers(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Return the class of each image, or ``NO_ANSWER``."""
        logits = self.logits(images)
        return np.where(np.isnan(logits).any(axis=1), NO_ANSWER, logits.argmax(axis=1))

    def predicted(self, pictures: Sequence[Picture]) -> np.ndarray:
        """Return the same for untouched pictures, which are asked about only once."""
        new = [picture for picture in pictures if picture not in self._predicted]
        self._predicted.update(zip(new, self.answers(picture.pixels for picture in new).tolist(), strict=True))
        return np.array([self._predicted[picture] for picture in pictures], int)
