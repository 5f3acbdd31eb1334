"""The time that the user allows."""

import math
import time

from xaicore import config
from xaicore.errors import Stopped
from xaicore.progress import Watch

_SECONDS_TO_FINISH = 3
"""So long before the end the work stops, which leaves time to store and to print."""


def deadline(budget: float | str | None, started: float | None) -> Watch:
    """Return a watch that raises ``Stopped`` once the budget is spent."""
    seconds = config.parse_duration(budget) if isinstance(budget, str) else budget
    end = math.inf if seconds is None else (started or time.monotonic()) + seconds - _SECONDS_TO_FINISH

    def watch() -> None:
        if time.monotonic() > end:
            raise Stopped

    return watch
