"""Training a backbone's heads, and measuring any model's accuracy and answers on the held-out images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xaicore.config import Study
from xaicore.data.dataset import Dataset
from xaicore.data.source import Item
from xaicore.data.survey import each
from xaicore.engine.network import apply_head
from xaicore.engine.tolerance import same_logits
from xaicore.models import class_order, identity, training
from xaicore.models.features import Features
from xaicore.models.model import Model
from xaicore.progress import Progress, Say
from xaicore.records import NO_HEAD, Classifier, Head
from xaicore.store.writer import Writer

_TESTED_IMAGES = 2000
_TESTED_PIXELS = _TESTED_IMAGES * 224 * 224
"""The accuracy of the user's own model is taken on the first images, and on more of them if they are small."""


@dataclass(frozen=True)
class HeadMaker:
    request: Study
    dataset: Dataset
    writer: Writer
    progress: Progress
    say: Say
    may_guess: bool
    """A model that is no better than guessing is not refused."""

    def probe(self, model: Model, classifier: Classifier) -> np.ndarray:
        """Return the model's logits for the images by which it is recognised."""
        items = self.dataset.test[: self._probe_count(classifier)]

        def framed() -> Iterator[np.ndarray]:
            for done, image in enumerate(each(lambda item: model.preprocessor.frame(item.load()), items)):
                self.progress(f"Checking that {model.name} is unchanged", done, len(items))
                yield image

        return model.predict(framed())

    def complete(self, model: Model, classifier: Classifier, seeds: int) -> list[Head]:
        """Return so many heads, training and storing those that the file lacks. ``model`` has none of them yet."""
        heads = self.writer.read.heads(classifier.id)
        if len(heads) >= seeds and self.writer.read.predicted(classifier.id):
            return heads[:seeds]
        features = Features(model, classifier, self.progress, self.say)
        outputs = self._test_outputs(features)
        answered = np.isfinite(outputs).all(axis=1)
        labels = _labels(self._tested(classifier), classifier)[answered]

        def keep(head: Head) -> None:
            logits = apply_head(head, outputs)
            right = logits[answered].argmax(axis=1) == labels
            if not heads:  # first, since a classifier that is stored without them could be mistaken for another
                self.writer.add_probes(classifier.id, logits[: self._probe_count(classifier)])
            heads.append(replace(head, accuracy=float(right.mean()), test_images=len(right)))
            self.writer.add_classifier(classifier, heads[-1:])

        if classifier.trained:
            for head in self._train(features, range(len(heads), seeds)):
                keep(head)
        elif not heads:
            features.forget()
            if not self.request.allow_low_accuracy:
                class_order.check(labels, outputs[answered].argmax(axis=1), classifier.classes, self.may_guess)
            keep(NO_HEAD)
        self.writer.add_answers(classifier.id, np.where(answered, apply_head(heads[0], outputs).argmax(axis=1), -1))
        features.forget()
        return heads[:seeds]

    def _tested(self, classifier: Classifier) -> list[Item]:
        if classifier.trained:
            return self.dataset.test
        return self.dataset.test[: max(_TESTED_IMAGES, _TESTED_PIXELS // classifier.preprocessor.size.area)]

    def _probe_count(self, classifier: Classifier) -> int:
        return identity.probe_count(classifier, [item.label for item in self._tested(classifier)])

    def _test_outputs(self, features: Features) -> np.ndarray:
        items = self._tested(features.classifier)
        resumed = features.were_begun
        outputs = features.of(items, "test")
        if resumed:  # the model may have changed since the run that was interrupted
            now = self.probe(features.model, features.classifier)
            if not same_logits(now, outputs[: len(now)]).all():
                features.forget()
                return features.of(items, "test")
        return outputs

    def _train(self, features: Features, seeds: range) -> Iterator[Head]:
        if not seeds:
            return
        classifier = features.classifier
        settings = self.request.settings_for(self.dataset.name)["training"]
        views = [features.of(self.dataset.train, "train", view) for view in range(settings["views"] + 1)]
        usable = np.logical_and.reduce([np.isfinite(view).all(axis=1) for view in views])
        views = [view[usable] for view in views]
        labels = _labels(self.dataset.train, classifier)[usable]
        for seed in seeds:
            yield training.train(
                views, labels, classes=len(classifier.classes), seed=seed, settings=settings, progress=self.progress
            )


def _labels(items: Sequence[Item], classifier: Classifier) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(classifier.classes)}
    return np.array([numbers[item.label] for item in items])
