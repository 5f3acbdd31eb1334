"""The tables and the documented views, and connections that cannot reach outside a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from xaicore import catalog

FORMAT = 4

Row = dict[str, Any]
"""The values of one row of a table, by column name."""

# No table has a key: DuckDB's indexes would be most of the file. The writer deletes before it inserts.
TABLES = {
    "meta": "key TEXT, value TEXT",
    "classifiers": "id TEXT, dataset TEXT, model TEXT, spec TEXT",
    "heads": "classifier TEXT, seed INT, weight BLOB, bias BLOB, accuracy DOUBLE, train_images INT, test_images INT",
    "answers": "classifier TEXT, predicted BLOB",
    "probes": "classifier TEXT, logits BLOB",
    "images": "classifier TEXT, position INT, name TEXT, label INT, key TEXT, picture TEXT, region BLOB",
    "pictures": "id TEXT, pixels BLOB",
    "studies": "id TEXT, name TEXT, classifier TEXT, seeds INT, settings TEXT, recipe TEXT, provenance TEXT, "
    "revisions TEXT",
    "explanations": "study TEXT, image TEXT, seed INT, method TEXT, target INT, probability DOUBLE, "
    "map BLOB, scale DOUBLE, bands BLOB, seconds DOUBLE, model_calls INT, note TEXT, method_revision INT",
    "cells": "study TEXT, image TEXT, seed INT, method TEXT, metric TEXT, value DOUBLE, reason TEXT, failed BOOLEAN, "
    "method_revision INT, metric_revision INT",
    "pasted": "classifier TEXT, image TEXT, revision INT, spec TEXT, pixels BLOB, pieces BLOB",
    "pasted_maps": "study TEXT, image TEXT, method TEXT, piece INT, map BLOB, scale DOUBLE",
    "mean_ranks": "study TEXT, method TEXT, metric TEXT, mean_rank DOUBLE",
    "statuses": "study TEXT, method TEXT, score DOUBLE, low DOUBLE, high DOUBLE, status TEXT",
    "lime": "classifier TEXT, segmenter TEXT, image TEXT, segments BLOB, probabilities BLOB, fits TEXT",
    "layouts": "id TEXT, points BLOB",
    "audited_classes": "classifier TEXT, label INT, figures TEXT, heatmap BLOB",
    "audit_cues": "classifier TEXT, label INT, class TEXT, cue TEXT, images_with DOUBLE, flips DOUBLE, "
    "found_with DOUBLE, found_without DOUBLE, suspect BOOLEAN, figures TEXT, images TEXT, crops BLOB, tests BLOB, "
    "maps BLOB",
    "interventions": "classifier TEXT, label INT, id TEXT, arrays BLOB",
    "carriers": "classifier TEXT, label INT, id TEXT, class TEXT, cue TEXT, part INT, parts INT, images TEXT[]",
    "checks": "classifier TEXT, kind TEXT, basis TEXT, figures TEXT, slice_values TEXT, pairs TEXT, captions TEXT, "
    "pictures BLOB",
    "audit_groups": "classifier TEXT, model_group TEXT",
    "audit_outcomes": "classifier TEXT, model TEXT, outcome TEXT",
    "audit_findings": "classifier TEXT, class TEXT, kind TEXT, level TEXT, sentence TEXT",
}

_STUDIES = "studies JOIN classifiers ON classifiers.id = studies.classifier"
_NAMES = "dataset, model, studies.name AS study"
_AUDITED = "classifiers LEFT JOIN audit_outcomes ON audit_outcomes.classifier = classifiers.id"
_AUDIT_NAMES = "dataset, coalesce(audit_outcomes.model, classifiers.model) AS model"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def listed(names: Sequence[str]) -> str:
    """Write names as the list after an SQL ``IN``. SQL has no empty list, so an empty name stands in for one."""
    return f"({', '.join(map(quoted, names or ['']))})"


def columns(table: str) -> dict[str, str]:
    """Return the SQL type of each of a table's columns."""
    return dict(column.split() for column in TABLES[table].split(", "))


def current(kind: str) -> str:
    """Return the SQL condition that a row's ``method`` or ``metric`` is not outdated."""
    names = catalog.METHODS if kind == "method" else catalog.METRICS
    cases = " ".join(f"WHEN {quoted(name)} THEN {catalog.revision(name)}" for name in names)
    family = f"split_part({kind}, '[', 1)"  # a variant has the revision of its method
    return f"{kind}_revision >= CASE {family} {cases} ELSE 1 END"


def current_cell() -> str:
    return f"{current('method')} AND {current('metric')}"


