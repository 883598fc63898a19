"""The job's SQLite file.

It has a rollback journal, since a write-ahead log does not work on a network drive, and every commit is
synced. A reader there holds up writers, so tables are read a page at a time.
"""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...errors import InputError, VisprogError
from .item import StoredItem

FOLDER_FORMAT = 3
DATABASE = "job.sqlite"
_WAIT_SECONDS = 120  # for another writer
_PAGE = 200
_SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    # `outdated` is an earlier result, while the folder's files still show that one.
    "CREATE TABLE items (position INTEGER PRIMARY KEY, id TEXT UNIQUE, item TEXT NOT NULL, outdated TEXT)",
    "CREATE INDEX outdated_items ON items (position) WHERE outdated IS NOT NULL",
    "CREATE TABLE history (position INTEGER PRIMARY KEY, id TEXT NOT NULL, item TEXT NOT NULL)",
    "CREATE INDEX history_by_id ON history (id)",
    "CREATE TABLE exported (name TEXT PRIMARY KEY, file TEXT NOT NULL)",
    f"PRAGMA user_version = {FOLDER_FORMAT}",
)


class Database:
    """Any thread may use one. Within a transaction, that thread's calls are part of it."""

    def __init__(self, file: Path) -> None:
        self.file, self._open = file, threading.local()

    @classmethod
    def create(cls, file: Path) -> "Database":
        database = cls(file)
        with database._connected("rwc") as connection:
            connection.executescript(f"BEGIN; {'; '.join(_SCHEMA)}; COMMIT")
        return database

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        if connection := getattr(self._open, "connection", None):
            yield connection
            return
        with self._connected() as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA secure_delete = ON")  # what is pruned leaves no trace
            connection.execute("BEGIN IMMEDIATE")
            self._open.connection = connection
            try:
                yield connection
                connection.execute("COMMIT")
            finally:
                self._open.connection = None  # closing it rolls back what was not committed

    def select(self, query: str, *values: Any) -> list[Any]:
        connection = getattr(self._open, "connection", None)
        with contextlib.nullcontext(connection) if connection else self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def change(self, statement: str, *values: Any) -> None:
        with self.transaction() as connection:
            connection.execute(statement, values)

    def fact(self, name: str, default: Any = None) -> Any:
        found = self.select("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def keep(self, name: str, value: Any) -> None:
        if self.fact(name) != json.loads(json.dumps(value)):
            self.change("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def items(self, table: str = "items") -> Iterator[StoredItem]:
        query, last = (
            f"SELECT position, item FROM {table} WHERE position > ? ORDER BY position LIMIT {_PAGE}",
            0,
        )
        while page := self.select(query, last):
            yield from (self.parsed(text) for _, text in page)
            last = page[-1][0]

    def results_of(self, item_id: str, table: str = "items") -> list[StoredItem]:
        """The latest first."""
        found = self.select(f"SELECT item FROM {table} WHERE id = ? ORDER BY position DESC", key(item_id))
        return [self.parsed(text) for (text,) in found]

    def insert(self, item: StoredItem, table: str = "items") -> None:
        self.change(f"INSERT INTO {table} (id, item) VALUES (?, ?)", key(item.id), encoded(item))

    def parsed(self, text: str) -> StoredItem:
        try:
            return StoredItem.model_validate(json.loads(text))
        except (ValidationError, ValueError, TypeError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return InputError(f"{self.file} is damaged. Restore it from a copy, or choose another --out.")

    @contextlib.contextmanager
    def _connected(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        address = f"{self.file.absolute().as_uri()}?mode={mode}"
        try:
            with contextlib.closing(
                sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
            ) as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.DatabaseError) -> VisprogError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return VisprogError(
                f"Cannot write {self.file}: the disk is full or failing. Free some space and run it again."
            )
        if name.startswith("SQLITE_BUSY"):
            return VisprogError(
                f"{self.file} stays locked. Close the program that has it open. "
                "On an SMB drive that refuses locks, mount it with nobrl."
            )
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return InputError(f"Cannot write {self.file}: {error}. Check its permissions, or use a copy.")
        return self.damaged()


def key(text: str) -> str:
    """SQLite takes no half character, which a name in a legacy encoding has."""
    return text.encode(errors="backslashreplace").decode()


def encoded(item: StoredItem) -> str:
    return json.dumps(item.model_dump(exclude_defaults=True), separators=(",", ":"))
