"""One look at every image of a dataset: damage, bands, sizes and duplicates. Nothing is kept in memory."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple, TypeVar

from xaicore.config import cache_folder
from xaicore.data.source import Item, Source
from xaicore.draws import identity
from xaicore.errors import UserError
from xaicore.records import Progress

T = TypeVar("T")
_CHUNK = 256


class Facts(NamedTuple):
    digest: str
    height: int
    width: int
    bands: int
    kind: str
    white: float
    radar: bool
    region: str


def each(function: Callable[[Item], T], items: Sequence[Item]) -> Iterator[T]:
    """Apply ``function`` on a few threads, in order, with a bounded number of results waiting."""
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for start in range(0, len(items), _CHUNK):
            yield from pool.map(function, items[start : start + _CHUNK])


def _inspect(item: Item) -> Facts | str:
    try:
        raster = item.load()
        height, width, bands = raster.values.shape
        region = item.region((height, width)).tobytes() if item.region else b""
    except UserError as error:
        return str(error)
    marked = identity(region.hex()) if region else ""
    return Facts(raster.digest(), height, width, bands, raster.kind, raster.white, raster.radar, marked)


def survey(source: Source, progress: Progress) -> list[Facts]:
    """Facts for each item. Remembered in the cache folder for as long as no file changes."""
    key = identity(version("xaibench"), [(item.stamp, item.region_stamp) for item in source.items])
    memo = cache_folder() / "surveys" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError):
        return [Facts(*row) for row in json.loads(memo.read_text())]
    facts, problems = [], []
    for done, found in enumerate(each(_inspect, source.items), 1):
        if isinstance(found, str):
            problems.append(found)
        else:
            facts.append(found)
        if len(problems) == 10:
            break
        progress(f"Checking the images of {source.name}", done, len(source.items))
    if problems:
        raise UserError("\n".join([*problems, "Replace or remove what is named above, and run again."]))
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(json.dumps(facts))
    return facts
