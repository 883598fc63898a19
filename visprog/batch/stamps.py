"""How a row knows its input files again: by size and time of change, and failing that by content."""

import hashlib
import os
import stat
from functools import lru_cache
from pathlib import Path


def stamp(path: str | Path) -> str | None:
    """`size:time:hash`, or None for what is not a file. A file that cannot be read raises OSError."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    version = f"{status.st_size}:{status.st_mtime_ns}"
    return f"{version}:{_digest(os.path.abspath(path), version, status.st_ctime_ns)}"


def restamp(path: str | Path, earlier: str | None) -> str | None:
    """The file's stamp now. It is not read if its size and time are as before; if it cannot be, `earlier`."""
    try:
        status = os.stat(path)
        same = earlier and earlier.startswith(f"{status.st_size}:{status.st_mtime_ns}:")
        return earlier if same else stamp(path)
    except (OSError, ValueError):
        return earlier


def same_content(first: str | None, second: str | None) -> bool:
    """A copy, or a file that was only touched, has a new time and the same hash."""
    return (first or "").rpartition(":")[2] == (second or "").rpartition(":")[2]


@lru_cache(16)  # every frame of a video asks
def _digest(path: str, *version: object) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
