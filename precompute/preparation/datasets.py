"""Opening a study's datasets, and telling the user what was found."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xaicore import catalog
from xaicore.config import Study
from xaicore.data import dataset as datasets
from xaicore.data import in_memory, locate
from xaicore.data.dataset import Dataset
from xaicore.data.fetch import fetch
from xaicore.data.source import Source
from xaicore.errors import some
from xaicore.identity.names import composed
from xaicore.models import naming
from xaicore.models.model import Model
from xaicore.progress import Progress, Say
from xaicore.words import plural

_REGIONS = {"otsu": "Otsu's threshold", "masks": "masks", "boxes": "boxes"}


def stated_name(data: str) -> str:
    """Return the dataset as a stored study file names it, which is without its folders."""
    if data in catalog.DATASETS:
        return data
    name = composed(Path(data).expanduser().resolve().name)
    return f"./{name}" if name in catalog.DATASETS else name


def open_all(request: Study, progress: Progress, say: Say) -> dict[tuple[int, bool], Dataset]:
    """Return each dataset by its place in the request, and by whether images are set aside to train a head on."""
    need_training = {naming.is_pretrained(model, request.model_options) for model in request.model}
    found = {}
    for number, data in enumerate(request.data):
        source = _source(data, request, progress)
        for training in need_training:
            found[number, training] = datasets.build(source, training, progress)
            say(describe(found[number, training]))
    return found


def _source(data: Any, request: Study, progress: Progress) -> Source:
    if isinstance(data, str):
        if data in catalog.DATASETS:
            fetch(data, progress)
        return locate.list_source(data, request.masks)
    loaded = next((model for model in request.model if isinstance(model, Model) and not model.takes_pixels), None)
    normalisation = None
    if request.mean:
        normalisation = request.mean, request.std
    elif loaded:
        normalisation = loaded.preprocessor.mean, loaded.preprocessor.std
    return in_memory.source(data, request.classes or (loaded.names if loaded else ()), normalisation, progress)


def _first(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "…"] if len(names) > most else names)


def describe(dataset: Dataset) -> str:
    """Say what was found, for the user to check before the work starts."""
    counts = Counter(item.label for item in (*dataset.train, *dataset.test))
    classes = [f"{name} {counts[name]}" for name in dataset.classes]
    sizes = [f"{width}×{height}" for (width, height), _ in dataset.sizes.most_common()]
    region = _REGIONS[dataset.source.region]
    without_region = sum(item.region is None for item in dataset.test)
    if dataset.source.region != "otsu" and without_region:
        region += f" ({without_region} test images have none, and get no localisation score)"
    kind = "sensor" if dataset.sensor else "picture"
    lines = [
        f"{dataset.name}: {len(dataset.train)} images to train on and {len(dataset.test)} to test on",
        f"  {len(classes)} classes: {_first(classes, 30)}",
        f"  {plural(dataset.bands, 'band')} of {kind} values; sizes {some(sizes, 3)}",
        f"  region of interest: {region}",
    ]
    left_out = defaultdict(list)
    for name, reason in dataset.source.left_out:
        left_out[reason].append(name)
    lines += [f"  left out {len(names)} ({reason}): {_first(names, 5)}" for reason, names in left_out.items()]
    return "\n".join(lines)
