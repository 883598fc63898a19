"""Models converted once and kept in the cache folder, which several processes may share."""

import contextlib
import json
import logging
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from visprog import BackendError

log = logging.getLogger("visprog")

_MANIFEST = "manifest.json"


@contextlib.contextmanager
def kept(folder: Path, name: str, write: Callable[[Path], None]) -> Iterator[Path]:
    """A folder with a sound conversion of `name`: `folder`, or a temporary one if that cannot be written."""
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
            _convert(folder, name, write)
        yield folder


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
