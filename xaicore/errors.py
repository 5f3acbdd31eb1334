"""Errors written for users: each names the cause and the next step."""

import difflib
from collections.abc import Iterable, Sequence

_LONGEST_LINE = 300
"""The most characters that are quoted from someone else's exception."""


class UserError(ValueError):
    """The user can put this right. Its message is shown without a traceback."""


class NotApplicable(UserError):
    """A method cannot work on this model at all. The benchmark records this and goes on."""


class DataChanged(UserError):
    """A file is no longer what it was when the run began."""


class Stopped(Exception):
    """A progress callback raises this to end long work early."""


class ModelChanged(UserError, Stopped):
    """A user's code has changed what the model does. No work may go on, so this ends the work as ``Stopped`` does."""


def unknown(kind: str, name: str, known: Iterable[str], extra: str = "") -> UserError:
    """Return the error for a mistyped name. It suggests the nearest known name, and lists them all before ``extra``."""
    names = list(known)
    message = f"Unknown {kind} '{name}'."
    nearest = _nearest(name, names)
    if nearest is not None:
        message += f" Did you mean '{nearest}'?"
    if names:
        message += f" Choose from: {', '.join(names)}{extra}."
    return UserError(message)


def _nearest(typed: str, names: list[str]) -> str | None:
    """Return the first name that begins with what was typed, or else the most similar name."""
    for name in names:
        if typed and name.startswith(typed):
            return name
    similar = difflib.get_close_matches(typed.lower(), names, n=1)
    return similar[0] if similar else None


def some(names: Sequence[str], most: int = 10) -> str:
    """List the first names, and say how many more there are."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def brief(error: BaseException) -> str:
    """Describe an exception from other people's code in one line."""
    kind = type(error).__name__
    lines = str(error).strip().splitlines()
    if not lines:
        return kind
    return f"{kind}: {lines[0][:_LONGEST_LINE]}"
