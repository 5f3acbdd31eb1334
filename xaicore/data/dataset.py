"""A checked dataset: its classes, its fixed test split, and its images framed for a model."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from xaicore import catalog
from xaicore.data import pixels
from xaicore.data.display import BandDisplay, first_bands, numbered_bands
from xaicore.data.framing import Framing
from xaicore.data.sample import Sample
from xaicore.data.source import Item, Source
from xaicore.data.survey import Facts, each, pinned, survey
from xaicore.errors import UserError
from xaicore.identity.seeds import identity
from xaicore.progress import Progress, silent
from xaicore.sizes import Size

_STATISTICS_IMAGES = 1000
_CHIP_CROPS = (64, 128)  # the smallest crop that holds a vehicle, and the smallest chip


@dataclass(frozen=True)
class Dataset:
    source: Source
    classes: tuple[str, ...]
    train: list[Item]
    test: list[Item]
    """Round-robin by class, so that every prefix is balanced."""
    facts: dict[str, Facts]
    bands: int
    sensor: bool
    sample_size: int

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def sizes(self) -> Counter[tuple[int, int]]:
        return Counter((facts.width, facts.height) for facts in self.facts.values())

    @property
    def side(self) -> int:
        """The median of the images' longer sides."""
        return int(np.median([max(facts.height, facts.width) for facts in self.facts.values()]))

    @property
    def size(self) -> Size:
        """The images' most common size."""
        (width, height), _ = self.sizes.most_common(1)[0]
        return Size(height, width)

    def fingerprint(self) -> str:
        """Changes with any pixel, label, name, region or the split."""
        return identity(
            [
                [(item.name, item.label, self.facts[item.name].digest, self.facts[item.name].region)]
                for item in (*self.train, *self.test)
            ],
            len(self.train),
        )

    def framing(self, size: Size) -> Framing:
        crop = size.clipped(*_CHIP_CROPS) if self.source.chips else None
        return Framing(size, self.bands, self.sensor, crop)

    def sample(self, item: Item, framing: Framing, classes: tuple[str, ...]) -> Sample:
        raster = item.load()
        height, width = raster.values.shape[:2]
        region = framing.frame_region(item.region((height, width))) if item.region else None
        if region is None and self.source.region != "otsu":  # no score, rather than Otsu's among masks'
            region = np.zeros(framing.size, bool)
        key = _key(self.source, item, self.facts[item.name])
        return Sample(item.name, classes.index(item.label), key, framing.frame(raster), region)

    def statistics(self, framing: Framing) -> tuple[tuple[float, ...], tuple[float, ...], BandDisplay]:
        """Each band's mean and deviation over training images, without no-data, and how to show them."""
        items = (self.train or self.test)[:_STATISTICS_IMAGES]
        sums = np.zeros((3, framing.bands))
        thinned = []
        for framed in each(lambda item: framing.frame(item.load()), items):
            values = pixels.as_float(framed).reshape(-1, framing.bands).astype(np.float64)
            sums += [np.isfinite(values).sum(axis=0), np.nansum(values, axis=0), np.nansum(values**2, axis=0)]
            thinned.append(values[:: len(values) // 199 + 1].copy())
        if not sums[0].all():
            raise UserError(f"Band {sums[0].argmin() + 1} of {self.name} has no data in any training image.")
        mean = sums[1] / sums[0]
        std = np.sqrt(np.maximum(sums[2] / sums[0] - mean**2, 0))
        std[std <= 1e-6 * np.abs(mean)] = 1  # a constant band
        display = self.display(framing.bands)
        if self.sensor:
            ends = (0.5, 99.9) if display.radar else (2, 98)  # a radar target is a few very bright pixels
            low, high = np.nan_to_num(np.nanpercentile(np.concatenate(thinned), ends, axis=0))
            display = replace(display, low=tuple(low.tolist()), high=tuple(high.tolist()))
        return tuple(mean.tolist()), tuple(std.tolist()), display

    def display(self, bands: int) -> BandDisplay:
        usual = {1: ("grey",), 3: ("red", "green", "blue")}.get(bands) if not self.sensor else None
        radar = ("magnitude", "phase")[:bands] if self.source.radar else None
        names = self.source.band_names or radar or usual or numbered_bands(bands)
        shown = self.source.shown or first_bands(bands)
        return BandDisplay(names, shown, (0.0,) * bands, (1.0,) * bands, self.source.radar)


def _key(source: Source, item: Item, facts: Facts) -> str:
    # Named datasets go by name, so that a re-encoded copy has the same test images. People's own
    # go by content, so that renaming a file changes nothing.
    return item.name if source.name in catalog.DATASETS else facts.digest


def build(source: Source, training: bool = True, progress: Progress = silent) -> Dataset:
    """Check the images and split them. Without ``training``, no image is set aside to train on."""
    classes = tuple(sorted({item.label for item in source.items}))
    if len(classes) < 2:
        raise UserError(f"{source.name} has only the class '{classes[0]}'. A classifier needs at least two.")
    facts = dict(zip((item.name for item in source.items), survey(source, progress), strict=True))
    bands, sensor = _bands_and_kind(source, facts)
    items, duplicates = _without_duplicates(source.items, facts)
    items = [pinned(item, facts[item.name]) for item in items]
    if source.region == "masks" and all(found.covered for found in facts.values() if found.region):
        raise UserError(
            f"Every mask of {source.name} covers its whole image, since any value above 0 is inside. "
            "Save them with 0, or transparent, for the background."
        )
    radar = source.radar or any(found.radar for found in facts.values())
    source = replace(source, left_out=source.left_out + duplicates, radar=radar)
    entry = catalog.DATASETS.get(source.name)
    sample_size = entry.sample if entry else 100
    by_class: dict[str, list[Item]] = {label: [] for label in classes}
    for item in sorted(items, key=lambda item: identity(_key(source, item, facts[item.name]))):
        by_class[item.label].append(item)
    splits = {item.split for item in items}
    held_out = next((split for split in ("test", "val") if split in splits), None)
    given = held_out is not None and (not training or len(splits) > 1)
    trains, tests = [], []
    for label, members in by_class.items():
        if given:
            tests.append([item for item in members if item.split == held_out])
            trains.append([item for item in members if item.split != held_out])
        else:
            count = _test_count(len(members), sample_size / len(classes), entry) if training else len(members)
            tests.append(members[:count])
            trains.append(members[count:])
        if not members or (training and not trains[-1]):
            raise UserError(
                f"The class '{label}' of {source.name} has no image left to train on, after setting aside "
                "test images and duplicates. Add images, or remove the class."
            )
    test = _round_robin(tests)
    if not test:
        raise UserError(f"{source.name} has too few images to test on. Each class needs at least two.")
    return Dataset(source, classes, _round_robin(trains), test, facts, bands, sensor, sample_size)


def _test_count(members: int, sampled: float, entry: catalog.NamedDataset | None) -> int:
    count = min(max(round(members / 5), math.ceil(sampled)), members // 2)
    return max(count, min(entry.test_per_class, members * 2 // 3)) if entry else count


def _round_robin(groups: list[list[Item]]) -> list[Item]:
    return [item for row in zip_longest(*groups) for item in row if item is not None]


def _bands_and_kind(source: Source, facts: dict[str, Facts]) -> tuple[int, bool]:
    kinds = Counter(found.kind for found in facts.values())
    counts = Counter(found.bands for found in facts.values())
    sensor = (
        source.sensor or source.radar or bool(kinds["sensor"]) or kinds["dim"] > kinds["picture"] or max(counts) > 3
    )
    sensor = sensor or 2 in counts
    if len(counts) > 1 and (sensor or set(counts) != {1, 3}):
        (usual, _), *_, (odd, _) = counts.most_common()
        first, other = (next(name for name, found in facts.items() if found.bands == n) for n in (usual, odd))
        raise UserError(
            f"The images of {source.name} have mixed band counts: {other} has {odd}, and most, such as "
            f"{first}, have {usual}. Remove or convert the odd ones."
        )
    depths = {found.white: name for name, found in facts.items()}
    if sensor and 255 in depths and len(depths) > 1:
        raise UserError(
            f"{depths.pop(255)} is 8-bit, and {depths.popitem()[1]} holds sensor values on another scale. "
            f"Save all images of {source.name} in the same units."
        )
    return max(counts), sensor


def _without_duplicates(items: list[Item], facts: dict[str, Facts]) -> tuple[list[Item], list[tuple[str, str]]]:
    """Keep one of each set of identical images, so that none can lie on both sides of the split."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[facts[item.name].digest].append(item)
    kept, left_out = [], []
    for group in groups.values():
        first, *rest = sorted(group, key=lambda item: (item.split != "test", item.split != "val", item.name))
        if any(item.label != first.label for item in rest):
            left_out += [(item.name, "the same image is in another class") for item in group]
        else:
            kept.append(first)
            left_out += [(item.name, "a duplicate of another image") for item in rest]
    return kept, left_out
