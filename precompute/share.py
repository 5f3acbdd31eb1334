"""``xaibench report``, ``export`` and ``study``."""

from collections.abc import Sequence
from pathlib import Path

import tomli_w

from precompute.console import say
from xaicore import catalog
from xaicore.errors import UserError, unknown
from xaicore.store import export, reader
from xaicore.ui import report
from xaicore.verdict.words import joined


def _weights(given: Sequence[str]) -> dict[str, float]:
    weights = dict.fromkeys(catalog.RANKED, 1.0)
    for text in given:
        metric, _, number = text.partition("=")
        if metric not in catalog.RANKED:
            raise unknown("quality", metric, catalog.RANKED)
        if not number.replace(".", "", 1).isdecimal():
            raise UserError(f"Cannot read the weight '{text}'. Write it as {metric}=2, with a number from 0 up.")
        weights[metric] = float(number)
    if not any(weights.values()):
        raise UserError("Give at least one quality a weight above 0.")
    return weights


def write_report(results: Path | None, out: Path, title: str, note: str, weights: Sequence[str], images: bool) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is an HTML file. Give --out a name such as report.html, not {out.name}.")
    with reader.Results(reader.choose(results)) as opened:
        studies = opened.studies(scored=True)
        page = report.render(opened, studies, _weights(weights), title=title, note=note, images=images)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error
    say(f"Wrote {out}, on {joined(study.address for study in studies)}")


def write_export(results: Path | None, out: Path, images: bool, small: bool) -> None:
    with reader.Results(reader.choose(results)) as opened:
        export.export(opened, out, images, small)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB)")


def print_recipe(results: Path | None, name: str | None) -> None:
    with reader.Results(reader.choose(results)) as opened:
        studies = {study.address: study for study in opened.studies()}
    matching = [key for key in studies if name in (None, key, key.rpartition("/")[0])]
    if len(matching) != 1:
        raise UserError(f"Name one of these studies: {', '.join(matching or studies)}")
    say(tomli_w.dumps(export.shareable_recipe(studies[matching[0]])).rstrip())
