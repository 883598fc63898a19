"""Locks and lasting writes, on a local disk or a network drive. Neither needs hard links."""

import contextlib
import errno
import hashlib
import os
import shutil
import socket
import tempfile
from pathlib import Path

from ...errors import InputError
from ...storage import atomic_path

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)


def stand_in_for_locks(lock: Path) -> str | None:
    """If the drive of this lock file has no locks, how the paths of local ones begin that take their place.

    Those keep out only this machine's processes. So the file gets the machine's name, and others are refused.
    """
    with contextlib.suppress(OSError):  # a folder that is read-only has the file already
        lock.touch()
    try:
        with lock.open("rb") as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
        return None
    except (OSError, AttributeError) as error:  # Windows has no such test, and its shares all have locks
        if getattr(error, "errno", None) not in _NO_LOCKS:
            return None
    if (owner := lock.read_text(errors="replace")) not in ("", socket.gethostname()):
        raise InputError(
            f"{lock.parent} is on a drive without file locks, so it is kept to one machine, {owner!r:.80}. "
            f"If nothing there is using it now, delete {lock}."
        )
    if not owner and os.access(lock, os.W_OK):
        write_file(lock, socket.gethostname().encode())
    name = hashlib.sha256(os.fsencode(lock.resolve())).hexdigest()[:16]
    return os.path.join(tempfile.gettempdir(), f"visprog-{name}")


def write_file(path: Path, content: bytes | Path, synced: bool = True) -> None:
    """A file that is `synced` outlasts a power cut, under its name."""
    with atomic_path(path) as temporary:
        if isinstance(content, Path):
            shutil.copyfile(content, temporary)
        else:
            temporary.write_bytes(content)
        if synced:
            _sync(temporary, os.O_RDWR)
    for parent in path.parents[:4] if synced else ():  # those that may be new: history/X/gallery/items
        with contextlib.suppress(OSError):  # Windows cannot sync a folder, and needs no such thing
            _sync(parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
