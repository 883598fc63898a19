"""Lets several threads change a folder, and writes its outputs once they pause."""

import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterator

from ...errors import VisprogError
from .folder import Folder

log = logging.getLogger("visprog")

_PAUSE_SECONDS = 3


class Writer:
    """What the threads that change one folder share. Together they hold its lock against other processes."""

    def __init__(self) -> None:
        self.changing, self.flushing = threading.Lock(), threading.Lock()
        self.timer: threading.Timer | None = None
        self._state, self._holders, self._lock = threading.RLock(), 0, contextlib.ExitStack()

    @contextlib.contextmanager
    def holding(self, folder: Folder) -> Iterator[None]:
        with self._state:
            if not self._holders:
                self._lock.enter_context(folder.locked())
            self._holders += 1
        try:
            yield
        finally:
            with self._state:
                self._holders -= 1
                if not self._holders:
                    self._lock.close()

    def later(self, flush: Callable[[], None]) -> None:
        def run() -> None:
            try:
                flush()
            except VisprogError as error:
                log.warning("The changes are saved, but the batch's other files lack them. %s", error)

        with self._state:
            self.cancel()
            self.timer = threading.Timer(_PAUSE_SECONDS, run)
            self.timer.daemon = False  # so that the process waits for it before it ends
            self.timer.start()

    def cancel(self) -> None:
        with self._state:
            if self.timer:
                self.timer.cancel()
                self.timer = None


_writers: dict[str, Writer] = {}


def writer_of(folder: Folder) -> Writer:
    return _writers.setdefault(os.path.realpath(folder.path), Writer())
