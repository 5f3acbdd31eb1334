"""The size of an image, which is always its height and then its width."""

import re
from numbers import Integral
from typing import Any, NamedTuple

SIDES = range(32, 1025)
"""The heights and widths that a model's input may have, in pixels."""


class Size(NamedTuple):
    height: int
    width: int

    @classmethod
    def of(cls, given: Any) -> "Size":
        """Read the side of a square, a (height, width) pair, or a text such as ``224`` or ``128x384``."""
        if isinstance(given, str):
            written = re.fullmatch(r"\s*(\d+)\s*(?:[xX×]\s*(\d+)\s*)?", given)
            if written is None:
                raise ValueError(f"{given!r} is not a size")
            return cls(int(written[1]), int(written[2] or written[1]))
        if hasattr(given, "tolist"):
            given = given.tolist()
        sides = tuple(given) if isinstance(given, list | tuple) else (given, given)
        whole = all(isinstance(side, Integral) and not isinstance(side, bool) for side in sides)
        if len(sides) != 2 or not whole:
            raise ValueError(f"{given!r} is not a size")
        return cls(int(sides[0]), int(sides[1]))

    @property
    def is_square(self) -> bool:
        return self.height == self.width

    @property
    def area(self) -> int:
        return self.height * self.width

    @property
    def option(self) -> int | str:
        """The size as ``--size``, a study file and a results file write it: 224, or "128x384"."""
        return self.height if self.is_square else f"{self.height}x{self.width}"

    def clipped(self, least: int, most: int) -> "Size":
        return Size(min(max(self.height, least), most), min(max(self.width, least), most))

    def scaled(self, factor: float) -> "Size":
        """Multiply both sides, and round them to at least one pixel."""
        return Size(max(1, round(self.height * factor)), max(1, round(self.width * factor)))

    def shrunk_to(self, longest: int) -> "Size":
        """Scale the size down, keeping its proportions, until no side is longer than ``longest``."""
        return self.scaled(min(1.0, longest / max(self)))

    def __str__(self) -> str:
        """The size for a sentence, to go before "pixels"."""
        return str(self.height) if self.is_square else f"{self.height}×{self.width}"


def size_of(image: Any) -> Size:
    """Return the size of an H×W or H×W×C array."""
    return Size(int(image.shape[0]), int(image.shape[1]))
