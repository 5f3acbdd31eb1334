"""A model that is ready to answer, wherever it came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

import numpy as np
from scipy.special import expit, softmax
from torch import Tensor

from xaicore.data.preprocessing import Preprocessing
from xaicore.engine import batcher
from xaicore.engine.backbone import Backbone, noise
from xaicore.engine.device import has_half
from xaicore.engine.network import Network
from xaicore.engine.target import Label, Target
from xaicore.errors import UserError, brief
from xaicore.models.origins import Origin
from xaicore.progress import Watch, unwatched
from xaicore.records import NO_HEAD, Classifier, Head

_HALF_PRECISION_ERROR = 0.1
"""The relative error of the outputs up to which a model is taken to work in 16 bits."""
_BANDS_LISTED = 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    name: str
    network: Network
    preprocessor: Preprocessing
    weights: str
    """A digest of the weights, followed by one of any code that defines the model."""
    outputs: int
    names: tuple[str, ...] = ()
    """The names of the outputs, where the user or the model's files give them."""
    multi_label: bool = False
    takes_pixels: bool = False
    """Its own module wants plain pixels. The preprocessor's mean then only says what blank is."""
    origin: Origin | None = None
    """What the user gave to load it."""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Model {self.name}, with {len(self.classes)} classes. {self.preprocessing}>"

    @property
    def backbone(self) -> Backbone:
        return self.network.backbone

    @property
    def heads(self) -> tuple[Head, ...]:
        return self.network.heads

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names or tuple(f"class {index}" for index in range(self.outputs))

    @property
    def preprocessing(self) -> str:
        """What is done to an image before the model sees it, as a sentence."""
        preprocessor = self.preprocessor
        if self.takes_pixels:
            values = "sensor values" if preprocessor.framing.sensor else "pixels from 0 to 1"
            scale = f"are not normalised, so it gets {values}"
        else:
            scale = f"normalised by mean {_numbers(preprocessor.mean)} and std {_numbers(preprocessor.std)}"
        return " ".join([f"Images are {preprocessor.framing.describe()}, and {scale}.", *self.notes])

    def with_heads(self, heads: Sequence[Head]) -> "Model":
        return replace(self, network=Network(self.backbone, tuple(heads)))

    def without_head(self) -> "Model":
        """Return the model whose outputs are the features that a trained head reads."""
        weight = self.heads[0].weight
        if weight is None:
            return self
        return replace(self.with_heads([NO_HEAD]), outputs=weight.shape[1], names=())

    def as_stored(self, classifier: Classifier, heads: Sequence[Head]) -> "Model":
        """Return the model with the classes, the preprocessing and the heads that a results file holds for it."""
        return replace(
            self.with_heads(heads),
            preprocessor=classifier.preprocessor,
            names=classifier.classes,
            outputs=len(classifier.classes),
        )

    def input(self, framed: np.ndarray) -> Tensor:
        """Return framed H×W×C pixels as a normalised tensor on the model's device."""
        return self.backbone.send(self.preprocessor.normalise(framed))

    def input_batches(self, images: Iterable[np.ndarray], watch: Watch = unwatched) -> Iterator[Tensor]:
        """Send framed images to the device one batch at a time, since one of many bands is tens of megabytes."""
        waiting = iter(images)
        while batch := list(islice(waiting, self.backbone.batch)):
            watch()
            yield self.backbone.send(np.stack([self.preprocessor.normalise(image) for image in batch]))

    def predict(
        self,
        images: Iterable[np.ndarray],
        watch: Watch = unwatched,
        on_failure: Callable[[int, str], None] = lambda index, reason: None,
    ) -> np.ndarray:
        """Return the first head's N×outputs logits for framed H×W×C images.

        The row of an image that the model fails on is NaN, and ``on_failure`` is told its index and what went wrong.
        """
        rows: list[np.ndarray] = []
        for inputs in self.input_batches(images, watch):
            for answer in self._answers(inputs):
                if isinstance(answer, str):
                    on_failure(len(rows), answer)
                    answer = np.full(self.outputs, np.nan)
                rows.append(answer)
        return np.array(rows, np.float64).reshape(len(rows), self.outputs)

    def _answers(self, inputs: Tensor) -> list[np.ndarray | str]:
        """Return each image's logits, or what went wrong."""
        try:
            rows = batcher.whole_images(self.network, inputs)[:, 0]
        except Exception as error:  # someone's own model may fail on one image, which must not spoil the others
            if len(inputs) == 1:
                return [brief(error)]
            return [answer for image in inputs.split(1) for answer in self._answers(image)]
        return [row if np.isfinite(row).all() else "its output is not finite" for row in rows]

    def refuse(self, index: int, reason: str) -> NoReturn:
        """Serve as ``on_failure`` where a failure should end the work."""
        raise UserError(f"{self.name} fails on an image ({reason}).")

    def logits(self, image: Any) -> np.ndarray:
        """Return one logit for each class, for a path, a file's bytes, a PIL image or an H×W×C array."""
        framed, _ = self.preprocessor.read(image)
        return self.predict([framed], on_failure=self.refuse)[0]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits) if self.multi_label else softmax(logits, axis=-1)

    def target(self, index: int) -> Target:
        """Return what is explained when someone asks about that output."""
        return Label(index) if self.multi_label else Target(index)

    def first_network(self, half: bool = False) -> Network:
        """Return the network under the first seed's head alone."""
        return Network(self.backbone, self.heads[:1], half)

    def trial_input(self) -> Tensor:
        """Return one C×H×W image of noise, on which to find out how the model is built."""
        return self.backbone.send(noise(self.preprocessor.shape)[0])

    @cached_property
    def gains_from_half(self) -> bool:
        """Whether the hardware has 16-bit arithmetic, and the model works in it."""
        if not has_half(self.backbone.device):
            return False
        inputs = self.backbone.send(noise(self.preprocessor.shape, 2))
        with suppress(RuntimeError):
            full = batcher.whole_images(Network(self.backbone), inputs)
            half = batcher.whole_images(Network(self.backbone, half=True), inputs)
            return bool(np.linalg.norm(full - half) < _HALF_PRECISION_ERROR * np.linalg.norm(full))
        return False


def _numbers(values: Sequence[float]) -> str:
    listed = " ".join(f"{value:.4g}" for value in values[:_BANDS_LISTED])
    return f"{listed} …" if len(values) > _BANDS_LISTED else listed
