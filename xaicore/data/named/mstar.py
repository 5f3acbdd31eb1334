"""MSTAR radar chips: JPEG magnitudes in class folders, or the original Phoenix files in any layout."""

from pathlib import Path

from xaicore.data import phoenix
from xaicore.data.named.common import by_parent_folder, images_below
from xaicore.data.source import Source, file_item
from xaicore.errors import UserError

_CLASSES = ("2S1", "BMP2", "BRDM_2", "BTR60", "BTR70", "D7", "T62", "T72", "ZIL131", "ZSU_23_4", "SLICY")
_SPLITS = {"17": "train", "15": "test"}  # by the radar's depression angle, as is standard


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).upper().replace("SLICEY", "SLICY")


def source(name: str, folder: Path) -> Source:
    paths = images_below(folder)
    originals = list(filter(phoenix.is_phoenix, paths))
    if not originals:
        return Source(name, by_parent_folder(paths), radar=True, chips=True)
    items, left_out = {}, []
    for path in originals:  # the JPEG files beside them are previews of the same chips
        with path.open("rb") as file:
            header = phoenix.header(file)
        target = header.get("TargetType", path.parent.name)
        label = next((known for known in _CLASSES if _letters(target).startswith(_letters(known))), target)
        if split := _SPLITS.get(header.get("DesiredDepression", "")):
            key = f"{split}/{label}/{path.name.upper()}"
            items[key] = file_item(path, key, label, split)
        else:
            left_out.append((path.name, "taken at neither 15° nor 17°"))
    if not items:
        raise UserError(f"{folder} holds no chips taken at 15° or 17°, the angles that are used.")
    # A class seen at one angle alone cannot be both learned and tested.
    trained = {item.label for item in items.values() if item.split == "train"}
    left_out += [(key, "its class has no 17° chips") for key, item in items.items() if item.label not in trained]
    kept = [item for item in items.values() if item.label in trained] or list(items.values())
    return Source(name, kept, left_out, radar=True, chips=True)
