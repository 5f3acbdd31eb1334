"""One pass over a dataset's images, for damage, bands, sizes and duplicates. No image is kept in memory."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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
Given = TypeVar("Given")
_MOST_THREADS = 4
_MOST_WAITING = 8
_MOST_PROBLEMS = 10
"""A survey stops once it has found so many files that cannot be read."""


class Facts(NamedTuple):
    """What the survey found out about one image. ``Raster`` explains most of the fields."""

    digest: str
    height: int
    width: int
    bands: int
    kind: str
    white: float
    radar: bool
    region: str
    """A digest of its region of interest, or an empty text if it has none."""
    covered: bool
    """Its region is the whole image."""
    format: str
    quality: int
    """This and the format are as in ``Encoding``."""


def each(function: Callable[[Given], T], items: Iterable[Given], threads: int = _MOST_THREADS) -> Iterator[T]:
    """Apply ``function`` on a few threads, in order, with a bounded number of results waiting."""
    with ThreadPoolExecutor(min(threads, os.cpu_count() or 1)) as pool:
        waiting: deque[Future[T]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > _MOST_WAITING:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _inspect(item: Item) -> Facts | str:
    """Return an image's facts, or the message on why it cannot be read."""
    try:
        raster = item.load()
        height, width, bands = raster.values.shape
        region = item.region((height, width)) if item.region else None
    except UserError as error:
        return str(error)
    return Facts(
        digest=raster.digest(),
        height=height,
        width=width,
        bands=bands,
        kind=raster.kind,
        white=raster.white,
        radar=raster.radar,
        region="" if region is None else _region_digest(region),
        covered=region is not None and bool(region.all()),
        **raster.encoding._asdict(),
    )


def _region_digest(region: np.ndarray) -> str:
    return identity(region.tobytes().hex())


def _unchanged(name: str, read: Callable[..., T], digest: Callable[[T], str], expected: str, *arguments: object) -> T:
    """Call ``read`` with the arguments, and refuse its result unless that has the expected digest."""
    advice = "Nothing was stored from it. Run again once the files are at rest."
    try:
        found = read(*arguments)
    except UserError as error:
        raise DataChanged(f"{name} changed during the run. {error} {advice}") from error
    if digest(found) != expected:
        raise DataChanged(f"{name} changed during the run. {advice}")
    return found


def pinned(item: Item, facts: Facts) -> Item:
    """Return an item that gives only the pixels and the region that were surveyed, which a study's id stands for."""
    load = partial(_unchanged, item.name, item.load, Raster.digest, facts.digest)
    region = None
    if item.region:
        region = partial(_unchanged, f"The mask of {item.name}", item.region, _region_digest, facts.region)
    return replace(item, load=load, region=region)


def survey(source: Source, progress: Progress) -> list[Facts]:
    """Return the facts of each item. They are remembered in the cache folder for as long as no file changes."""
    stamps = [(item.stamp, item.region_stamp) for item in source.items]
    cache_file = cache_folder() / "surveys" / f"{identity(version('xaibench'), stamps)}.json"
    with suppress(OSError, ValueError, TypeError):
        return [Facts(*row) for row in json.loads(cache_file.read_text())]
    facts = _inspect_all(source, progress)
    if source.items[0].stamp:  # without stamps, a change would go unnoticed
        with suppress(OSError):
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            cache_file.write_text(json.dumps(facts))
    return facts


def _inspect_all(source: Source, progress: Progress) -> list[Facts]:
    facts = []
    problems = []
    for done, outcome in enumerate(each(_inspect, source.items), 1):
        if isinstance(outcome, str):
            problems.append(outcome)
        else:
            facts.append(outcome)
        if len(problems) == _MOST_PROBLEMS:
            break
        progress(f"Checking the images of {source.name}", done, len(source.items))
    if problems:
        raise UserError("\n".join([*problems, "Replace or remove what is named above, and run again."]))
    return facts
