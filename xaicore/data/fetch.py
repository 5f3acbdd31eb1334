"""Download and unpack a named dataset. Its folder appears only when it is whole."""

import logging
import shutil
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from xaicore import catalog
from xaicore.data.locate import data_folder, folder_of, how_to_get, is_present
from xaicore.errors import UserError, brief, unknown
from xaicore.progress import Progress, silent


@dataclass
class _Bar:
    """The progress bar that pooch expects."""

    what: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress(self.what, self.done, max(self.total, self.done))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """There is nothing to release."""


def fetch(name: str, progress: Progress = silent) -> None:
    """Download a named dataset into the data folder, unless it is there already."""
    if name not in catalog.DATASETS:
        raise unknown("dataset", name, catalog.DATASETS)
    if is_present(name):
        return
    archive = catalog.DATASETS[name].archive
    if archive is None:
        raise UserError(how_to_get(name))
    pooch.get_logger().setLevel(logging.WARNING)
    bar = _Bar(f"Downloading {name} ({archive.size})", progress)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 18, timeout=30)
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=data_folder(), prefix=f".{name}-") as scratch:
            file = pooch.retrieve(archive.url, f"md5:{archive.md5}", "archive", scratch, downloader=downloader)
            unpacked = Path(scratch, "unpacked")
            _unpack(Path(file), unpacked)
            if folder_of(name).exists():  # it holds only clutter, or is_present would have said so
                shutil.copytree(unpacked, folder_of(name), dirs_exist_ok=True)
            else:
                unpacked.rename(folder_of(name))
    except (OSError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        cause = "its checksum is wrong" if "hash of downloaded file" in str(error) else brief(error)[:160]
        raise UserError(
            f"Could not fetch {name} ({cause}). Try 'xaibench fetch {name}' again, or download "
            f"{archive.url} yourself and unpack it into {folder_of(name)}."
        ) from error


def _unpack(file: Path, folder: Path) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as zipped:
            zipped.extractall(folder)  # zipfile strips '..' and drive letters, and makes no links
    else:
        _unpack_tar(file, folder)


def _unpack_tar(file: Path, folder: Path) -> None:
    """Write out the plain files alone, which is safe without the filters that Python gained in 3.11.4."""
    with tarfile.open(file) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name} would lie outside the folder")
            # STL-10's 100,000 unlabelled images are of no use here.
            if not member.isfile() or "unlabeled" in member.name:
                continue
            content = archive.extractfile(member)
            if content is None:
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as copy:
                shutil.copyfileobj(content, copy)
