"""What the user may say of a model, beside its name. Every command that takes --model takes these."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from xaicore.errors import UserError, unknown
from xaicore.identity.names import composed
from xaicore.sizes import SIDES, Size

INTERPOLATIONS = ("bilinear", "bicubic", "nearest", "lanczos")
_SMALLEST_CROP = 0.25


def listed(given: Any) -> list:
    """Return a list from a list, a tuple, an array, one value, or None."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if given is None:
        return []
    if isinstance(given, list | tuple):
        return list(given)
    return [given]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _checked_size(given: Any) -> Size:
    refusal = UserError(
        f"size must be a whole number of pixels from {SIDES[0]} to {SIDES[-1]}, "
        "or a height and a width in that range, as in 128x384."
    )
    try:
        size = Size.of(given)
    except ValueError:
        raise refusal from None
    if any(side not in SIDES for side in size):
        raise refusal
    return size


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options are checked and tidied when they are made. What is left empty comes from the model's own files."""

    checkpoint: str | None = None
    size: Any = None
    """It may be given as a number, a (height, width) pair or a text such as "128x384", and becomes a ``Size``."""
    classes: Sequence[str] = ()
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    resize: str | None = None
    crop: float | None = None
    """The share of the scaled image that its central crop keeps. 0 scales the whole image to the model's size."""
    multi_label: bool = False

    def __post_init__(self) -> None:
        tidy = {
            "checkpoint": None if self.checkpoint is None else str(self.checkpoint),
            "size": None if self.size is None else _checked_size(self.size),
            "classes": tuple(composed(str(name)) for name in listed(self.classes)),
            "mean": tuple(listed(self.mean)),
            "std": tuple(listed(self.std)),
            "resize": None if self.resize is None else str(self.resize).lower(),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen
        self._check()

    def _check(self) -> None:
        if not all(map(_is_number, (*self.mean, *self.std))):
            raise UserError("mean and std must be lists of numbers, one a band.")
        if len(self.mean) != len(self.std) or any(value <= 0 for value in self.std):
            raise UserError("Give mean and std together, with one value a band and std above 0.")
        if self.resize not in (None, *INTERPOLATIONS):
            raise unknown("way to resize", str(self.resize), INTERPOLATIONS)
        if self.crop is not None and not self._crop_is_valid(self.crop):
            raise UserError(
                "crop must be the share of the shorter side that is kept, from 0.25 to 1, as in 0.875 for "
                "Resize(256) and CenterCrop(224). 0 keeps the whole image."
            )

    @staticmethod
    def _crop_is_valid(crop: float) -> bool:
        return _is_number(crop) and (crop == 0 or _SMALLEST_CROP <= crop <= 1)

    def given(self) -> dict[str, Any]:
        """Return the options that are not left at their defaults."""
        defaults = asdict(ModelOptions())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def overridden_by(self, other: "ModelOptions") -> "ModelOptions":
        return replace(self, **other.given())
