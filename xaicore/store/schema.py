"""The tables and the documented views of format 1, and connections that cannot reach outside a file."""

from pathlib import Path

import duckdb

from xaicore import catalog

FORMAT = 1

# No table has a key: DuckDB's indexes would be most of the file. The writer deletes before it inserts.
TABLES = {
    "meta": "key TEXT, value TEXT",
    "classifiers": "id TEXT, dataset TEXT, model TEXT, spec TEXT",
    "heads": "classifier TEXT, seed INT, weight BLOB, bias BLOB, accuracy DOUBLE, train_images INT, test_images INT",
    "images": "classifier TEXT, position INT, name TEXT, label INT, key TEXT, picture TEXT, region BLOB",
    "pictures": "id TEXT, pixels BLOB",
    "studies": "id TEXT, name TEXT, classifier TEXT, seeds INT, settings TEXT, recipe TEXT, provenance TEXT",
    "explanations": "study TEXT, image TEXT, seed INT, method TEXT, target INT, probability DOUBLE, "
    "map BLOB, scale DOUBLE, bands BLOB, seconds DOUBLE, model_calls INT, note TEXT",
    "cells": "study TEXT, image TEXT, seed INT, method TEXT, metric TEXT, value DOUBLE, reason TEXT, failed BOOLEAN",
    "lime": "classifier TEXT, segmenter TEXT, image TEXT, segments BLOB, probabilities BLOB, fits TEXT",
    "layouts": "id TEXT, points BLOB",
}

_STUDIES = "studies JOIN classifiers ON classifiers.id = studies.classifier"
_NAMES = "dataset, model, studies.name AS study"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def listed(names: tuple[str, ...]) -> str:
    return f"({', '.join(map(quoted, names))})"


def _better(direction: str) -> str:
    return listed(tuple(name for name in catalog.RANKED if catalog.METRICS[name].better == direction))


_VIEWS = {
    "scores": f"""SELECT {_NAMES}, seed, image, method, metric, value, reason
        FROM {_STUDIES} JOIN cells ON cells.study = studies.id""",
    "accuracy": f"""SELECT {_NAMES}, seed, accuracy, train_images, test_images
        FROM {_STUDIES} JOIN heads ON heads.classifier = studies.classifier AND seed < seeds""",
    "ranks": f"""
        WITH scored AS (
            SELECT * FROM cells WHERE value IS NOT NULL
            AND metric IN {listed(catalog.RANKED)} AND method NOT IN {listed(catalog.CONTROLS)}
        ), counted AS (
            SELECT *, count(*) OVER (PARTITION BY study, metric, seed, image) AS present FROM scored
        ), fields AS (
            SELECT study, metric, count(DISTINCT method) AS present FROM scored GROUP BY study, metric
        ), means AS (
            SELECT study, metric, seed, method, round(CASE WHEN metric IN {_better("higher")} THEN -avg(value)
                WHEN metric IN {_better("zero")} THEN abs(avg(value)) ELSE avg(value) END, 9) AS loss
            FROM counted JOIN fields USING (study, metric, present) GROUP BY study, metric, seed, method
        ), placed AS (
            SELECT *, rank() OVER (PARTITION BY study, metric, seed ORDER BY loss)
                + (count(*) OVER (PARTITION BY study, metric, seed, loss) - 1) / 2 AS place FROM means
        )
        SELECT {_NAMES}, method, metric, avg(place) AS mean_rank
        FROM {_STUDIES} JOIN placed ON placed.study = studies.id
        GROUP BY dataset, model, studies.name, method, metric""",
}


def attach(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    """A connection that has ``path`` as the database ``file``, and can touch no other file or host."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    options = "READ_ONLY" if read_only else ""
    if not read_only and not path.exists():
        options = "STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 16384"
    try:
        connection.execute(f"ATTACH {quoted(str(path))} AS file (TYPE duckdb{', ' * bool(options)}{options})")
        connection.execute("SET enable_external_access = false; SET enable_progress_bar = false")
    except BaseException:
        connection.close()
        raise
    return connection


def create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute("USE file; BEGIN")
    for name, columns in TABLES.items():
        connection.execute(f"CREATE TABLE {name} ({columns})")
    for name, query in _VIEWS.items():
        connection.execute(f"CREATE VIEW {name} AS {query}")
    connection.execute("INSERT INTO meta VALUES ('format', ?)", [str(FORMAT)])
    connection.execute("COMMIT; USE memory")
