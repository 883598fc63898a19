"""A job that is told to stop, or whose terminal closes, ends as it does on Ctrl-C."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

_ECHO_SECONDS = 1  # a signal to a process group comes twice: directly, and passed on by the supervisor


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that the caller handles, is left alone."""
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
