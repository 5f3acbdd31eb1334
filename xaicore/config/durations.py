"""Lengths of time, as people write them."""

import re

from xaicore.errors import UserError

_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?)\s*(h|min|m|s)\s*"
_SECONDS_IN = {"h": 3600, "min": 60, "m": 60, "s": 1}


def parse_duration(text: str) -> float:
    """Return the seconds in a text such as ``90s``, ``10m`` or ``1h30m``."""
    written = text.strip().lower()
    if not re.fullmatch(f"(?:{_NUMBER_AND_UNIT})+", written):
        raise UserError(f"Cannot read the budget '{text}'. Give it a unit, as in 90s, 10m or 1h30m.")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_NUMBER_AND_UNIT, written))


def describe_duration(seconds: float) -> str:
    """Give a time in seconds up to 90 s, in minutes up to 90 min, and in hours from there."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
