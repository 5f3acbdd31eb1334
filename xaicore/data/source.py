"""What a reader finds on disk, before any image is opened."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from xaicore import catalog
from xaicore.data.images import read_image
from xaicore.data.raster import Raster


@dataclass(frozen=True, slots=True)
class Item:
    """One image, which is decoded only when ``load`` is called."""

    name: str
    label: str
    load: Callable[[], Raster]
    stamp: str
    """It changes whenever the image may have, so that a survey can be reused. It is empty if nothing tells."""
    split: str | None = None
    """``train``, ``val`` or ``test``, where the dataset says."""
    region: Callable[[tuple[int, int]], np.ndarray] | None = None
    """Given the image's height and width, it returns the region of interest as an H×W bool mask."""
    region_stamp: str = ""
    region_cells: tuple[tuple[str, str], ...] = ()
    """Its mask or box, as the columns of a labels file state it."""
    file: Path | None = None
    columns: tuple[tuple[str, str], ...] = ()
    """The heading and the cell of each further column of the labels file."""
    groups: tuple[tuple[str, str], ...] = ()
    """The same for the columns that name its patient or other group, which must not lie in two splits."""


@dataclass(frozen=True)
class Source:
    """A dataset's images, and what its reader knows about them."""

    name: str
    items: list[Item]
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Each file that is not used, with the reason."""
    listed_again: list[Item] = field(default_factory=list)
    """The rows of a labels file whose image another row stands for. They may give it another split."""
    region: str = "otsu"
    """Where regions of interest come from: ``otsu``, ``masks`` or ``boxes``."""
    radar: bool = False
    chips: bool = False
    """Targets are centred and the image's size gives the class away, so the centre is cropped."""
    band_names: tuple[str, ...] = ()
    shown: tuple[int, ...] = ()
    """The bands to show as red, green and blue."""
    sensor: bool = False
    """Its values are kept as they are, whatever they look like."""
    outputs: tuple[str, ...] = ()
    """Where labels are numbers: the class that each stands for."""
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """Where the images came ready for a model: the mean and deviation that make them so again."""


def stamp(path: Path) -> str:
    """Return a text that changes when the file does, or the mask that GDAL keeps beside a TIFF file."""
    status = path.stat()
    text = f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if path.suffix.lower() in (".tif", ".tiff"):
        mask = Path(f"{path}.msk")
        if mask.exists():
            text += stamp(mask)
    return text


def file_item(path: Path, name: str, label: str, split: str | None = None) -> Item:
    return Item(name=name, label=label, load=partial(read_image, path), stamp=stamp(path), split=split, file=path)


def own_name(name: str) -> str:
    """Mark someone's own data if it is called like a named dataset, whose rules must not apply to it."""
    return f"{name} (own)" if name in catalog.DATASETS else name
