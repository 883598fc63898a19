"""Models converted once and kept in the cache folder, which several processes may share."""

import contextlib
import json
import logging
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from visprog import BackendError

log = logging.getLogger("visprog")

_MANIFEST = "manifest.json"  # its time is that of the last use
_MOST_BYTES = 8 * 1024**3  # of the conversions in one folder
_IN_USE, _FORGOTTEN = 3600, 30 * 86400  # seconds since the last use


@contextlib.contextmanager
def kept(folder: Path, name: str, write: Callable[[Path], None]) -> Iterator[Path]:
    """A folder with a sound conversion of `name`: `folder`, or a temporary one if that cannot be written."""
    with contextlib.suppress(OSError):
        os.utime(folder / _MANIFEST)
    if _sound(folder):
        yield folder
        return
    with contextlib.ExitStack() as stack:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(f"{folder}.lock"))
        except OSError as error:
            log.warning(
                "%s cannot be written (%s), so %s is converted again on every run. "
                "Set VISPROG_CACHE_DIR to a folder that can be written.",
                folder.parent,
                error.strerror,
                name,
            )
            temporary = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            folder = Path(temporary, folder.name)
        if not _sound(folder):  # another process may have made it while this one waited
            _evict(folder.parent)
            _convert(folder, name, write)
        yield folder


def _evict(parent: Path) -> None:
    """Delete the conversions that are long unused, and the least recently used beyond the limit."""
    found = []
    for manifest in parent.glob(f"*/{_MANIFEST}"):
        with contextlib.suppress(OSError):  # another process may be evicting it
            if os.path.exists(f"{manifest.parent}.lock"):  # which a folder of the user's lacks
                size = sum(file.stat().st_size for file in manifest.parent.iterdir())
                found.append((time.time() - manifest.stat().st_mtime, size, manifest.parent))
    total = 0
    for idle, size, folder in sorted(found):
        total += size
        if idle > (_IN_USE if total > _MOST_BYTES else _FORGOTTEN):
            shutil.rmtree(folder, ignore_errors=True)


def _sound(folder: Path) -> bool:
    """Checksums take as long as loading does, so they are only for files touched since the conversion."""
    try:
        stamps = json.loads((folder / _MANIFEST).read_bytes())
        return bool(stamps) and all(
            modified == _modified(folder / name) or checksum == _checksum(folder / name)
            for name, (modified, checksum) in stamps.items()
        )
    except (OSError, ValueError, AttributeError, TypeError):
        return False


def _modified(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            total = zlib.crc32(chunk, total)
    return total


def _convert(folder: Path, name: str, write: Callable[[Path], None]) -> None:
    log.warning("Converting %s for this CPU. This happens once, and can take a minute.", name)
    shutil.rmtree(folder, ignore_errors=True)
    workshop = Path(f"{folder}.unfinished")  # a fixed name, so a killed run's gigabytes are reclaimed
    shutil.rmtree(workshop, ignore_errors=True)
    try:
        workshop.mkdir()
        write(workshop)
        stamps = {file.name: [_modified(file), _checksum(file)] for file in workshop.iterdir()}
        (workshop / _MANIFEST).write_text(json.dumps(stamps))
        workshop.rename(folder)
    except OSError as error:
        raise BackendError(
            f"Cannot write the conversion of {name} to {folder.parent}: {error.strerror}. "
            "Free some space, or set VISPROG_CACHE_DIR to another folder."
        ) from error
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
