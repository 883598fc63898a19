"""The index's SQLite file, which several threads and processes may use at once."""

import contextlib
import logging
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

log = logging.getLogger("visprog")

INDEX_FORMAT = 2  # format 1 held only the matcher's vectors, in a file for each matcher
# A file has a content, a content has a photo or a video's frames, and their pixels have looks. So a copy
# costs one row, and a file whose metadata was edited keeps its looks.
# The journal is SQLite's default, since its write-ahead log is not safe on a network drive.
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY, stamp TEXT NOT NULL, device TEXT NOT NULL, content TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS photos (
    content TEXT, time REAL, decoder TEXT NOT NULL, digest TEXT NOT NULL, width INTEGER NOT NULL,
    height INTEGER NOT NULL, notes TEXT NOT NULL, taken TEXT, PRIMARY KEY (content, time)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_digest ON photos (digest);
CREATE TABLE IF NOT EXISTS looks (
    digest TEXT NOT NULL, part TEXT NOT NULL, model TEXT NOT NULL, data BLOB NOT NULL,
    UNIQUE (digest, part, model)
);
CREATE TABLE IF NOT EXISTS vectors (
    content TEXT NOT NULL, time REAL NOT NULL, model TEXT NOT NULL, scene REAL NOT NULL, scale REAL NOT NULL,
    vector BLOB NOT NULL, UNIQUE (content, model, time)
);
PRAGMA user_version = {INDEX_FORMAT};
COMMIT;
"""


class Database:
    """No question fails for its sake: one that cannot be used reads as empty, and warns once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None  # why it could not be read or written, with the fix
        self._lock = threading.RLock()

    def read(self, query: str, *values: object) -> list[Any]:
        with self._guarded():
            if self._connection:
                return self._connection.execute(query, values).fetchall()
        return []

    def put(self, table: str, rows: Sequence[Sequence[object]]) -> int:
        """Whole rows, in place of any with the same key."""
        return len(rows) and self.write(f"REPLACE INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    def write(self, statement: str, rows: Iterable[Sequence[object]] = ((),)) -> int:
        """One transaction. Gives the number of rows that it changed."""
        with self._guarded():
            if self._connection:
                with self._connection:
                    return self._connection.executemany(statement, rows).rowcount
        return 0

    def close(self) -> None:
        with self._lock:
            if connection := vars(self).pop("_connection", None):
                connection.close()

    def delete(self) -> None:
        self.close()
        for path in (self.path, Path(f"{self.path}-journal")):
            path.unlink(missing_ok=True)

    @cached_property
    def _connection(self) -> sqlite3.Connection | None:
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(
                self.path, timeout=60, isolation_level="IMMEDIATE", check_same_thread=False
            )
            weakref.finalize(self, connection.close)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if not version:
                connection.executescript(_SCHEMA)
            if version <= INDEX_FORMAT:
                return connection
            self._report(f"it has format {version}, and this visprog reads {INDEX_FORMAT}. Upgrade visprog.")
        return None

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.OperationalError) as error:
            self._report(f"{error}. Free some space, or set VISPROG_CACHE_DIR to move it.")
        except sqlite3.DatabaseError as error:
            self._report(f"{error}. To start it afresh, run: visprog doctor --clear index")

    def _report(self, cause: str) -> None:
        if not self.fault:
            self.fault = f"Cannot use the index {self.path}: {cause}"
            log.warning("%s", self.fault)
