"""One look at every image of a dataset: damage, bands, sizes and duplicates. Nothing is kept in memory."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import numpy as np

from xaicore.config import cache_folder
from xaicore.data.raster import Raster
from xaicore.data.source import Item, Source
from xaicore.errors import DataChanged, UserError
from xaicore.identity.seeds import identity
from xaicore.progress import Progress

T = TypeVar("T")
_AHEAD = 8


class Facts(NamedTuple):
    digest: str
    height: int
    width: int
    bands: int
    kind: str
    white: float
    radar: bool
    region: str
    covered: bool
    """Its region is the whole image."""


def each(function: Callable[[Item], T], items: Sequence[Item]) -> Iterator[T]:
    """Apply ``function`` on a few threads, in order, with a bounded number of results waiting."""
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        waiting: deque[Future[T]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _inspect(item: Item) -> Facts | str:
    try:
        raster = item.load()
        height, width, bands = raster.values.shape
        region = item.region((height, width)) if item.region else None
    except UserError as error:
        return str(error)
    marked = ("", False) if region is None else (_region_digest(region), bool(region.all()))
    return Facts(raster.digest(), height, width, bands, raster.kind, raster.white, raster.radar, *marked)


def _region_digest(region: np.ndarray) -> str:
    return identity(region.tobytes().hex())


def _unchanged(name: str, read: Callable[..., T], digest: Callable[[T], str], expected: str, *arguments: object) -> T:
    advice = "Nothing was stored from it. Run again once the files are at rest."
    try:
        found = read(*arguments)
    except UserError as error:
        raise DataChanged(f"{name} changed during the run. {error} {advice}") from error
    if digest(found) != expected:
        raise DataChanged(f"{name} changed during the run. {advice}")
    return found


def pinned(item: Item, facts: Facts) -> Item:
    """One that only ever gives the pixels and the region that were surveyed, which a study's id stands for."""
    region = item.region and partial(_unchanged, f"The mask of {item.name}", item.region, _region_digest, facts.region)
    return replace(item, load=partial(_unchanged, item.name, item.load, Raster.digest, facts.digest), region=region)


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
    if not source.items[0].stamp:
        return facts
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(json.dumps(facts))
    return facts
