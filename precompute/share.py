"""``xaibench report``, ``export`` and ``study``."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from precompute.console import say
from xaicore import catalog
from xaicore.errors import UserError, unknown
from xaicore.identity.names import composed
from xaicore.records import StoredStudy
from xaicore.sending import report
from xaicore.store import export, reader
from xaicore.words import joined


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


def _named(studies: Sequence[StoredStudy], names: Sequence[str]) -> list[StoredStudy]:
    """Return the studies in the order of the names, or all without any. dataset/model stands for all its studies."""
    if not names:
        return list(studies)
    found: dict[str, StoredStudy] = {}
    for name in map(composed, names):
        matching = {study.id: study for study in studies if name in (study.address, study.address.rpartition("/")[0])}
        if not matching:
            raise unknown("study", name, [study.address for study in studies])
        found |= matching
    return list(found.values())


def _with_findings(results: reader.Results) -> list[StoredStudy]:
    scored = results.studies(scored=True)
    audited = results.audited()
    return scored + [study for study in results.studies() if study.classifier.id in audited and study not in scored]


def write_whole(out: Path, content: bytes) -> None:
    """Write beside the file and then replace it, so that a full disk spoils nothing."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".report-") as scratch:
            whole = Path(scratch, "report")
            whole.write_bytes(content)
            whole.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error


def write_report(
    results: Path | None,
    out: Path,
    title: str,
    note: str,
    weights: Sequence[str],
    images: bool,
    names: Sequence[str] = (),
) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is an HTML file. Give --out a name such as report.html, not {out.name}.")
    with reader.Results(reader.choose(results)) as opened:
        studies = _named(_with_findings(opened), names)
        page = report.render(
            opened, studies, _weights(weights), title=composed(title), note=composed(note), images=images
        )
    write_whole(out, page.encode(errors="replace"))
    say(f"Wrote {out}, on {joined(study.address for study in studies)}")


def write_export(results: Path | None, out: Path, images: bool, small: bool, names: Sequence[str] = ()) -> None:
    with reader.Results(reader.choose(results)) as opened:
        studies = _named(opened.studies(), names)
        export.export(opened, out, images=images, small=small, studies=studies if names else None)
    held = joined(study.address for study in studies) if studies else "no study"
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), with {held}")


def print_recipe(results: Path | None, name: str | None) -> None:
    with reader.Results(reader.choose(results)) as opened:
        matching = _named(opened.studies(), [name] if name else [])
    if len(matching) != 1:
        raise UserError(f"Name one of these studies: {', '.join(study.address for study in matching)}")
    say(tomli_w.dumps(export.shareable_recipe(matching[0])).rstrip())
