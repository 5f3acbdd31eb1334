"""Errors written for users: each names the cause and the next step."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Something that the user can put right. Shown as its message, without a traceback."""


class NotApplicable(UserError):
    """A method cannot work on this model at all. The benchmark records this and goes on."""


class Stopped(Exception):
    """Raised by a progress callback to end long work early."""


def unknown(kind: str, name: str, known: Iterable[str], extra: str = "") -> UserError:
    """The error for a mistyped name, with the nearest known one."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    choices = f" Choose from: {', '.join(names)}{extra}." if names else ""
    return UserError(f"Unknown {kind} '{name}'.{hint}{choices}")


def brief(error: BaseException) -> str:
    """One line on an exception from other people's code."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__
