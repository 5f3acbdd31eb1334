"""MSTAR's Phoenix format: a text header, then big-endian float32 magnitudes, then as many phases."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from xaicore.data.raster import Raster, check_size

SIGNATURE = b"[PhoenixHeaderVer"


def is_phoenix(path: Path) -> bool:
    if not path.suffix[1:].isdigit():
        return False
    with path.open("rb") as file:
        return SIGNATURE in file.read(32)


def header(file: BinaryIO) -> dict[str, str]:
    text = file.read(8192).partition(b"[EndofPhoenixHeader]")[0].decode("latin-1")
    return {key: value.strip() for key, value in re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE)}


def read(file: BinaryIO) -> Raster:
    fields = header(file)
    rows, columns = int(fields["NumberOfRows"]), int(fields["NumberOfColumns"])
    check_size(rows, columns, 2)
    file.seek(int(fields["PhoenixHeaderLength"]) + int(fields.get("native_header_length", 0)))
    planes = np.frombuffer(file.read(8 * rows * columns), ">f4").reshape(2, rows, columns)
    return Raster(np.moveaxis(planes, 0, -1).astype(np.float32), white=1.0, radar=True)
