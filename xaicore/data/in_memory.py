"""A torch dataset, whose items are (normalised C×H×W, label)."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xaicore import catalog
from xaicore.data.raster import Raster
from xaicore.data.source import Item, Source
from xaicore.errors import UserError, brief
from xaicore.identity.names import composed
from xaicore.progress import Progress

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
_MOST_BANDS_OF_A_PICTURE = 4
"""A last axis no longer than this holds the bands, not the width."""
_WANTED = "Each item of the dataset must be a normalised C×H×W image and the number of its class"


def _within(dataset: Any, attribute: str) -> Any:
    """A Subset keeps what is known of it in the dataset that it is taken from."""
    while not hasattr(dataset, attribute) and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    return getattr(dataset, attribute, None)


def name_of(dataset: Any) -> str:
    root = _within(dataset, "root")
    name = composed(Path(root).resolve().name) if isinstance(root, str | Path) else type(dataset).__name__
    return name + " (own)" * (name in catalog.DATASETS)


def _normalisation(dataset: Any) -> Normalisation | None:
    """That of its transform, from which the pictures can be shown in their own colours."""
    steps = getattr(transform := _within(dataset, "transform"), "transforms", [transform])
    found = [step for step in steps if hasattr(step, "mean") and hasattr(step, "std")]
    return (tuple(np.ravel(found[-1].mean).tolist()), tuple(np.ravel(found[-1].std).tolist())) if found else None


def source(dataset: Any, classes: Sequence[str], stated: Normalisation | None, progress: Progress) -> Source:
    """Whichever normalisation is undone here, the model is given the dataset's own values again."""
    one_at_a_time = threading.Lock()

    def read(index: int) -> tuple[np.ndarray, int]:
        try:
            with one_at_a_time:
                image, label, *_ = dataset[index]
            values, label = np.asarray(image.detach().cpu().float() if hasattr(image, "detach") else image), int(label)
        except Exception as error:  # anyone's code
            raise UserError(f"{_WANTED}. Item {index} is not ({brief(error)}).") from error
        bands_first = values.ndim == 3 and values.shape[2] > _MOST_BANDS_OF_A_PICTURE
        if not bands_first or values.dtype.kind != "f" or label < 0:
            raise UserError(f"{_WANTED}. Item {index} has shape {values.shape} and label {label}: check its transform.")
        return values.astype(np.float32).transpose(1, 2, 0), label

    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__") and len(dataset)):
        raise UserError(f"data must be a name, a path or a torch dataset with items, not a {type(dataset).__name__}.")
    first, name = read(0)[0], name_of(dataset)
    if not np.array_equal(first, read(0)[0], equal_nan=True):
        raise UserError("The dataset gives another image each time. Take its random transforms out, as for validation.")
    mean, std = stated or _normalisation(dataset) or ((0.0,), (1.0,))
    if len(mean) not in (1, first.shape[2]):
        raise UserError(f"mean and std have {len(mean)} values, and the images have {first.shape[2]} bands.")
    labels, pictures = [], True

    def plain(values: np.ndarray) -> np.ndarray:
        return values * np.array(std, np.float32) + np.array(mean, np.float32)

    for index in range(len(dataset)):
        progress(f"Reading {name}", index, len(dataset))
        values, label = read(index)
        if values.shape != first.shape:
            raise UserError(
                f"Item {index} of the dataset has another size than the first. Resize them in its transform."
            )
        labels.append(label)
        pictures = pictures and bool((np.abs(plain(values) - 0.5) < 0.5001).all())
    names = [composed(str(each)) for each in classes or _within(dataset, "classes") or ()]
    if names and max(labels) >= len(names):
        raise UserError(f"The dataset has the label {max(labels)}, and only {len(names)} classes are named.")
    names = names or [f"class {number}" for number in range(max(labels) + 1)]

    def load(index: int) -> Raster:
        return Raster(plain(read(index)[0]), 1)

    items = [Item(f"{names[label]}/{at}", names[label], partial(load, at), "") for at, label in enumerate(labels)]
    return Source(name, items, sensor=not pictures, outputs=tuple(names), normalisation=(mean, std))
