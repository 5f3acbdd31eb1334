"""Asking the audited model about whole images."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from xaicore.audit.cues import Picture
from xaicore.data.sample import Sample
from xaicore.engine import batcher
from xaicore.engine.layers import SpatialLayer, as_grid, layout, spatial_layer
from xaicore.errors import NotApplicable
from xaicore.models.model import Model
from xaicore.progress import Watch, unwatched


class Examiner:
    def __init__(self, model: Model, watch: Watch = unwatched) -> None:
        self.model = model
        self.watch = watch
        self.blank = model.preprocessor.blank
        self._predicted: WeakKeyDictionary[Picture, int] = WeakKeyDictionary()

    def picture(self, sample: Sample) -> Picture:
        assert sample.pixels is not None
        return Picture(sample.name, sample.label, self.model.preprocessor.without_gaps(sample.pixels), sample.region)

    def logits(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return self.model.predict(images, self.watch)

    def answers(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Return the class of each image, or −1 where the model fails."""
        logits = self.logits(images)
        return np.where(np.isfinite(logits).all(axis=1), logits.argmax(axis=1), -1)

    def predicted(self, pictures: Sequence[Picture]) -> np.ndarray:
        """Return the same for untouched pictures, which are asked about only once."""
        new = [picture for picture in pictures if picture not in self._predicted]
        self._predicted.update(zip(new, self.answers(picture.pixels for picture in new).tolist(), strict=True))
        return np.array([self._predicted[picture] for picture in pictures], int)

    def features(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Return a backbone's own features, or the mean of the last layer that keeps the layout, or else the logits."""
        if self._layer is None:
            return self.model.without_head().predict(images, self.watch)
        rows = []
        for inputs in self.model.input_batches(images, self.watch):
            divided = layout(self.model.backbone, inputs[0])
            output = batcher.layer_output(self.model.backbone, inputs, self._layer.name)
            grids = [as_grid(one, divided) for one in output.split(1, self._layer.batch_axis)[: len(inputs)]]
            rows += [grid.mean(dim=(1, 2)).cpu().numpy() for grid in grids if grid is not None]
        return np.array(rows)

    @cached_property
    def _layer(self) -> SpatialLayer | None:
        if self.model.heads[0].weight is None:
            with suppress(NotApplicable):
                return spatial_layer(self.model.backbone, self.model.trial_input())
        return None

    @cached_property
    def blank_features(self) -> np.ndarray:
        """The features of an image that is not quite blank, since some models fail on that."""
        preprocessor = self.model.preprocessor
        colour = self.blank + np.float32(0.01) * np.array(preprocessor.std, np.float32)
        return np.nan_to_num(self.features([np.tile(colour, (*preprocessor.size, 1))]))
