"""How an item knows its input files again: by size and time of change, and failing that by content."""

import hashlib
import os
import stat
import time
import uuid
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

_SETTLED_SECONDS = 10  # a tick of the coarsest file clock, with room for a server's clock that is off


def stamp(path: str | Path) -> str | None:
    """`size:time:hash`, or None for what is not a file. A file that cannot be read raises OSError."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_mtime.is_integer() and abs(time.time() - status.st_mtime) < _SETTLED_SECONDS:
        # On a drive that keeps whole seconds, a new file can change again and keep its time.
        return f"{status.st_size}:0:{_hash(path)[:20]}"
    version = f"{status.st_size}:{status.st_mtime_ns}"
    return f"{version}:{_hash_once(os.path.abspath(path), version, status.st_ctime_ns)[:20]}"


def restamp(path: str | Path, earlier: str | None) -> str | None:
    """The file's stamp now. It is not read if its size and time are as before; if it cannot be, `earlier`."""
    try:
        status = os.stat(path)
        untouched = earlier and earlier.startswith(f"{status.st_size}:{status.st_mtime_ns}:")
        return earlier if untouched else stamp(path)
    except (OSError, ValueError):
        return earlier


def content_of(file_stamp: str | None) -> str:
    """The hash in a stamp."""
    return (file_stamp or "").rpartition(":")[2]


def same_content(first: str | None, second: str | None) -> bool:
    """A copy, or a file that was only touched, has a new time and the same hash."""
    return content_of(first) == content_of(second)


def first_changed(paths: Iterable[Path], stamps: Iterable[str | None]) -> Path | None:
    """The first file that no longer holds what it was stamped with."""
    stamped = ((path, then) for path, then in zip(paths, stamps, strict=False) if then)
    return next((path for path, then in stamped if not same_content(then, restamp(path, then))), None)


def digest_of(content: bytes | Path) -> str:
    """Of an edit or an exported file."""
    try:
        return (_hash(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest())[:32]
    except OSError:
        return uuid.uuid4().hex  # what cannot be read matches nothing


def _hash(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_hash_once = lru_cache(16)(lambda path, *version: _hash(path))  # every frame of a video asks
