"""What each file holds, known without reading it again."""

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterator

from .database import Database

_SETTLED_SECONDS = 2  # the coarsest file clock in use, FAT's
_MOST_UNSAVED = 256


def stamp_of(status: os.stat_result) -> str:
    """With the time of the inode's change, which even a tool that restores the file's date moves on."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def stamp_now(path: str | bytes) -> str | None:
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return None


def hash_of(path: str | bytes) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last = b"", "", ""  # a path, its stamp and its content: every frame of a video asks
        self._unsaved: list[tuple[bytes, str, str, str]] = []
        self._gathering = False

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Within the block, new files are noted many to a transaction, as after a folder has moved."""
        self._gathering = True
        try:
            yield
        finally:
            self._gathering = False
            self.save()

    def save(self) -> None:
        rows, self._unsaved = self._unsaved, []
        if rows:
            self._database.write("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)

    def content(self, path: str | os.PathLike[str], largest: int | None = None) -> str | None:
        """A hash of the file's bytes. None for a pipe, a file that cannot be read, or one over `largest`."""
        try:
            name, status = os.fsencode(os.path.abspath(path)), os.stat(path)
            if not stat.S_ISREG(status.st_mode) or (largest and status.st_size > largest):
                return None
            stamp, last = stamp_of(status), self._last
            if last[:2] == (name, stamp):
                return last[2]
            known = self._database.read("SELECT stamp, content FROM files WHERE path = ?", name)
            if known and known[0][0] == stamp:
                return known[0][1]
            # A file that was written just now could be written again with no change to its stamp.
            settled = abs(time.time() - status.st_ctime) > _SETTLED_SECONDS
            content = hash_of(name)
        except (OSError, ValueError):
            return None
        stamp = stamp if settled else ""
        if known != [(stamp, content)]:
            self._unsaved.append((name, stamp, str(status.st_dev), content))
            if not self._gathering or len(self._unsaved) >= _MOST_UNSAVED:
                self.save()
        self._last = name, stamp, content
        return content

    def distrust(self, path: str) -> None:
        """Have the file at an absolute path read again, whatever its stamp."""
        self._last = b"", "", ""
        self._database.write("UPDATE files SET stamp = '' WHERE path = ?", [(os.fsencode(path),)])

    def untouched(self, paths: Collection[str]) -> dict[str, str]:
        """The contents of those of the absolute `paths` that are as they were last seen. None is read."""
        names = {os.fsencode(path): path for path in paths}
        query = "SELECT path, stamp, content FROM files WHERE path BETWEEN ? AND ?"
        rows = self._database.read(query, min(names, default=b""), max(names, default=b""))
        return {
            names[name]: content
            for name, stamp, content in rows
            if name in names and stamp_now(name) == stamp
        }

    def forget_missing(self) -> None:
        """Those on a drive that is not plugged in are kept. One that has changed gets its new content."""
        gone = []
        with self.together():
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
