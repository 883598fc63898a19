"""What each file holds, known without reading it again."""

import hashlib
import os
import stat
import time
from collections.abc import Collection
from functools import lru_cache

from .database import Database

_SETTLED_SECONDS = 2  # the coarsest file clock in use, FAT's


def stamp_now(path: str | bytes) -> str | None:
    """With the time of the inode's change, which even a tool that restores the file's date moves on."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def hash_of(path: str | bytes) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Every frame of a video asks, and an index that is read-only cannot answer.
        self._hash_once = lru_cache(1)(lambda path, stamp: hash_of(path))

    def content(self, path: str, largest: float = float("inf")) -> str | None:
        """A hash of the file's bytes. None for a pipe, a file that cannot be read, or one over `largest`."""
        try:
            name, stamp, status = os.fsencode(os.path.abspath(path)), stamp_now(path), os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
                return None
            known = self._database.read("SELECT stamp, content FROM files WHERE path = ?", name)
            if known and known[0][0] == stamp:
                return known[0][1]
            # A file that was written just now could be written again with no change to its stamp.
            settled = abs(time.time() - status.st_ctime) > _SETTLED_SECONDS
            stamp, content = (stamp, self._hash_once(name, stamp)) if settled else ("", hash_of(name))
        except (OSError, ValueError):
            return None
        if known != [(stamp, content)]:
            self._database.put("files", [(name, stamp, str(status.st_dev), content)])
        return content

    def distrust(self, path: str) -> None:
        """Have the file at an absolute path read again, whatever its stamp."""
        self._hash_once.cache_clear()
        self._database.write("UPDATE files SET stamp = '' WHERE path = ?", [(os.fsencode(path),)])

    def untouched(self, paths: Collection[str]) -> dict[str, str]:
        """The contents of those of the absolute `paths` that are as they were last seen. None is read."""
        names = {os.fsencode(path): path for path in paths}
        query = "SELECT path, stamp, content FROM files WHERE path BETWEEN ? AND ?"
        rows = self._database.read(query, min(names, default=b""), max(names, default=b""))
        return {names[n]: content for n, stamp, content in rows if n in names and stamp_now(n) == stamp}

    def forget_missing(self) -> None:
        """Those on a drive that is not plugged in are kept. One that has changed gets its new content."""
        gone = []
        for name, device in self._database.read("SELECT path, device FROM files"):
            if os.path.lexists(name):
                self.content(os.fsdecode(name))
            elif _device_above(name) == device:
                gone.append((name,))
        self._database.write("DELETE FROM files WHERE path = ?", gone)


def _device_above(path: bytes) -> str | None:
    """That of the nearest folder that is still there."""
    while path != (path := os.path.dirname(path)):
        if os.path.isdir(path):
            return str(os.stat(path).st_dev)
    return None
