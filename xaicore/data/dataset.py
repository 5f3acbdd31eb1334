"""A checked dataset: its classes, its fixed test split, and its images framed for a model."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xaicore.data import pixels, splitting
from xaicore.data.bands import band_count, check_units, holds_sensor_data
from xaicore.data.display import BandDisplay, first_bands, numbered_bands
from xaicore.data.framing import Framing
from xaicore.data.sample import Sample
from xaicore.data.source import Item, Source
from xaicore.data.survey import Facts, each, pinned, survey
from xaicore.errors import UserError
from xaicore.identity.seeds import identity
from xaicore.progress import Progress, silent
from xaicore.sizes import Size

_SMALLEST_CHIP_CROP = 64
"""The smallest crop, in pixels, that holds a vehicle."""
_LARGEST_CHIP_CROP = 128
"""The side of the smallest chip."""
_STATISTICS_IMAGES = 1000
_PERCENTILE_PIXELS = 199
"""The most pixels of each image that go into the percentiles for display."""
_SHOWN_PERCENTILES = (2, 98)
_SHOWN_RADAR_PERCENTILES = (0.5, 99.9)
"""A radar target is a few very bright pixels."""
_CONSTANT = 1e-6
"""A band counts as constant if its deviation is at most this share of its mean."""
_PICTURE_BANDS = {1: ("grey",), 3: ("red", "green", "blue")}
_RADAR_BANDS = ("magnitude", "phase")


@dataclass(frozen=True)
class Dataset:
    source: Source
    classes: tuple[str, ...]
    train: list[Item]
    test: list[Item]
    """The classes take turns, so that every prefix is balanced."""
    held_out: str | None
    """The source's own split that is tested on, if it has one."""
    facts: dict[str, Facts]
    """What the survey found, by image name."""
    bands: int
    sensor: bool
    sample_size: int
    """The number of images that a study scores by default."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def sizes(self) -> Counter[tuple[int, int]]:
        """The number of images of each (width, height)."""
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

    @cached_property
    def _names_by_digest(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, facts in self.facts.items():
            names[facts.digest].append(name)
        return names

    def copies_of(self, name: str) -> list[str]:
        """Return the names of all files that hold that image, of which only one is in the split."""
        return self._names_by_digest[self.facts[name].digest]

    def fingerprint(self) -> str:
        """Return a hash that changes with any pixel, label, name or region, and with the split."""
        images = []
        for item in (*self.train, *self.test):
            facts = self.facts[item.name]
            images.append([(item.name, item.label, facts.digest, facts.region)])
        return identity(images, len(self.train))

    @cached_property
    def listing(self) -> str:
        """A hash of all that is known of every file. The fingerprint misses duplicates, formats and further columns."""
        files = (*self.source.items, *self.source.listed_again)
        return identity([(item.name, item.label, item.split, item.columns, self.facts[item.name]) for item in files])

    def framing(self, size: Size) -> Framing:
        crop = size.clipped(_SMALLEST_CHIP_CROP, _LARGEST_CHIP_CROP) if self.source.chips else None
        return Framing(size=size, bands=self.bands, sensor=self.sensor, crop=crop)

    def sample(self, item: Item, framing: Framing, classes: tuple[str, ...]) -> Sample:
        """Load and frame an image and its region. Its label becomes an index into ``classes``."""
        raster = item.load()
        height, width = raster.values.shape[:2]
        if item.region:
            region = framing.frame_region(item.region((height, width)))
        elif self.source.region == "otsu":
            region = None
        else:  # an empty region gets no score, which keeps Otsu's scores from mixing with those of masks
            region = np.zeros(framing.size, bool)
        return Sample(
            name=item.name,
            label=classes.index(item.label),
            key=splitting.image_key(self.source, item, self.facts[item.name]),
            pixels=framing.frame(raster),
            region=region,
        )

    def statistics(self, framing: Framing) -> tuple[tuple[float, ...], tuple[float, ...], BandDisplay]:
        """Return each band's mean and deviation over training images, without no-data, and how to show the bands."""
        items = (self.train or self.test)[:_STATISTICS_IMAGES]
        counts = np.zeros(framing.bands)
        sums = np.zeros(framing.bands)
        sums_of_squares = np.zeros(framing.bands)
        some_pixels = []
        for framed in each(lambda item: framing.frame(item.load()), items):
            values = pixels.as_float(framed).reshape(-1, framing.bands).astype(np.float64)
            counts += np.isfinite(values).sum(axis=0)
            sums += np.nansum(values, axis=0)
            sums_of_squares += np.nansum(values**2, axis=0)
            step = len(values) // _PERCENTILE_PIXELS + 1
            some_pixels.append(values[::step].copy())  # a view would keep the whole image in memory
        if not counts.all():
            raise UserError(f"Band {counts.argmin() + 1} of {self.name} has no data in any training image.")

        mean = sums / counts
        std = np.sqrt(np.maximum(sums_of_squares / counts - mean**2, 0))
        std[std <= _CONSTANT * np.abs(mean)] = 1
        display = self.display(framing.bands)
        if self.sensor:
            display = _stretched(display, np.concatenate(some_pixels))
        return tuple(mean.tolist()), tuple(std.tolist()), display

    def display(self, bands: int) -> BandDisplay:
        """Return how to show the bands of images whose values lie between 0 and 1."""
        return BandDisplay(
            names=self._band_names(bands),
            shown=self.source.shown or first_bands(bands),
            low=(0.0,) * bands,
            high=(1.0,) * bands,
            radar=self.source.radar,
        )

    def _band_names(self, bands: int) -> tuple[str, ...]:
        if self.source.band_names:
            return self.source.band_names
        if self.source.radar:
            return _RADAR_BANDS[:bands]
        if not self.sensor and bands in _PICTURE_BANDS:
            return _PICTURE_BANDS[bands]
        return numbered_bands(bands)


