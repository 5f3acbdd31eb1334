"""What the commands print. Names from users' files are never read as markup."""

import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from precompute import summary
from xaicore import config
from xaicore.progress import Progress
from xaicore.verdict import advice
from xaicore.verdict.analysis import Analysis

_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str) -> None:
    tqdm.write(printable(text), sys.stdout)
    sys.stdout.flush()


@contextmanager
def progress_bar(always: bool = False) -> Iterator[Progress]:
    """A bar on a terminal, and otherwise, unless it is ``always`` wanted, now and then a line for the log."""
    shape = "{desc}: {percentage:3.0f}%|{bar}|{postfix}"
    with tqdm(
        desc="Starting",
        total=1,
        bar_format=shape,
        leave=False,
        file=sys.stdout,
        disable=False if always else None,
        miniters=0,
    ) as bar:
        current, since, first, printed = "", 0.0, 0, time.monotonic()

        def show(what: str, done: int, total: int) -> None:
            nonlocal current, since, first, printed
            now = time.monotonic()
            if what != current:
                current, since, first = what, now, done
            left = (
                f"{config.describe_duration((now - since) * (total - done) / (done - first))} left"
                if done > first
                else ""
            )
            bar.desc, bar.postfix, bar.total = printable(what), left, max(1, total, done)
            bar.update(done - bar.n)
            if bar.disable and now > printed + _SECONDS_BETWEEN_LINES:
                printed = now
                say(f"{what}: {done / max(1, total):.0%}" + f", {left}" * bool(left))

        yield show


def print_findings(analyses: Sequence[Analysis], announced: Collection[str], results: Path) -> None:
    """End on each study's verdict. One that was announced before the scorecard is only recalled."""
    for analysis in analyses:
        study = analysis.study
        if analysis.compared:
            say(f"\n{summary.ranks(analysis)}")
        if study.id in announced:
            if analysis.compared:
                say(f"\nVerdict on {study.address}: {advice.headline(analysis.recommendation)}")
        elif not analysis.scores.images:
            say(f"\n{study.address}: accuracy {analysis.accuracy:.1%} on {analysis.tested:,} images")
        else:
            say(f"\n{summary.verdict(analysis)}")
            if analysis.recommendation is None:
                say("\n  ".join(["To add them:", *advice.commands(study, str(results))]))
