"""What the commands print. Names from users' files are never read as markup."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from xaicore import catalog, config, verdict
from xaicore.records import Progress
from xaicore.store.reader import Results

_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str) -> None:
    print(printable(text), flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and now and then a line in a log."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
    )
    console = Console()
    with bars.Progress(
        *columns,
        bars.TextColumn("{task.fields[left]}"),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting", total=None, left="")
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
            bar.update(task, description=printable(what), completed=done, total=total, left=left)
            if bar.disable and now > printed + _SECONDS_BETWEEN_LINES:
                printed = now
                say(f"{what}: {done / max(1, total):.0%}" + f", {left}" * bool(left))

        yield show


def print_ranks(path: Path, studies: list[str]) -> None:
    with Results(path) as results:
        for study in (study for study in results.studies() if study.id in studies):
            analysis = verdict.analyse(results, study)
            say(f"\n{study.address}: accuracy {analysis.accuracy:.1%}")
            if not analysis.compared:
                continue
            if standing := analysis.decide():
                metrics = [metric for metric in catalog.RANKED if metric in analysis.compared]
                table = Table(box=None, caption="Mean rank; 1 is best", caption_justify="left", pad_edge=False)
                table.add_column("method", overflow="fold")
                for heading in ("overall", *(metric[:6] for metric in metrics)):
                    table.add_column(heading, justify="right", no_wrap=True)
                for method, overall in standing.overall.items():
                    ranks = [analysis.compared[metric].ranks.get(method) for metric in metrics]
                    cells = ["–" if rank is None else f"{rank[0].mean():.1f}" for rank in ranks]
                    table.add_row(Text(printable(method)), f"{overall:.2f}", *cells)
                Console(highlight=False).print(table)
            told = verdict.tell(analysis)
            say(" ".join([told.headline, *told.sentences]))
