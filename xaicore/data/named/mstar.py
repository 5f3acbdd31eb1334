"""MSTAR radar chips: JPEG magnitudes in class folders, or the original Phoenix files in any layout."""

from pathlib import Path

from xaicore.data import phoenix
from xaicore.data.named.common import by_parent_folder, images_below
from xaicore.data.source import Source, file_item
from xaicore.errors import UserError

_CLASSES = ("2S1", "BMP2", "BRDM_2", "BTR60", "BTR70", "D7", "T62", "T72", "ZIL131", "ZSU_23_4", "SLICY")
_SPLITS = {"17": "train", "15": "test"}  # by the radar's depression angle, as is standard


def source(name: str, folder: Path) -> Source:
    paths = images_below(folder)
    originals = [path for path in paths if phoenix.is_phoenix(path)]
    if not originals:
        return Source(name, by_parent_folder(paths), radar=True, chips=True)

    items = {}
    left_out = []
    for path in originals:  # the JPEG files beside them are previews of the same chips
        with path.open("rb") as file:
            header = phoenix.header(file)
        split = _SPLITS.get(header.get("DesiredDepression", ""))
        if split is None:
            left_out.append((path.name, "taken at neither 15° nor 17°"))
            continue
        label = _class_of(header.get("TargetType", path.parent.name))
        key = f"{split}/{label}/{path.name.upper()}"
        items[key] = file_item(path, key, label, split)
    if not items:
        raise UserError(f"{folder} holds no chips taken at 15° or 17°, the angles that are used.")

    # A class seen at one angle alone cannot be both learned and tested.
    trained = {item.label for item in items.values() if item.split == "train"}
    left_out += [(key, "its class has no 17° chips") for key, item in items.items() if item.label not in trained]
    kept = [item for item in items.values() if item.label in trained]
    return Source(name, kept or list(items.values()), left_out=left_out, radar=True, chips=True)


def _class_of(target: str) -> str:
    """Return the class that a header's target type, such as ``bmp2_tank``, begins with, or else the type itself."""
    for known in _CLASSES:
        if _plain_spelling(target).startswith(_plain_spelling(known)):
            return known
    return target


def _plain_spelling(text: str) -> str:
    letters_and_digits = "".join(filter(str.isalnum, text))
    return letters_and_digits.upper().replace("SLICEY", "SLICY")
