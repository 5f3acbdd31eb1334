"""Files of earlier formats. One is read as it is, or upgraded when a run adds to it."""

import duckdb

from xaicore.store import format1, schema

_TABLES_ADDED_IN = {
    2: {"answers", "pasted", "pasted_maps", "mean_ranks", "statuses", "audits", "audit_cues"},
    3: {"probes"},
}
_READ_IN_ORDER = ("studies", "audits", "audit_cues")
"""The order of their rows has a meaning, and a view has no ``rowid`` of its own."""


def tables_of(version: int) -> set[str]:
    """Return the tables that a file of that format has."""
    later = [tables for added_in, tables in _TABLES_ADDED_IN.items() if added_in > version]
    return set(schema.TABLES).difference(*later)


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
        columns = ["*", *(f"{value} AS {name}" for name, value in added.get(table, {}).items())]
        if table in _READ_IN_ORDER:
            columns.append("rowid AS rowid")
        connection.execute(f"CREATE VIEW file.{table} AS SELECT {', '.join(columns)} FROM old.{table}")


def upgrade(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Bring the database ``file`` to today's format, wholly or not at all."""
    connection.begin()
    for table, columns in _added_columns(connection, "file", version).items():
        for name in columns:
            connection.execute(f"ALTER TABLE file.{table} ADD COLUMN {name} {schema.columns(table)[name]}")
        values = ", ".join(f"{name} = {value}" for name, value in columns.items())
        connection.execute(f"UPDATE file.{table} SET {values}")
    schema.complete(connection)
    connection.commit()
