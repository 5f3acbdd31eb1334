"""A copy of a results file to pass on: of some studies, without the images if need be, and small if asked."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import duckdb

from xaicore.errors import UserError, brief
from xaicore.records import StoredStudy
from xaicore.store import clearance, outcomes, schema, subset
from xaicore.store.clearance import Clearance
from xaicore.store.reader import Results
from xaicore.store.redaction import Redactor, numbered_scores, shareable_recipe
from xaicore.store.schema import Row

__all__ = ["export", "numbered_scores", "shareable_recipe"]

_ROWS_AT_ONCE = 200
_SMALL_ROWS_AT_ONCE = 10_000
_TABLES_OF_SMALL_ROWS = ("cells", "images")


def export(
    results: Results,
    out: Path,
    images: bool = True,
    small: bool = False,
    studies: Sequence[StoredStudy] | None = None,
    shipping: bool = False,
) -> None:
    """Write some studies, by default all, to ``out``.

    Rows are copied into a new file, since DuckDB leaves the bytes of deleted rows in an old one.
    """
    if out.resolve() == results.path.resolve():
        raise UserError("The export would overwrite the results file itself. Give it another name.")
    if out.exists():
        raise UserError(f"{out} exists already. Remove it, or give the export another name.")
    if studies is None:
        classifiers = list(results.classifiers().values())
        studies = results.studies()
    else:
        classifiers = [study.classifier for study in studies]
    redactors = {}
    for classifier in classifiers:
        level = clearance.clearance(classifier, images, shipping)
        redactors[classifier.id] = Redactor(results, classifier, level)
    meta = _meta(results, studies, small)
    selection = _Selection(results, studies, redactors, small)

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch_parent = out.parent.absolute() if schema.can_name(out.parent, writing=True) else None
        with tempfile.TemporaryDirectory(dir=scratch_parent, prefix=".export-") as scratch:
            copy = Path(scratch, "copy")
            with schema.attach(copy, read_only=False) as target:
                schema.create(target)
                schema.put(target, "meta", meta, keys=["key"])
                _copy_tables(results, target, selection)
                outcomes.fill_in(Results(out, target))
            shutil.move(copy, out)
    except (OSError, duckdb.Error) as error:
        raise UserError(f"Cannot write {out} ({brief(error)}).") from error


def _meta(results: Results, studies: Sequence[StoredStudy], small: bool) -> list[Row]:
    latest = results.meta("latest")
    if latest not in [study.id for study in studies]:
        latest = ""
    maps = subset.NOTE if small else results.meta("maps")
    return [{"key": "maps", "value": maps}, {"key": "latest", "value": latest}]


class _Selection:
    """Decides which rows are exported, and under which classifier's clearance."""

    def __init__(
        self, results: Results, studies: Sequence[StoredStudy], redactors: dict[str, Redactor], small: bool
    ) -> None:
        self._subset = subset.MapSubset(results, studies) if small else None
        self._by_classifier = redactors
        self._by_study = {study.id: redactors[study.classifier.id] for study in studies}

        # Classifiers share pictures. A picture is exported if any classifier that shows it may export images.
        self._by_picture = {}
        for picture, owner in results.rows("SELECT picture, classifier FROM file.images WHERE picture IS NOT NULL"):
            if owner in redactors and redactors[owner].level == Clearance.IMAGES:
                self._by_picture[picture] = redactors[owner]

        # A layout names no classifier, so it is exported only if all classifiers are, and all may export it.
        self._for_layouts = None
        if redactors and len(redactors) == len(results.classifiers()):
            self._for_layouts = min(redactors.values(), key=lambda redactor: redactor.level)

    def exported(self, table: str, row: Row) -> Row | None:
        """Return a row as the copy holds it, or None if it is left out."""
        redactor = self._redactor_of(table, row)
        if redactor is None:
            return None
        reduced = row if self._subset is None else self._subset.reduced(table, row)
        if reduced is None:
            return None
        return redactor.redacted(table, reduced)

    def _redactor_of(self, table: str, row: Row) -> Redactor | None:
        if table == "layouts":
            return self._for_layouts
        if table == "classifiers":
            return self._by_classifier.get(row["id"])
        if table == "pictures":
            return self._by_picture.get(row["id"])
        if table == "studies":
            return self._by_study.get(row["id"])
        if "study" in row:
            return self._by_study.get(row["study"])
        return self._by_classifier.get(row["classifier"])


def _copy_tables(results: Results, target: duckdb.DuckDBPyConnection, selection: _Selection) -> None:
    with results.connection.cursor() as source:
        for table in clearance.ALLOWED:
            columns = list(schema.columns(table))
            batch_size = _SMALL_ROWS_AT_ONCE if table in _TABLES_OF_SMALL_ROWS else _ROWS_AT_ONCE
            source.execute(f"SELECT {', '.join(columns)} FROM file.{table}")
            while batch := source.fetchmany(batch_size):
                rows = [dict(zip(columns, values, strict=True)) for values in batch]
                with results.reading():
                    exported = [selection.exported(table, row) for row in rows]
                schema.put(target, table, [row for row in exported if row is not None])
