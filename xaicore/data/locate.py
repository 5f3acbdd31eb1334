"""From what the user typed after --data to a list of images."""

import os
from importlib import import_module
from pathlib import Path

from xaicore import catalog
from xaicore.config import cache_folder
from xaicore.data.folders import files_below, list_folder
from xaicore.data.masks import attach_masks
from xaicore.data.source import Source, own_name
from xaicore.data.table import list_table
from xaicore.errors import UserError, unknown
from xaicore.identity.names import composed


def data_folder() -> Path:
    folder = os.environ.get("XAIBENCH_DATA") or cache_folder() / "data"
    return Path(folder).expanduser().absolute()


def folder_of(name: str) -> Path:
    return data_folder() / catalog.DATASETS[name].folder


def is_present(name: str) -> bool:
    if catalog.is_generated(name):
        return True
    folder = folder_of(name)
    return folder.is_dir() and any(files_below(folder))


def how_to_get(name: str) -> str:
    if catalog.DATASETS[name].archive:
        return f"{name} is not in {folder_of(name)}. Get it with: xaibench fetch {name}"
    return (
        "MSTAR is free but needs registration at AFRL's Sensor Data Management System, "
        "https://www.sdms.afrl.af.mil. Download the public target chips there and unpack them "
        f"into {folder_of(name)}, or set XAIBENCH_DATA to the folder that holds mstar/."
    )


def check_name(data: str) -> None:
    if data not in catalog.DATASETS and not Path(data).expanduser().exists():
        raise unknown("dataset or folder", data, catalog.DATASETS, ", or give a folder or a CSV file")


def list_source(data: str, masks: str | None = None) -> Source:
    """List a named dataset, a folder or a CSV file. ``masks`` takes the place of masks that lie among the images."""
    check_name(data)
    if data in catalog.DATASETS:
        source = _list_named(data)
        masks_folder = None
    else:
        source, masks_folder = _list_own(Path(data).expanduser().resolve())
    if masks:
        masks_folder = Path(masks).expanduser()
    if masks_folder is None:
        return source
    return attach_masks(source, masks_folder)


def _list_named(name: str) -> Source:
    if not is_present(name):
        raise UserError(how_to_get(name))
    reader = import_module(f"xaicore.data.named.{catalog.DATASETS[name].reader}")
    return reader.source(name, folder_of(name))


def _list_own(path: Path) -> tuple[Source, Path | None]:
    if path.is_dir():
        return list_folder(path, own_name(composed(path.name)))
    return list_table(path, own_name(composed(path.stem))), None
