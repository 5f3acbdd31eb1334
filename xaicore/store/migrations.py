"""Files of earlier formats. One is read as it is, or upgraded when a run adds to it."""

import json

import duckdb

from xaicore.store import format1, schema

_TABLES_ADDED_IN = {
    2: {"answers", "pasted", "pasted_maps", "mean_ranks", "statuses", "audited_classes", "audit_cues"},
    3: {"probes", "interventions", "carriers", "audit_groups", "audit_outcomes", "audit_findings"},
    4: {"checks"},
}
_NAMES_IN_FORMAT_2 = {"audited_classes": "audits"}
"""A view has that name now."""
_READ_IN_ORDER = ("studies", "audited_classes", "audit_cues", "audit_groups")
"""The order of their rows has a meaning, and a view has no ``rowid`` of its own."""


def tables_of(version: int) -> dict[str, str]:
    """Return the tables that a file of that format has, each with its name in that file."""
    later = [tables for added_in, tables in _TABLES_ADDED_IN.items() if added_in > version]
    renamed = _NAMES_IN_FORMAT_2 if version == 2 else {}
    return {table: renamed.get(table, table) for table in set(schema.TABLES).difference(*later)}


def _fill_new_tables(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Format 2 kept a model's group with each of its classes, where the latest counted."""
    if version > 2:
        return
    rows = connection.execute("SELECT classifier, figures FROM file.audited_classes ORDER BY rowid").fetchall()
    groups: dict[str, str] = {}
    for classifier, figures in rows:
        groups.pop(classifier, None)
        groups[classifier] = json.loads(figures)["company"]
    schema.put(connection, "audit_groups", [{"classifier": key, "model_group": each} for key, each in groups.items()])


def _added_columns(connection: duckdb.DuckDBPyConnection, database: str, version: int) -> dict[str, dict[str, str]]:
    """Return, by table, the columns that the file lacks and their values in SQL."""
    return format1.added_columns(connection, database) if version == 1 else {}


def present(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Show the database ``old`` in today's format, as views in the in-memory database ``file``."""
    added = _added_columns(connection, "old", version)
    for table, definition in schema.TABLES.items():
        if table not in tables_of(version):
            connection.execute(f"CREATE TABLE file.{table} ({definition})")
            continue
        old_name = tables_of(version)[table]
        columns = ["*", *(f"{value} AS {name}" for name, value in added.get(table, {}).items())]
        if table in _READ_IN_ORDER:
            columns.append("rowid AS rowid")
        connection.execute(f"CREATE VIEW file.{table} AS SELECT {', '.join(columns)} FROM old.{old_name}")
    _fill_new_tables(connection, version)


def upgrade(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Bring the database ``file`` to today's format, wholly or not at all."""
    connection.begin()
    for table, columns in _added_columns(connection, "file", version).items():
        for name in columns:
            connection.execute(f"ALTER TABLE file.{table} ADD COLUMN {name} {schema.columns(table)[name]}")
        values = ", ".join(f"{name} = {value}" for name, value in columns.items())
        connection.execute(f"UPDATE file.{table} SET {values}")
    for table, old_name in tables_of(version).items():
        if old_name != table:
            connection.execute(f"ALTER TABLE file.{old_name} RENAME TO {table}")
    schema.complete(connection)
    connection.execute("DELETE FROM file.audit_outcomes")  # they are worked out again, by today's rules
    _fill_new_tables(connection, version)
    connection.commit()
