"""Asking the person before a file that they did not name may run code or reach an endpoint."""

import contextlib
import hashlib
import logging
import os
import sys
import threading
from pathlib import Path

import platformdirs

from .errors import VisprogError
from .storage import write_atomic

log = logging.getLogger("visprog")


def config_folder() -> Path:
    """The person's own configuration folder, whose files need no approval."""
    return platformdirs.user_config_path("visprog")


def agrees(question: str) -> bool:
    """Ask on the terminal. With nobody there to answer, as in a script or a server, it is no."""
    attended = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    if not attended or threading.current_thread() is not threading.main_thread():
        return False
    log.warning("%s [y/N]", question)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def approved(file: str | Path, question: str) -> bool:
    """Whether the person has approved this file, as it is and where it is. If not, they are asked."""
    with contextlib.suppress(OSError):
        if _record(file).exists():
            return True
    if not agrees(question):
        return False
    approve(file)
    return True


def approve(file: str | Path) -> None:
    """Remember that the person trusts this file, until it changes or moves."""
    with contextlib.suppress(OSError, VisprogError):  # they are then asked again
        write_atomic(_record(file), f"{os.path.abspath(file)}\n")


def _record(file: str | Path) -> Path:
    digest = hashlib.sha256(os.fsencode(os.path.abspath(file)) + b"\0" + Path(file).read_bytes())
    return config_folder() / "approved" / digest.hexdigest()
