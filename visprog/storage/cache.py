"""A bounded cache that several processes can share."""

import contextlib
import hashlib
import logging
import re
import sqlite3
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import diskcache

log = logging.getLogger("visprog")

_CHECKSUM = hashlib.sha256().digest_size
# The database, its large values, and the entries of releases that kept each in a file.
_OURS = re.compile(r"cache\.db(-journal)?|[0-9a-f]{2}/([0-9a-f]{2}/[0-9a-f]{28}\.val|[0-9a-f]{62})")


class _NoPickles(diskcache.Disk):
    def fetch(self, mode: int, *entry: object) -> bytes:
        """An entry is only ever data, whoever wrote it."""
        return super().fetch(mode, *entry) if mode != diskcache.core.MODE_PICKLE else b""


class _Store(diskcache.Cache):
    def drop_tag_index(self) -> None:
        """There is none. The library tries as it opens, without waiting for another process's lock."""


class DiskCache:
    """Bytes by key. A damaged entry reads as missing, and a folder that cannot be used is skipped."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self.max_bytes = folder, max_bytes
        self._warned = False

    def get(self, key: str) -> bytes | None:
        with self._guarded():
            stored = self._store.get(_name(key), b"")
            if hashlib.sha256(data := stored[_CHECKSUM:]).digest() == stored[:_CHECKSUM]:
                return data
        return None

    def put(self, key: str, data: bytes) -> None:
        if _CHECKSUM + len(data) <= self.max_bytes:  # or it would evict all, and then itself
            with self._guarded():
                self._store.set(_name(key), hashlib.sha256(data).digest() + data)

    def files(self) -> list[Path]:
        """Those that it wrote, since the folder may also hold a user's."""
        found = (path for pattern in ("*", "??/*", "??/??/*") for path in self.folder.glob(pattern))
        return [path for path in found if _OURS.fullmatch(path.relative_to(self.folder).as_posix())]

    def clear(self) -> None:
        vars(self).pop("_store", None)
        for path in self.files():
            path.unlink(missing_ok=True)

    @cached_property
    def _store(self) -> diskcache.Cache:
        # SQLite's write-ahead log is not safe on a network drive, and a cache need not wait for the disk.
        sqlite = {"sqlite_journal_mode": "truncate", "sqlite_synchronous": 0, "sqlite_mmap_size": 0}
        eviction = {"size_limit": self.max_bytes, "eviction_policy": "least-recently-used"}
        return _Store(self.folder, disk=_NoPickles, **eviction, **sqlite)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError, diskcache.Timeout) as error:
            if not self._warned:
                cause = f"Cannot use {self.folder}: {error}."
                log.warning("Results will not be cached. %s Set VISPROG_CACHE_DIR to move the cache.", cause)
            self._warned = True
        except sqlite3.DatabaseError:  # damaged, as by a power cut
            with contextlib.suppress(OSError):
                self.clear()


def _name(key: str) -> str:
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()
