"""The job's SQLite file: facts by name, and tables of typed records.

It keeps SQLite's rollback journal, since a write-ahead log needs shared memory, which a network drive lacks.
With that journal a reader holds up writers, so a table is read a page at a time.
"""

import contextlib
import json
import re
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

from ...errors import InputError, VisprogError
from .item import Exported, StoredItem

FOLDER_FORMAT = 3
DATABASE = "job.sqlite"
NEEDS_LOCKS = "A network drive without file locks must be mounted with nolock or nobrl."
_WAIT_SECONDS = 120  # for another writer
_PAGE = 200
# A commit outlasts a power cut (macOS needs fullfsync for that), and what is deleted leaves no trace.
_BEGIN = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; BEGIN IMMEDIATE"

Stored = TypeVar("Stored", StoredItem, Exported)


class Database:
    """Any thread may use one. Within a transaction, that thread's calls are part of it."""

    def __init__(self, file: Path) -> None:
        self.file, self._open = file, threading.local()
        self.items = Table(self, "items", StoredItem, "id")
        self.history = Table(self, "history", StoredItem, "history_key")  # earlier results
        self.replaced = Table(self, "replaced", StoredItem, "id")  # those that the folder's files still show
        self.exported = Table(self, "exported", Exported, "name")

    @classmethod
    def temporary(cls) -> "Database":
        """An empty one on this machine, to fill and perhaps copy into a folder."""
        database = cls(Path(tempfile.mkdtemp(prefix="visprog-"), DATABASE))
        weakref.finalize(database, shutil.rmtree, database.file.parent, True)
        database.file.touch()
        with database.transaction() as connection:
            connection.execute(f"PRAGMA user_version = {FOLDER_FORMAT}")
            connection.execute("CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT)")
            for name in ("items", "history", "replaced", "exported"):
                connection.execute(f"CREATE TABLE {name} (position INTEGER PRIMARY KEY, key, value)")
                connection.execute(f"CREATE INDEX {name}_by_key ON {name} (key)")
        return database

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as connection:
            if connection.in_transaction:
                yield connection
            else:  # if the block fails, closing the connection rolls it back
                connection.executescript(_BEGIN)
                yield connection
                connection.execute("COMMIT")

    def select(self, query: str, *values: Any) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def change(self, statement: str, *values: Any) -> int:
        """The number of rows that it changed."""
        with self.transaction() as connection:
            return connection.execute(statement, values).rowcount

    def fact(self, name: str, default: Any = None) -> Any:
        found = self.select("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def keep(self, name: str, value: Any) -> None:
        self.change("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def damaged(self) -> InputError:
        return InputError(f"{self.file} is damaged. Restore it from a copy, or choose another --out.")

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """No connection outlives its use, so the folder can be moved, and its drive can come and go."""
        if connection := getattr(self._open, "connection", None):
            yield connection
            return
        # SQLite takes no host in an address, so the server of a Windows share goes into the path.
        address = re.sub("^file://(?!/)", "file:////", self.file.absolute().as_uri()) + "?mode=rw"
        try:
            connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
            with contextlib.closing(connection) as self._open.connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(getattr(error, "sqlite_errorname", "")) from error
        finally:
            self._open.connection = None

    def _explained(self, code: str) -> VisprogError:
        if "BUSY" in code or "LOCK" in code:
            return VisprogError(f"Cannot lock {self.file}. Close the program that has it open. {NEEDS_LOCKS}")
        if "FULL" in code or "IOERR" in code:
            fix = "Free some space and run it again."
            return VisprogError(f"Cannot write {self.file}: the disk is full or failing. {fix}")
        if "READONLY" in code or "CANTOPEN" in code:
            return InputError(f"Cannot write {self.file}. Check its drive and permissions, or use a copy.")
        return self.damaged()


class Table(Generic[Stored]):
    """Records in the order in which they were added, and found by their attribute `key`."""

    def __init__(self, database: Database, name: str, model: type[Stored], key: str) -> None:
        self.database, self.name, self.key = database, name, key
        self.model: type[Stored] = model

    def __len__(self) -> int:
        return int(self.database.select(f"SELECT count(*) FROM {self.name}")[0][0])

    def __iter__(self) -> Iterator[Stored]:
        query = f"SELECT position, value FROM {self.name} WHERE position > ? ORDER BY position LIMIT {_PAGE}"
        last = 0
        while page := self.database.select(query, last):
            yield from (self._parsed(text) for _, text in page)
            last = page[-1][0]

    def find(self, key: str) -> list[Stored]:
        """The latest first."""
        query = f"SELECT value FROM {self.name} WHERE key = ? ORDER BY position DESC"
        return [self._parsed(text) for (text,) in self.database.select(query, json.dumps(key))]

    def having(self, flag: str) -> list[Stored]:
        """The records in which this field is true. The others are not even parsed."""
        rows = self.database.select(f"SELECT value FROM {self.name} WHERE instr(value, ?)", f'"{flag}":true')
        return [record for (text,) in rows if getattr(record := self._parsed(text), flag)]

    def add(self, record: Stored) -> None:
        self.database.change(f"INSERT INTO {self.name} (value, key) VALUES (?, ?)", *self._encoded(record))

    def put(self, record: Stored) -> None:
        """In place of the record with its key, if there is one."""
        update = f"UPDATE {self.name} SET value = ? WHERE key = ?"
        with self.database.transaction():
            if not self.database.change(update, *self._encoded(record)):
                self.add(record)

    def delete(self, key: str) -> None:
        self.database.change(f"DELETE FROM {self.name} WHERE key = ?", json.dumps(key))

    def _encoded(self, record: Stored) -> tuple[str, str]:
        """A file name in a legacy encoding holds half characters, which only `json` writes and reads."""
        value = json.dumps(record.model_dump(exclude_defaults=True), separators=(",", ":"))
        return value, json.dumps(getattr(record, self.key))

    def _parsed(self, text: str) -> Stored:
        try:
            return self.model.model_validate(json.loads(text))
        except (ValueError, TypeError):
            raise self.database.damaged() from None
