"""Errors written for users: each names the cause and the next step."""

import difflib
from collections.abc import Iterable, Sequence


class UserError(ValueError):
    """Something that the user can put right. Shown as its message, without a traceback."""


class NotApplicable(UserError):
    """A method cannot work on this model at all. The benchmark records this and goes on."""


class DataChanged(UserError):
    """A file is no longer what it was when the run began."""


class Stopped(Exception):
    """Raised by a progress callback to end long work early."""


class ModelChanged(UserError, Stopped):
    """A user's code has changed what the model does. No work may go on, so it stops it as ``Stopped`` does."""


def unknown(kind: str, name: str, known: Iterable[str], extra: str = "") -> UserError:
    """The error for a mistyped name, with the nearest known one."""
    names = list(known)
    close = [each for each in names if name and each.startswith(name)] or difflib.get_close_matches(
        name.lower(), names, n=1
    )
    hint = f" Did you mean '{close[0]}'?" if close else ""
    choices = f" Choose from: {', '.join(names)}{extra}." if names else ""
    return UserError(f"Unknown {kind} '{name}'.{hint}{choices}")


def some(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def brief(error: BaseException) -> str:
    """One line on an exception from other people's code."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__
