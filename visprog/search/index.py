"""The stored embeddings: one for each photo or frame, in an SQLite file for each matcher."""

import contextlib
import logging
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..batch.stamps import content_of, is_untouched, stamp
from ..errors import InputError, VisprogError

log = logging.getLogger("visprog")

INDEX_FORMAT = 1
STILL = -1.0  # in place of a time, which as part of the key cannot be null
_ROWS_AT_ONCE = 2048
# Vectors have a table of their own, so that checking which files changed reads none of them.
# Each is stored as signed bytes times a scale, which is exact enough to order by and quick to read.
_SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL, time REAL NOT NULL, stamp TEXT NOT NULL,
    content TEXT NOT NULL, scene REAL NOT NULL, UNIQUE (path, time)
);
CREATE INDEX IF NOT EXISTS by_content ON photos (content, time);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, scale REAL NOT NULL, vector BLOB NOT NULL
);
PRAGMA user_version = {INDEX_FORMAT};
COMMIT;
"""

Key = tuple[str, float]  # a path and a time


class Stored(NamedTuple):
    id: int
    scene: float  # the time of the frame that this one barely differs from, or else its own


class Index:
    """Several searches may use one file at once. With no `path` it is kept in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        try:
            self._connect()
        except (OSError, sqlite3.OperationalError) as error:
            log.warning("The search index will not be kept (%s). Set VISPROG_CACHE_DIR to move it.", error)
            self.path = None
            self._connect()
        except sqlite3.DatabaseError:
            log.warning("The search index %s is damaged, so it is made again.", path)
            self.close()
            Path(path or "").unlink()
            self._connect()

    def close(self) -> None:
        self._database.close()

    def current(self, keys: Collection[Key], root: str) -> dict[Key, Stored]:
        """Those of `keys` whose embedding still holds. Files that have left `root` are forgotten.

        A file that was moved, copied or only touched is known by its content, and is not embedded again.
        """
        with self._transaction():
            rows = self._database.execute("SELECT path, time, id, stamp, scene FROM photos")
            found, others, stored = {}, set(), False
            for name, time, number, file_stamp, scene in rows:
                key, stored = (os.fsdecode(name), time), True
                if key in keys and _untouched(name, file_stamp):
                    found[key] = Stored(number, scene)
                else:
                    others.add(key[0])
        for key in keys if stored and len(found) < len(keys) else ():
            if key not in found and (known := self._recognise(key)):
                found[key] = known
        inside = os.path.join(root, "")
        self._forget(path for path in others if path.startswith(inside) and not os.path.lexists(path))
        return found

    def add(self, entries: Iterable[tuple[Key, str, float, np.ndarray]]) -> dict[Key, Stored]:
        """Each entry is a key, the file's stamp, the frame's scene and its vector."""
        added = {}
        with self._transaction():
            for (path, time), file_stamp, scene, vector in entries:
                row = (os.fsencode(path), time, file_stamp, content_of(file_stamp), scene)
                self._database.execute("DELETE FROM photos WHERE path = ? AND time = ?", row[:2])
                number = self._database.execute(
                    "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?)", row
                ).lastrowid
                scale = float(np.abs(vector).max()) / 127 or 1.0
                packed = np.rint(vector / scale).astype(np.int8).tobytes()
                self._database.execute("INSERT INTO vectors VALUES (?, ?, ?)", (number, scale, packed))
                added[path, time] = Stored(number or 0, scene)
        return added

    def similarities(self, ids: Sequence[int], texts: np.ndarray) -> np.ndarray:
        """A row for each id, with a column for each text's vector. The vectors are never all in memory."""
        position = {number: n for n, number in enumerate(ids)}
        result = np.zeros((len(ids), len(texts)), np.float32)
        with self._transaction():
            query = "SELECT id, scale, vector FROM vectors WHERE id BETWEEN ? AND ?"
            cursor = self._database.execute(query, (min(ids), max(ids)))
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                if wanted := [row for row in rows if row[0] in position]:
                    numbers, scales, packed = zip(*wanted, strict=True)
                    vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(wanted), -1)
                    products = vectors.astype(np.float32) @ texts.T
                    result[[position[number] for number in numbers]] = products * np.array(scales)[:, None]
        return result

    def _connect(self) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(self.path or ":memory:", timeout=60, check_same_thread=False)
        version = self._database.execute("PRAGMA user_version").fetchone()[0]
        if version > INDEX_FORMAT:
            self.close()
            raise InputError(
                f"The search index {self.path} has format {version}; "
                f"this visprog reads up to {INDEX_FORMAT}. Upgrade it, or delete that file."
            )
        if not version:
            self._database.executescript(_SCHEMA)
        self._database.execute("PRAGMA foreign_keys = ON")

    def _recognise(self, key: Key) -> Stored | None:
        try:
            now = stamp(key[0])
        except OSError:  # reading the image will say why
            return None
        query = (
            "SELECT scene, scale, vector FROM photos JOIN vectors USING (id) WHERE content = ? AND time = ?"
        )
        with self._transaction():
            twin = self._database.execute(query, (content_of(now), key[1])).fetchone()
        if not (now and twin):
            return None
        return self.add([(key, now, twin[0], twin[1] * np.frombuffer(twin[2], np.int8))])[key]

    def _forget(self, paths: Iterable[str]) -> None:
        with self._transaction():
            self._database.executemany(
                "DELETE FROM photos WHERE path = ?", [(os.fsencode(p),) for p in paths]
            )

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except sqlite3.DatabaseError as error:
            full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
            fix = "Free some space" if full else "Delete that file, or set VISPROG_CACHE_DIR,"
            raise VisprogError(
                f"Cannot use the search index {self.path}: {error}. {fix} and run it again."
            ) from error


def _untouched(path: bytes, earlier: str) -> bool:
    try:
        return is_untouched(os.stat(path), earlier)
    except OSError:
        return False
