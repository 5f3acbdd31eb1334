"""How long work says how far it is, and how it is stopped."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""It is called with (what, done, total) during long work, and may raise ``Stopped``."""

Watch = Callable[[], None]
"""It is called before each batch of the model, and raises ``Stopped`` when the work should end."""

Say = Callable[[str], None]
"""It shows the user a line of text."""


def silent(what: str, done: int, total: int) -> None:
    """Show no progress."""


def unwatched() -> None:
    """Never stop the work."""


def mute(text: str) -> None:
    """Show no text."""