def _stretched(display: BandDisplay, values: np.ndarray) -> BandDisplay:
    """Set each band's black and full brightness to percentiles of its pixel × band values."""
    percentiles = _SHOWN_RADAR_PERCENTILES if display.radar else _SHOWN_PERCENTILES
    low, high = np.nan_to_num(np.nanpercentile(values, percentiles, axis=0))
    return replace(display, low=tuple(low.tolist()), high=tuple(high.tolist()))


def build(source: Source, training: bool = True, progress: Progress = silent) -> Dataset:
    """Check the images and split them. Without ``training``, no image is set aside to train on."""
    classes = tuple(sorted({item.label for item in source.items}))
    if len(classes) < 2:
        raise UserError(f"{source.name} has only the class '{classes[0]}'. A classifier needs at least two.")
    names = [item.name for item in source.items]
    facts = dict(zip(names, survey(source, progress), strict=True))
    sensor = holds_sensor_data(source, facts)
    bands = band_count(source, facts, sensor)
    if sensor:
        check_units(source, facts)
    if source.region == "masks" and all(image.covered for image in facts.values() if image.region):
        raise UserError(
            f"Every mask of {source.name} covers its whole image, since any value above 0 is inside. "
            "Save them with 0, or transparent, for the background."
        )

    items, duplicates = splitting.without_duplicates(source.items, facts)
    items = [pinned(item, facts[item.name]) for item in items]
    train, test = splitting.split(source, items, classes, facts, training)
    radar = source.radar or any(image.radar for image in facts.values())
    return Dataset(
        source=replace(source, left_out=source.left_out + duplicates, radar=radar),
        classes=classes,
        train=train,
        test=test,
        held_out=splitting.own_test_split(items, training),
        facts=facts,
        bands=bands,
        sensor=sensor,
        sample_size=splitting.sample_size(source),
    )
