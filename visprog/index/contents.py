"""What each file holds, known without reading it again."""

import hashlib
import os
import stat
import time
from functools import lru_cache

from .database import Database

_SETTLED_SECONDS = 2  # the coarsest file clock in use, FAT's


def stamp_now(path: str) -> str | None:
    """Changes whenever the file does. A tool can restore a file's date, but not its inode's time."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def key_of(path: str) -> bytes:
    return os.fsencode(os.path.abspath(path))


def hash_of(path: str | bytes) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Every frame of a video asks, and an index that is read-only cannot answer.
        self._hash_once = lru_cache(1)(lambda path, stamp: hash_of(path))

    def known(self, path: str) -> str | None:
        """The content of a file that is as it was last seen. It is not read."""
        if not (stamp := stamp_now(path)):
            return None
        query = "SELECT content FROM files WHERE path = ? AND stamp = ?"
        return next((content for (content,) in self._database.read(query, key_of(path), stamp)), None)

    def content(self, path: str, largest: float = float("inf")) -> str | None:
        """A hash of the file's bytes. None for a pipe, a file that cannot be read, or one over `largest`."""
        try:
            name, stamp, status = key_of(path), stamp_now(path), os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
                return None
            if content := self.known(path):
                return content
            # A file that was written just now could be written again with no change to its stamp.
            settled = abs(time.time() - status.st_ctime) > _SETTLED_SECONDS
            stamp, content = (stamp, self._hash_once(name, stamp)) if settled else ("", hash_of(name))
        except (OSError, ValueError):
            return None
        self._database.put("files", [(name, stamp, str(status.st_dev), content)])
        return content

    def distrust(self, path: str) -> None:
        """Have the file read again, whatever its stamp."""
        self._hash_once.cache_clear()
        self._database.write("UPDATE files SET stamp = '' WHERE path = ?", [(key_of(path),)])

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
