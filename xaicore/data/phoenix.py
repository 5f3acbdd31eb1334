"""MSTAR's Phoenix format: a text header, then big-endian float32 magnitudes, then as many phases."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from xaicore.data.raster import Raster, check_size

SIGNATURE = b"[PhoenixHeaderVer"
_LONGEST_HEADER = 8192
_BANDS = 2
_VALUE = np.dtype(">f4")


def is_phoenix(path: Path) -> bool:
    if not path.suffix[1:].isdigit():  # a Phoenix file's extension is a number
        return False
    with path.open("rb") as file:
        return SIGNATURE in file.read(32)


def header(file: BinaryIO) -> dict[str, str]:
    """Return the ``key= value`` lines at the start of a file."""
    start = file.read(_LONGEST_HEADER)
    text = start.partition(b"[EndofPhoenixHeader]")[0].decode("latin-1")
    return {key: value.strip() for key, value in re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE)}


def read(file: BinaryIO) -> Raster:
    fields = header(file)
    rows = int(fields["NumberOfRows"])
    columns = int(fields["NumberOfColumns"])
    check_size(rows, columns, _BANDS)
    file.seek(int(fields["PhoenixHeaderLength"]) + int(fields.get("native_header_length", 0)))
    content = file.read(_BANDS * rows * columns * _VALUE.itemsize)
    planes = np.frombuffer(content, _VALUE).reshape(_BANDS, rows, columns)
    return Raster(np.moveaxis(planes, 0, -1).astype(np.float32), white=1.0, radar=True)
