"""Opening a results file safely, whoever made it, and turning damage into a message."""

import shutil
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import pandas as pd

from xaicore.errors import UserError, brief
from xaicore.store import migrations, schema

_SIGNS_OF_DAMAGE = (duckdb.Error, zlib.error, ValueError, TypeError, KeyError, AttributeError, EOFError)


def stamp(path: Path) -> str:
    """Return a text that changes whenever the file is published. It is empty if there is no file."""
    if not path.exists():
        return ""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


class OpenFile:
    """A checked connection, in which the database ``file`` has today's format. Threads may share it.

    A ``connection`` that is passed in is to a working copy, which may be written. Otherwise ``path`` is opened
    read-only, or a temporary copy of it if ``through_copy`` is set or DuckDB cannot name the path.
    """

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection | None, through_copy: bool) -> None:
        self.path = path
        self.stamp = stamp(path)
        self._scratch: TemporaryDirectory[str] | None = None
        self._lock = threading.RLock()
        if connection is None:
            self._open_read_only(through_copy)
        else:
            self._open_working_copy(connection)

    def _open_working_copy(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        version = self._checked_format()
        if version < schema.FORMAT:
            with self.reading():
                migrations.upgrade(connection, version)

    def _open_read_only(self, through_copy: bool) -> None:
        if not self.path.is_file():
            raise UserError(f"There is no results file {self.path}. Check the name, or make one with 'xaibench run'.")
        source = self.path
        try:
            if through_copy or not schema.can_name(self.path, writing=False):
                source = self._temporary_copy()
            self.connection = schema.attach(source, read_only=True)
        except OSError as error:
            raise UserError(f"Cannot read {self.path}: {error.strerror}.") from error
        except duckdb.Error as error:
            if schema.is_locked(error):
                raise UserError(f"Another program has {self.path} open for writing. Close it there.") from error
            raise self._not_a_results_file() from error
        version = self._checked_format()
        if version < schema.FORMAT:
            with self.reading():
                self.connection.close()
                self.connection = schema.attach(source, read_only=True, name="old")
                migrations.present(self.connection, version)

    def _temporary_copy(self) -> Path:
        self._scratch = TemporaryDirectory(prefix="xaibench-", ignore_cleanup_errors=True)
        return shutil.copyfile(self.path, Path(self._scratch.name, "copy"))

    def _checked_format(self) -> int:
        """Return the file's format number. A file that is too new, or lacks a table, is closed and refused."""
        # Only real tables count. A view in a table's place would run SQL of the file's own.
        tables = {name for (name,) in self.rows("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'")}
        try:
            version = int(self.meta("format")) if "meta" in tables else 0
        except ValueError:
            version = 0
        if version > schema.FORMAT:
            self.close()
            raise UserError(
                f"{self.path} was written by a newer XAI Bench (format {version}). Upgrade xaibench to open it."
            )
        if version < 1 or not tables >= set(migrations.tables_of(version).values()):
            self.close()
            raise self._not_a_results_file()
        return version

    def _not_a_results_file(self) -> UserError:
        return UserError(f"{self.path} is not an XAI Bench results file, or is damaged. Name another with --results.")

    def close(self) -> None:
        self.connection.close()
        if self._scratch:
            self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold the connection's lock, and turn any failure to decode the file's contents into a message."""
        with self._lock:
            try:
                yield
            except UserError:
                raise
            except _SIGNS_OF_DAMAGE as error:
                raise UserError(
                    f"{self.path.name} is damaged or is no results file ({brief(error)}). Use another copy."
                ) from error

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.reading():
            return self.connection.execute(query, values).fetchall()

    def _frame(self, query: str, *values: object) -> pd.DataFrame:
        with self.reading():
            return self.connection.execute(query, values).df()

    def meta(self, key: str) -> str:
        """Return a value of the ``meta`` table, or an empty text if the key is not there."""
        rows = self.rows("SELECT value FROM file.meta WHERE key = ?", key)
        return str(rows[0][0]) if rows else ""
