"""Images in one folder a class, with or without train/, val/ and test/."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from xaicore.data import phoenix
from xaicore.data.images import SUFFIXES
from xaicore.data.source import Item, Source, file_item
from xaicore.errors import UserError
from xaicore.identity.names import composed

SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_SIDECARS = (".aux.xml", ".ovr", ".msk", ".tfw", ".jgw", ".pgw", ".prj", ".xmp")
_NO_CLASS = "not in a class folder"


class _ClassFolder(NamedTuple):
    path: Path
    split: str | None


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the subfolders and the files, without what operating systems and GIS tools leave about."""
    folders = []
    files = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        name = entry.name.lower()
        if name.startswith(".") or name in _CLUTTER or name.endswith(_SIDECARS):
            continue
        if entry.is_dir():
            folders.append(folder / entry.name)
        else:
            files.append(folder / entry.name)
    return folders, files


def _subfolders(folder: Path) -> list[Path]:
    folders, _ = _entries(folder)
    return folders


def _images_directly_in(folder: Path) -> list[Path]:
    _, files = _entries(folder)
    return [path for path in files if is_image(path)]


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files at any depth. ``above`` holds the folders on the way here, since a link may lead back up."""
    resolved = folder.resolve()
    if resolved in above:
        return
    folders, files = _entries(folder)
    yield from files
    for inner in folders:
        yield from files_below(inner, (*above, resolved))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or phoenix.is_phoenix(path)


def _unwrap(folder: Path) -> tuple[Path, list[Path], Path | None]:
    """Descend through folders that only wrap another. Return the root, its subfolders, and any masks on the way."""
    masks = None
    while True:
        folders = _subfolders(folder)
        others = [inner for inner in folders if inner.name.lower() != "masks"]
        for candidate in set(folders) - set(others):
            if _holds_masks(candidate, beside=others):
                masks = candidate
                folders = others
        is_wrapper = len(folders) == 1 and _subfolders(folders[0])
        if not is_wrapper:
            return folder, folders, masks
        folder = folders[0]


def images_without_masks(folder: Path) -> list[Path]:
    """Return the images at any depth, in any layout."""
    _, _, masks = _unwrap(folder)
    return [path for path in files_below(folder) if is_image(path) and masks not in path.parents]


def _holds_masks(folder: Path, beside: list[Path]) -> bool:
    """Tell masks from a class that is called "masks". They lie beside ``images``, or mirror the folders beside them."""
    neighbours = {neighbour.name.lower() for neighbour in beside}
    if neighbours == {"images"}:
        return True
    return any(inner.name.lower() in neighbours for inner in _subfolders(folder))


def _class_folders(folders: list[Path]) -> tuple[list[_ClassFolder], list[tuple[str, str]]]:
    """Find the classes among the root's subfolders or, if those are splits, inside them. Also say what is left out."""
    has_splits = any(folder.name.lower() in SPLITS and _subfolders(folder) for folder in folders)
    if not has_splits:
        return [_ClassFolder(folder, split=None) for folder in folders], []
    classes = []
    left_out = []
    for folder in folders:
        split = SPLITS.get(folder.name.lower())
        if split is None:
            left_out.append((f"{folder.name}/", "beside the train, val and test folders"))
            continue
        split_root, inner_folders, _ = _unwrap(folder)
        classes += [_ClassFolder(inner, split) for inner in inner_folders]
        left_out += [(f"{folder.name}/{path.name}", _NO_CLASS) for path in _images_directly_in(split_root)]
    return classes, left_out


def list_folder(folder: Path, name: str) -> tuple[Source, Path | None]:
    """Return the images below ``folder``, and the folder of masks that lies among them, if any."""
    root, folders, masks = _unwrap(folder)
    left_out = [(path.name, _NO_CLASS) for path in _images_directly_in(root)]
    classes, outside_classes = _class_folders(folders)
    left_out += outside_classes

    items: list[Item] = []
    first_spelling: dict[str, str] = {}  # train/Cat and test/cat are one class
    prefix_length = len(root.as_posix().rstrip("/")) + 1
    for class_folder, split in classes:
        written = composed(class_folder.name)
        label = first_spelling.setdefault(written.casefold(), written)
        for path in files_below(class_folder):
            relative = composed(path.as_posix()[prefix_length:])
            if is_image(path):
                items.append(file_item(path, relative, label, split))
            else:
                left_out.append((relative, "not a JPEG, PNG, WebP, TIFF or Phoenix file"))

    with_images = {item.label.casefold() for item in items}
    for class_folder, _ in classes:
        if composed(class_folder.name).casefold() not in with_images:
            raise UserError(f"The class folder {class_folder} has no images. Add some, or remove the folder.")
    if not items:
        raise UserError(f"{folder} has no class folders. Put the images of each class in a folder of its own.")
    return Source(name, items, left_out), masks
