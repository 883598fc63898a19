"""Items that crash or hang the process, and signals that stop it.

A file in the folder names the items being worked on. After a crash, those run one at a time, and the one that
then ends the process again fails. The command line restarts by itself; in Python, the next call does this.
"""

import contextlib
import faulthandler
import json
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..engine import Engine
from ..errors import BackendError, VisprogError
from ..storage import write_atomic
from .items import Item, Task
from .output.records import Record
from .store.folder import Folder
from .worker import crash_record, work

log = logging.getLogger("visprog")

CRASHED, HUNG = "crashed the process", "hung the process"
_RUNNING = ".visprog.running"
_HUNG_SECONDS = 600  # when steps have no limit of their own
_GRACE = 2  # times a step's limit, so that a step that can be stopped is stopped first
_LEAST_GRACE_SECONDS = 5
_ECHO_SECONDS = 1  # a signal to a process group comes twice: directly, and passed on by the supervisor

supervisor: int | None = None  # a file descriptor that the supervising process reads after a crash


def work_watched(folder: Folder, items: Sequence[Item], task: Task) -> Generator[Record, None, None]:
    """Like `work`, but it remembers what it was doing if the process dies."""
    file = folder.path / _RUNNING
    last = read_running(file)
    # A supervisor gives every crash a cause. With none, both processes were killed from outside.
    suspects = last["items"] if last["cause"] or not last["supervised"] else []
    # Kept until the run ends, or --retry-failed would meet the same item after every restart.
    failed = last["failed"] | dict.fromkeys(suspects if last["alone"] else [], last["cause"] or CRASHED)
    running: dict[str, Item] = {}

    def note(ids: list[str], alone: bool) -> None:
        state = {"items": ids, "alone": alone, "failed": failed, "supervised": bool(supervisor)}
        with contextlib.suppress(VisprogError):  # on a full disk, the item's own files will say so
            write_atomic(file, json.dumps(state))

    def taken(some: Sequence[Item], alone: bool) -> Iterator[Item]:
        for start in range(0, len(some), task.chunk):
            running.update({item.id: item for item in some[start : start + task.chunk]})
            note(list(running), alone)
            yield from some[start : start + task.chunk]

    def leave_stuck_model(item_id: str) -> NoReturn:
        if not supervisor:
            raise BackendError(
                f"The run stopped, since a model is stuck on {item_id}. Start Python anew to resume."
            )
        note([item_id], alone=True)
        os.write(supervisor, b"Timeout")
        os._exit(1)

    if supervisor:
        os.ftruncate(supervisor, 0)
        os.write(supervisor, os.fsencode(file.absolute()) + b"\0")
    alone = [item for item in items if item.id in suspects and item.id not in failed]
    rest = [item for item in items if item.id not in suspects and item.id not in failed]
    try:
        for item in (item for item in items if item.id in failed):
            log.warning("%s %s, so it is passed over.", item.id, failed[item.id])
            yield crash_record(item, task, failed[item.id])
        unwatched = contextlib.nullcontext(lambda: None)  # with no supervisor, nobody would start it again
        with watchdog(task.engine, running.values(), supervisor) if supervisor else unwatched as progress:
            for some, single in [*(([item], True) for item in alone), (rest, False)]:
                with contextlib.closing(work(taken(some, single), task)) as records:
                    for record in records:
                        running.pop(record.item.id, None)
                        progress()
                        yield record
                        if record.stuck:
                            leave_stuck_model(record.item.id)
    finally:
        with contextlib.suppress(OSError):
            file.unlink()


def read_running(file: Path) -> dict[str, Any]:
    state = {"items": [], "alone": False, "failed": {}, "supervised": False, "cause": None}
    with contextlib.suppress(OSError, ValueError, TypeError):
        state |= json.loads(file.read_bytes())
    return state


def record_cause(file: Path, cause: str) -> None:
    """For the supervisor, which saw how the process ended."""
    write_atomic(file, json.dumps(read_running(file) | {"cause": cause}))


@contextlib.contextmanager
def watchdog(engine: Engine, running: Iterable[Item], report: int = 2) -> Iterator[Callable[[], None]]:
    """End the process when no item or model call finishes for too long. Call what it gives after each item.

    The timer is faulthandler's, which runs even while native code holds Python's lock. It writes to `report`.
    A whole video takes as long as it takes, so while one is `running`, only such native code is timed.
    """
    models, step, done = engine.models, engine.settings.step_timeout, threading.Event()
    limit = max(_GRACE * step, step + _LEAST_GRACE_SECONDS) if step else _HUNG_SECONDS

    def progress() -> None:
        faulthandler.dump_traceback_later(limit, exit=True, file=report)

    def watch() -> None:
        spent = models.call_seconds
        while not done.wait(limit / 10):
            if models.loading or models.call_seconds != spent or any(i.is_video for i in list(running)):
                spent = models.call_seconds
                progress()

    thread = threading.Thread(target=watch, name="visprog-watchdog", daemon=True)
    progress()
    thread.start()
    try:
        yield progress
    finally:
        done.set()
        thread.join()
        faulthandler.cancel_dump_traceback_later()


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP act like Ctrl-C, unless they are ignored (nohup) or the caller handles them."""
    last = -math.inf

    def stop(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _ECHO_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    with contextlib.ExitStack() as undo:
        for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield
