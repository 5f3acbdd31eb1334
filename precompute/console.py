"""How the commands print. Names from users' files are never read as markup."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from xaicore import config
from xaicore.progress import Progress

_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Replace the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str) -> None:
    tqdm.write(printable(text), sys.stdout)
    sys.stdout.flush()


class _Meter:
    """Progress as a bar or, where the bar is switched off, now and then as a line for the log."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar
        self._step = ""
        self._step_started = 0.0
        self._done_at_start = 0
        self._last_line = time.monotonic()

    def show(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if what != self._step:
            self._step = what
            self._step_started = now
            self._done_at_start = done
        time_left = self._time_left(now, done, total)

        self._bar.desc = printable(what)
        self._bar.postfix = time_left
        self._bar.total = max(1, total, done)
        self._bar.update(done - self._bar.n)
        if self._bar.disable and now > self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = now
            line = f"{what}: {done / max(1, total):.0%}"
            say(f"{line}, {time_left}" if time_left else line)

    def _time_left(self, now: float, done: int, total: int) -> str:
        gained = done - self._done_at_start
        if gained <= 0:
            return ""
        seconds = (now - self._step_started) * (total - done) / gained
        return f"{config.describe_duration(seconds)} left"


@contextmanager
def progress_bar(always: bool = False) -> Iterator[Progress]:
    """Show a bar on a terminal, or wherever it is ``always`` wanted. Elsewhere, write lines for the log."""
    with tqdm(
        desc="Starting",
        total=1,
        bar_format="{desc}: {percentage:3.0f}%|{bar}|{postfix}",
        leave=False,
        file=sys.stdout,
        disable=False if always else None,
        miniters=0,
    ) as bar:
        yield _Meter(bar).show
