"""The working copy of a results file. The published file is only ever replaced whole."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import duckdb
from filelock import FileLock, Timeout

from xaicore.config import cache_folder
from xaicore.errors import UserError, brief
from xaicore.identity.seeds import identity
from xaicore.store import outcomes, schema
from xaicore.store.opening import stamp
from xaicore.store.reader import SHIPPED, Results

_LEAST_PAUSE_SECONDS = 5
_PAUSE_PER_SECOND_OF_PUBLISHING = 20
"""This keeps publishing to a twentieth of a run's time, however large the file grows."""
_TRIES = 50
_SECONDS_BETWEEN_TRIES = 0.1
_DISK_FULL = ("No space", "enough space", "too large")


class WorkFile:
    """A context manager that takes the lock, resumes what a killed run left, and publishes on the way out."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        if self.path == SHIPPED.resolve():
            raise UserError("The shipped results are not written to. Copy the file, and name the copy.")
        self._work = self._beside("work")
        self._next_version = self._beside("work.copy")
        if not schema.can_name(self._work, writing=True):
            self._work = cache_folder().absolute() / "work" / identity(str(self.path))
        self._dirty = False
        """The working copy holds changes that are not published."""
        self._due = 0.0

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, duckdb.Error) as error:
            raise UserError(
                f"Cannot write {self.path} ({brief(error)}). If the disk is full, make room and give the same "
                "command again: finished work is kept."
            ) from error

    def __enter__(self) -> Self:
        if self.path.exists():
            Results(self.path).close()  # refuses a file that is damaged, or is no results file
        with ExitStack() as stack, self._writing():
            for folder in (self.path.parent, self._work.parent):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self._beside("lock"), timeout=0))
            except Timeout as error:
                raise UserError(
                    f"Another run is writing {self.path}. Wait for it, or name another file with --results."
                ) from error
            stack.callback(self._remove_lock)
            if not self._adopt():
                self._start()
            self._release = stack.pop_all()
        return self

    def _remove_lock(self) -> None:
        with suppress(OSError):  # Windows keeps a file that is open
            self._beside("lock").unlink()

    def _open(self) -> None:
        self.read = Results(self.path, schema.attach(self._work, read_only=False))
        """It reads the working copy, and so sees what has been written, published or not."""

    def _adopt(self) -> bool:
        """Go on from a leftover working copy, unless the published file was removed or replaced since."""
        if not self._work.exists():
            return False
        try:
            self._open()
        except (UserError, duckdb.Error) as error:
            disk_is_full = any(words in str(error) for words in _DISK_FULL)
            if schema.is_locked(error) or disk_is_full:  # the copy may be sound, so it must not be started afresh
                raise
            return False
        followed = self.read.meta("follows").split("|")
        self._dirty = stamp(self.path) in followed
        if not self._dirty:
            self.read.close()
        return self._dirty

    def _start(self) -> None:
        self._remove()
        if self.path.exists():
            copy = shutil.copyfile(self.path, Path(f"{self._work}.copy"))
            copy.replace(self._work)
        else:
            with schema.attach(self._work, read_only=False) as connection:
                schema.create(connection)
        self._open()
        self._follow(stamp(self.path))

    def _follow(self, *stamps: str) -> None:
        """Record the versions of the published file that this working copy continues."""
        with self._transaction() as connection:
            connection.execute("DELETE FROM file.meta WHERE key = 'follows'")
            connection.execute("INSERT INTO file.meta VALUES ('follows', ?)", ["|".join(stamps)])

    def _remove(self) -> None:
        for leftover in (self._work, Path(f"{self._work}.wal"), Path(f"{self._work}.copy"), self._next_version):
            leftover.unlink(missing_ok=True)

    @contextmanager
    def _transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        connection = self.read.connection
        connection.begin()
        try:
            yield connection
        except BaseException:
            with suppress(duckdb.Error):
                connection.rollback()
            raise
        connection.commit()

    @contextmanager
    def change(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Open one transaction. Once it is over, it survives a kill."""
        with self._writing(), self._transaction() as connection:
            self._dirty = True
            yield connection

    def publish(self, when_due: bool = False) -> None:
        """Replace the published file by the working copy. With ``when_due``, do so only after a long enough pause."""
        started = time.monotonic()
        if not self._dirty or (when_due and started < self._due):
            return
        with self._writing():
            with self._transaction():
                outcomes.fill_in(self.read)
            self._write_next_version()
            # A kill may come just before or just after the replacement, so both versions count until it is over.
            self._follow(stamp(self.path), stamp(self._next_version))
            replaced = self._replace(patient=not when_due)
            self._dirty = not replaced
            self._follow(stamp(self.path))
        finished = time.monotonic()
        self._due = finished + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_PUBLISHING * (finished - started))

    def _write_next_version(self) -> None:
        self.read.connection.execute("CHECKPOINT file")
        self.read.close()
        try:
            shutil.copyfile(self._work, self._next_version)
            with self._next_version.open("r+b") as copy:
                os.fsync(copy.fileno())
            if self.path.exists():
                shutil.copymode(self.path, self._next_version)
        except OSError:
            self._next_version.unlink(missing_ok=True)
            raise
        finally:
            self._open()

    def _replace(self, patient: bool) -> bool:
        """Put the next version in place, and tell whether that worked.

        Windows refuses while anyone has the file open. A dashboard has, for as long as it takes to copy the file.
        """
        for _ in range(_TRIES if patient else 1):
            with suppress(PermissionError):
                self._next_version.replace(self.path)
                return True
            time.sleep(_SECONDS_BETWEEN_TRIES)
        if patient:
            raise UserError(
                f"Cannot replace {self.path}. If another program has it open, close it there and give the same "
                "command again: finished work is kept."
            )
        return False

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._release:
            try:
                self.publish()
            except UserError:
                if error is None:
                    raise
            finally:
                self.read.close()
            if not self._dirty:
                self._remove()
