"""A model's mistakes, counted by class and by each further column of the labels file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from xaicore.data.source import Item
from xaicore.records.checks import Mistakes, Slice
from xaicore.stats.accuracy import Tally, p_of_lower

_ALPHA = 0.05
"""It is shared among all slices."""
_LEAST_GAP = 0.1
"""A slice is worse only if its accuracy lies so far below the rest's. Among many images, any gap is significant."""
_MOST_NUMBERS = 12
"""A column of more different numbers, such as an age, is cut into quarters."""
_MOST_VALUES = 200
_LEAST_MEAN_IMAGES = 3
"""A column with fewer images for each value names the images, and does not slice them."""
_BLANK = "(blank)"


@dataclass(frozen=True, eq=False)
class Answered:
    """The test images that the model has answered."""

    items: Sequence[Item]
    """In the test order. There may be more of them than answers."""
    predicted: Sequence[int]
    """A class for each, or −1 where the model failed."""
    classes: Sequence[str]
    leaked: Collection[int]
    left_out: Collection[int]
    """The positions of the leaked images, and of those that a repair has used."""

    @cached_property
    def labels(self) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return [numbers[item.label] for item in self.items[: len(self.predicted)]]

    @cached_property
    def are_right(self) -> np.ndarray:
        """1 or 0 for each answer, and NaN where the model failed."""
        return np.where(np.less(self.predicted, 0), np.nan, np.equal(self.predicted, self.labels))

    @cached_property
    def counted(self) -> list[int]:
        """The positions that have an answer and are not left out."""
        return [at for at, answer in enumerate(self.predicted) if answer >= 0 and at not in self.left_out]

    @property
    def wrong(self) -> list[int]:
        return [position for position in self.counted if not self.are_right[position]]

    @cached_property
    def _columns(self) -> dict[str, dict[str, list[int]]]:
        """By column and value, the counted positions."""
        cells = [dict(self.items[position].columns) for position in self.counted]
        columns: dict[str, dict[str, list[int]]] = {}
        for column in dict.fromkeys(column for row in cells for column in row):
            columns[column] = defaultdict(list)
            for position, value in zip(self.counted, _tidied([row.get(column, "") for row in cells]), strict=True):
                columns[column][value].append(position)
        return columns

    def positions_of(self, part: Slice) -> list[int]:
        return self._columns[part.column][part.value]

    def _has_too_many_values(self, column: str) -> bool:
        return len(self._columns[column]) > min(_MOST_VALUES, len(self.counted) / _LEAST_MEAN_IMAGES)

    def _restates_the_class(self, column: str) -> bool:
        labels = [{self.labels[position] for position in positions} for positions in self._columns[column].values()]
        return sum(map(len, labels)) == len(labels) == len(set().union(*labels))

    def _slices(self) -> list[Slice]:
        tallies = {
            (column, value): Tally.of(self.are_right[positions])
            for column, by_value in self._columns.items()
            if len(by_value) > 1 and not self._has_too_many_values(column) and not self._restates_the_class(column)
            for value, positions in by_value.items()
        }
        overall = Tally.of(self.are_right[self.counted])
        slices = []
        for (column, value), own in tallies.items():
            others = Tally(overall.hits - own.hits, overall.images - own.images)
            is_worse = own.share <= others.share - _LEAST_GAP and p_of_lower(own, others) < _ALPHA / len(tallies)
            slices.append(Slice(column=column, value=value, accuracy=own, others=others, is_worse=is_worse))
        return sorted(slices, key=lambda each: (each.column, each.accuracy.share))

    def mistakes(self, min_recall: float | None) -> Mistakes:
        confusion = Counter((self.labels[position], self.predicted[position]) for position in self.counted)
        leaked = defaultdict(list)
        for position, answer in enumerate(self.predicted):
            if answer >= 0 and position in self.leaked:
                leaked[self.labels[position]].append(position)
        return Mistakes(
            confusion=[(*answer, images) for answer, images in sorted(confusion.items())],
            on_leaked={label: Tally.of(self.are_right[positions]) for label, positions in leaked.items()},
            slices=self._slices(),
            unused_columns=[column for column in self._columns if self._has_too_many_values(column)],
            min_recall=min_recall,
        )


def _tidied(cells: list[str]) -> list[str]:
    """Give one spelling to cells that differ only in letter case, and put many different numbers into ranges."""
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
    numbers = numbers.where(np.isfinite(numbers))
    if numbers.nunique() > _MOST_NUMBERS and numbers.count() > len(cells) / 2:
        quarters = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
        ranges = zip(quarters.transform("min"), quarters.transform("max"), cells, strict=True)
        cells = [cell if pd.isna(low) else f"{low:.10g} to {high:.10g}" for low, high, cell in ranges]
    first_spelling: dict[str, str] = {}
    return [first_spelling.setdefault(cell.casefold(), cell) or _BLANK for cell in cells]