STUDY_VIEWS = {
    "scores": f"""SELECT {_NAMES}, seed, image, method, metric, value, reason
        FROM {_STUDIES} JOIN cells ON cells.study = studies.id""",
    "accuracy": f"""SELECT {_NAMES}, seed, accuracy, train_images, test_images
        FROM {_STUDIES} JOIN heads ON heads.classifier = studies.classifier AND seed < seeds""",
    "ranks": f"""SELECT {_NAMES}, method, metric, mean_rank
        FROM {_STUDIES} JOIN mean_ranks ON mean_ranks.study = studies.id""",
    "verdicts": f"""SELECT {_NAMES}, method, score, low, high, status
        FROM {_STUDIES} JOIN statuses ON statuses.study = studies.id""",
}
AUDIT_VIEWS = {
    "audits": f"""SELECT {_AUDIT_NAMES}, outcome
        FROM classifiers JOIN audit_outcomes ON audit_outcomes.classifier = classifiers.id""",
    "findings": f"""SELECT {_AUDIT_NAMES}, class, kind, level, sentence
        FROM {_AUDITED} JOIN audit_findings ON audit_findings.classifier = classifiers.id""",
    "cues": f"""SELECT {_AUDIT_NAMES}, class, cue, images_with, flips, found_with, found_without, suspect
        FROM {_AUDITED} JOIN audit_cues ON audit_cues.classifier = classifiers.id""",
    "cue_images": f"""SELECT {_AUDIT_NAMES}, class, cue, unnest(images) AS image
        FROM {_AUDITED} JOIN carriers ON carriers.classifier = classifiers.id""",
}
VIEWS = STUDY_VIEWS | AUDIT_VIEWS


def can_name(path: Path, writing: bool) -> bool:
    """Tell whether DuckDB can open a file by this path.

    It takes paths in UTF-8 only, and looks for the write-ahead log of one with a ? as if it were a web address.
    """
    name = os.fsencode(path.absolute())
    is_utf8 = name.decode(errors="replace").encode() == name
    return is_utf8 and not (writing and b"?" in name)


def is_locked(error: Exception) -> bool:
    """Tell whether an error says that another process holds the file. The last two wordings are those of Windows."""
    return any(words in str(error) for words in ("set lock", "used by another process", "already open in"))


def attach(path: Path, read_only: bool, name: str = "file") -> duckdb.DuckDBPyConnection:
    """Open a connection that has ``path`` as the database ``name``, and can touch no other file or host."""
    options = ["TYPE duckdb"]
    if read_only:
        options.append("READ_ONLY")
    elif not path.exists():
        options.append("STORAGE_VERSION 'v1.2.0'")  # so that older DuckDB clients can open the file
        options.append("BLOCK_SIZE 16384")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    try:
        location = quoted(os.fsencode(path).decode())
        connection.execute(f"ATTACH {location} AS {name} ({', '.join(options)})")
        if name != "file":
            connection.execute("ATTACH ':memory:' AS file")
        connection.execute("SET enable_external_access = false")
        # In a notebook without ipywidgets the bar is off, and setting it is an error.
        [(shows_progress,)] = connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()
        if shows_progress:
            connection.execute("SET enable_progress_bar = false")
    except BaseException:
        connection.close()
        raise
    return connection


def complete(connection: duckdb.DuckDBPyConnection) -> None:
    """Add what the file lacks of this format, within the caller's transaction."""
    connection.execute("USE file")
    for name, definition in TABLES.items():
        connection.execute(f"CREATE TABLE IF NOT EXISTS {name} ({definition})")
    for name, query in VIEWS.items():
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
    connection.execute("DELETE FROM meta WHERE key = 'format'")
    connection.execute("INSERT INTO meta VALUES ('format', ?)", [str(FORMAT)])
    connection.execute("USE memory")


def create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.begin()
    complete(connection)
    connection.commit()


def put(connection: duckdb.DuckDBPyConnection, table: str, rows: Sequence[Row], keys: Sequence[str] = ()) -> None:
    """Insert rows, in place of any that agree with them in the columns ``keys``."""
    if not rows:
        return
    names = list(columns(table))
    values = [[row[name] for name in names] for row in rows]
    connection.register("incoming", pd.DataFrame(values, columns=names, dtype=object))
    if keys:
        same_keys = " AND ".join(f"old.{key} = incoming.{key}" for key in keys)
        connection.execute(f"DELETE FROM file.{table} old USING incoming WHERE {same_keys}")
    connection.execute(f"INSERT INTO file.{table} SELECT * FROM incoming")
    connection.unregister("incoming")
