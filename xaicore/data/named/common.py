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
    """Named ``class/stem``, so that an image keeps its name in any copy, at any depth, in any format."""
    items: dict[str, Item] = {}
    for path in paths:
        split = SPLITS.get(path.parent.parent.name.lower())
        name = "/".join(filter(None, (split, path.parent.name, path.stem)))
        items.setdefault(name, file_item(path, name, path.parent.name, split))
    return list(items.values())
