"""What the readers of named datasets share."""

from collections.abc import Iterable
from pathlib import Path

from xaicore.data.folders import SPLITS, files_below, is_image
from xaicore.data.source import Item, file_item
from xaicore.errors import UserError


def images_below(folder: Path) -> list[Path]:
    paths = list(filter(is_image, files_below(folder)))
    if not paths:
        raise UserError(f"{folder} holds no images. Unpack the dataset there, or remove the folder.")
    return paths


def by_parent_folder(paths: Iterable[Path]) -> list[Item]:
    """Label images by the folder that they lie in.

    They are named ``class/stem`` or ``split/class/stem``, so that an image keeps its name in any copy of the dataset,
    at any depth and in any format.
    """
    items: dict[str, Item] = {}
    for path in paths:
        label = path.parent.name
        split = SPLITS.get(path.parent.parent.name.lower())
        name = f"{label}/{path.stem}"
        if split:
            name = f"{split}/{name}"
        items.setdefault(name, file_item(path, name, label, split))
    return list(items.values())
