"""The tuning database: SQLite, whose transactions survive concurrent writers and a kill. See docs/records.md."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mdriver.base import machine
from mdriver.base.errors import MdriverError, RunError, UsageError
from mdriver.base.waiting import Wait

FORMAT = 1
VARIABLE = "MDRIVER_TUNING_DB"
_LIMIT_S = 60.0
_POLL_S = 0.25
_APPLICATION_ID = int.from_bytes(b"mdrv", "big")
_SCHEMA = """CREATE TABLE winners (
    command TEXT, pass TEXT, arch TEXT, compute_units INTEGER, solver TEXT, source TEXT,
    variant TEXT NOT NULL, time_ms REAL NOT NULL,
    PRIMARY KEY (command, pass, arch, compute_units, solver, source))"""
_SAME_PROBLEM = "command = ? AND pass = ? AND arch = ? AND compute_units = ?"


class Key(NamedTuple):
    command: str
    pass_name: str
    arch: str
    compute_units: int
    solver: str
    source: str


class Entry(NamedTuple):
    variant: Any
    time_ms: float


class TuningDatabase:
    def __init__(self) -> None:
        named, folder = os.environ.get(VARIABLE), machine.user_folder("XDG_DATA_HOME", "~/.local/share")
        self.path = Path(named) if named else folder / "tuning.db" if folder else None

    def exists(self) -> bool:
        return self.path is not None and os.path.exists(self.path)  # noqa: PTH110 (Path.exists raises without access)

    def find(self, key: Key) -> Any:
        """The stored variant, or None."""
        entry = self.entry(key)
        return entry.variant if entry else None

    def entry(self, key: Key) -> Entry | None:
        if not self.exists():
            return None
        with self._transaction(write=False) as database:
            query = f"SELECT variant, time_ms FROM winners WHERE {_SAME_PROBLEM} AND solver = ? AND source = ?"
            row = database.execute(query, key).fetchone() if database else None
            return Entry(json.loads(row[0]), row[1]) if row else None

    def check_writable(self) -> None:
        with self._transaction(write=True) as database:
            assert database
            database.execute(f"PRAGMA user_version = {FORMAT}")

    def store(self, key: Key, variant: Mapping[str, Any], time_ms: float) -> None:
        self.store_all({key: Entry(variant, time_ms)})

    def store_all(self, entries: Mapping[Key, Entry]) -> None:
        with self._transaction(write=True) as database:
            assert database
            rows = ((*key, json.dumps(variant), time_ms) for key, (variant, time_ms) in entries.items())
            database.executemany("INSERT OR REPLACE INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def forget(self, key: Key) -> int:
        """Removes this problem's entries for this kind of device, and says how many there were."""
        if not self.exists():
            return 0
        with self._transaction(write=True) as database:
            assert database
            return database.execute(f"DELETE FROM winners WHERE {_SAME_PROBLEM}", key[:4]).rowcount

    @contextlib.contextmanager
    def _transaction(self, write: bool) -> Iterator[sqlite3.Connection | None]:
        """Gives a reader None for a database that is still empty."""
        if self.path is None:
            raise UsageError(f"the tuning database has no place, as there is no home folder: set {VARIABLE}")
        if self.exists() and self.path.is_fifo():  # SQLite would wait for a writer
            raise self._unusable("it is a pipe")
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path, timeout=_POLL_S, isolation_level=None)) as database:
                self._begin(database, write)
                yield database if self._check_format(database, write) else None
                database.execute("COMMIT")
        except (sqlite3.Error, OSError, ValueError) as error:
            passing = any(word in str(error) for word in ("full", "locked", "I/O"))
            raise self._unusable(str(error), RunError if passing else UsageError) from error

    def _begin(self, database: sqlite3.Connection, write: bool) -> None:
        """Takes the lock at once, so that no later statement has to wait."""
        wait = Wait(lambda: f"another process to unlock the tuning database {self.path}", _LIMIT_S)
        while True:
            try:
                database.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                database.execute("PRAGMA user_version")
                return
            except sqlite3.OperationalError as error:
                database.rollback()
                if "locked" not in str(error) or wait.is_over():
                    raise

    def _check_format(self, database: sqlite3.Connection, write: bool) -> bool:
        (application,), (version,) = (
            database.execute(f"PRAGMA {p}").fetchone() for p in ("application_id", "user_version")
        )
        if not application and not version and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            if write:
                for statement in (
                    f"PRAGMA application_id = {_APPLICATION_ID}",
                    f"PRAGMA user_version = {FORMAT}",
                    _SCHEMA,
                ):
                    database.execute(statement)
            return write
        if application != _APPLICATION_ID:
            raise self._unusable("it is another program's database")
        if version > FORMAT:
            raise self._unusable(f"it has format {version}, and this mdriver reads up to {FORMAT}")
        if write and database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise self._unusable("it is damaged")
        return True

    def _unusable(self, cause: str, kind: type[MdriverError] = UsageError) -> MdriverError:
        return kind(f"the tuning database {self.path} cannot be used, and is left as it is ({cause})")
