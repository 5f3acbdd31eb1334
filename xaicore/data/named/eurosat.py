"""EuroSAT (Helber et al. 2019), in 13 bands or in colour."""

from pathlib import Path

from xaicore.data.named.common import by_parent_folder, images_below
from xaicore.data.source import Source

# In the files' order, where B8A comes last.
_BANDS = (
    "B1 aerosol",
    "B2 blue",
    "B3 green",
    "B4 red",
    "B5 red edge 1",
    "B6 red edge 2",
    "B7 red edge 3",
    "B8 near infrared",
    "B9 water vapour",
    "B10 cirrus",
    "B11 shortwave infrared 1",
    "B12 shortwave infrared 2",
    "B8A narrow near infrared",
)
_RED_GREEN_BLUE = (3, 2, 1)


def source(name: str, folder: Path) -> Source:
    items = by_parent_folder(images_below(folder))
    if name == "eurosat":
        return Source(name, items, band_names=_BANDS, shown=_RED_GREEN_BLUE)
    return Source(name, items)
