"""A bounded, content-addressed cache that several processes can share."""

import contextlib
import hashlib
import logging
import os
import re
import time
from pathlib import Path

from ..errors import VisprogError
from .files import write_atomic

log = logging.getLogger("visprog")

_CHECKSUM = hashlib.sha256().digest_size
_SWEEP_SHARE = 0.02  # of the limit: how much is written, on average, between two sweeps
_ABANDONED_SECONDS = 3600


class DiskCache:
    """Bytes by key. A damaged entry reads as missing, and a folder that cannot be written is skipped."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self._writable = True

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        data = stored[_CHECKSUM:]
        if hashlib.sha256(data).digest() != stored[:_CHECKSUM]:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # eviction is by last use
        return data

    def put(self, key: str, data: bytes) -> None:
        if not self._writable or _CHECKSUM + len(data) > self.max_bytes:  # it would evict all, then itself
            return
        checksum = hashlib.sha256(data).digest()
        try:
            write_atomic(self._path(key), checksum + data)
        except VisprogError as error:
            self._writable = False
            log.warning("Results will not be cached. %s Set VISPROG_CACHE_DIR to move the cache.", error)
            return
        # Sweeps come at random, not by count, so that many short processes sweep as often as one long one.
        chance = int.from_bytes(checksum[:4]) / 2**32
        if chance * _SWEEP_SHARE * self.max_bytes < max(len(data), 4096):
            self.sweep()

    def entries(self) -> list[tuple[float, int, Path]]:
        """The time of last use, size and path of each entry, and of each write that was abandoned."""
        found = []
        for path in self.folder.glob("[0-9a-f][0-9a-f]/*"):
            with contextlib.suppress(OSError):
                stat = path.stat()
                # The folder may also hold a user's files, and writes that another process has under way.
                abandoned = path.match(".*.part") and time.time() - stat.st_mtime > _ABANDONED_SECONDS
                if abandoned or re.fullmatch(r"[0-9a-f]{62}", path.name):
                    found.append((0.0 if abandoned else stat.st_mtime, stat.st_size, path))
        return found

    def sweep(self) -> None:
        """Delete the least recently used entries until the cache fits its limit."""
        entries = self.entries()
        excess = sum(size for _, size, _ in entries) - self.max_bytes
        for used, size, path in sorted(entries):
            if used and excess <= 0:
                break
            with contextlib.suppress(OSError):
                path.unlink()
            excess -= size

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()
        return self.folder / name[:2] / name[2:]
