"""UC Merced Land Use (Yang and Newsam 2010)."""

from pathlib import Path

from xaicore.data.named.common import by_parent_folder, images_below
from xaicore.data.source import Source


def source(name: str, folder: Path) -> Source:
    return Source(name, by_parent_folder(images_below(folder)))
