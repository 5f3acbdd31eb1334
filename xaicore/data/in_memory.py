"""A torch dataset, whose items are (normalised C×H×W, label)."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xaicore.data.raster import Raster
from xaicore.data.source import Item, Source, own_name
from xaicore.errors import UserError, brief
from xaicore.identity.names import composed
from xaicore.progress import Progress

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
_MOST_BANDS_OF_A_PICTURE = 4
"""A last axis no longer than this holds the bands, not the width."""
_WANTED = "Each item of the dataset must be a normalised C×H×W image and the number of its class"
_NOT_NORMALISED: Normalisation = ((0.0,), (1.0,))
_ROUNDING = 0.0001
"""How far outside 0 to 1 a picture's values may lie once their normalisation is undone."""


class _Reader:
    """Reads and checks the items of a dataset. It asks for one at a time, whichever threads call it."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._lock = threading.Lock()

    def read(self, index: int) -> tuple[np.ndarray, int]:
        """Return an item's normalised values as H×W×C float32, and its label."""
        try:
            with self._lock:
                image, label, *_ = self._dataset[index]
            if hasattr(image, "detach"):
                image = image.detach().cpu().float()
            values = np.asarray(image)
            label = int(label)
        except Exception as error:  # the dataset is anyone's code
            raise UserError(f"{_WANTED}. Item {index} is not ({brief(error)}).") from error
        bands_first = values.ndim == 3 and values.shape[2] > _MOST_BANDS_OF_A_PICTURE
        if not bands_first or values.dtype.kind != "f" or label < 0:
            raise UserError(f"{_WANTED}. Item {index} has shape {values.shape} and label {label}: check its transform.")
        return values.astype(np.float32).transpose(1, 2, 0), label

    def raster(self, index: int, normalisation: Normalisation) -> Raster:
        values, _ = self.read(index)
        return Raster(_unnormalised(values, normalisation), white=1)


def source(dataset: Any, classes: Sequence[str], stated: Normalisation | None, progress: Progress) -> Source:
    """List a dataset's items, with their normalisation undone so that they can be shown.

    That is the ``stated`` one, or else the transform's. Either way the model is given the dataset's own values again.
    """
    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__") and len(dataset)):
        raise UserError(f"data must be a name, a path or a torch dataset with items, not a {type(dataset).__name__}.")
    reader = _Reader(dataset)
    first, _ = reader.read(0)
    first_again, _ = reader.read(0)
    if not np.array_equal(first, first_again, equal_nan=True):
        raise UserError("The dataset gives another image each time. Take its random transforms out, as for validation.")
    mean, std = stated or _normalisation(dataset) or _NOT_NORMALISED
    if len(mean) not in (1, first.shape[2]):
        raise UserError(f"mean and std have {len(mean)} values, and the images have {first.shape[2]} bands.")
    normalisation = (mean, std)

    name = name_of(dataset)
    labels = []
    all_are_pictures = True
    for index in range(len(dataset)):
        progress(f"Reading {name}", index, len(dataset))
        values, label = reader.read(index)
        if values.shape != first.shape:
            raise UserError(
                f"Item {index} of the dataset has another size than the first. Resize them in its transform."
            )
        labels.append(label)
        all_are_pictures = all_are_pictures and _is_picture(_unnormalised(values, normalisation))

    class_names = _class_names(dataset, classes, highest_label=max(labels))
    items = []
    for index, label in enumerate(labels):
        load = partial(reader.raster, index, normalisation)
        items.append(Item(name=f"{class_names[label]}/{index}", label=class_names[label], load=load, stamp=""))
    return Source(name, items, sensor=not all_are_pictures, outputs=class_names, normalisation=normalisation)


def name_of(dataset: Any) -> str:
    """Name a dataset after its root folder, or else after its class."""
    root = _attribute(dataset, "root")
    if isinstance(root, str | Path):
        return own_name(composed(Path(root).resolve().name))
    return own_name(type(dataset).__name__)


def _attribute(dataset: Any, name: str) -> Any:
    """Look an attribute up in a dataset or, as for a Subset, in the dataset that it wraps. None if neither has it."""
    while not hasattr(dataset, name) and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    return getattr(dataset, name, None)


def _normalisation(dataset: Any) -> Normalisation | None:
    """Return the mean and deviation of the last step of the dataset's transform that has them."""
    transform = _attribute(dataset, "transform")
    steps = getattr(transform, "transforms", [transform])
    normalising = [step for step in steps if hasattr(step, "mean") and hasattr(step, "std")]
    if not normalising:
        return None
    last = normalising[-1]
    return tuple(np.ravel(last.mean).tolist()), tuple(np.ravel(last.std).tolist())


def _unnormalised(values: np.ndarray, normalisation: Normalisation) -> np.ndarray:
    mean, std = normalisation
    return values * np.array(std, np.float32) + np.array(mean, np.float32)


def _is_picture(values: np.ndarray) -> bool:
    return bool((np.abs(values - 0.5) < 0.5 + _ROUNDING).all())


def _class_names(dataset: Any, given: Sequence[str], highest_label: int) -> tuple[str, ...]:
    """Return the names that were given, else the dataset's own, else numbers."""
    known = given or _attribute(dataset, "classes") or ()
    names = tuple(composed(str(name)) for name in known)
    if not names:
        return tuple(f"class {label}" for label in range(highest_label + 1))
    if highest_label >= len(names):
        raise UserError(f"The dataset has the label {highest_label}, and only {len(names)} classes are named.")
    return names
