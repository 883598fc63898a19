"""Giving up on a step that takes too long."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from types import CodeType
from typing import Any

from ..errors import BackendError, StepTimeout
from .models import Models

_POLL_SECONDS = 0.5


def within(seconds: float | None, work: Callable[[], Any], models: Models) -> Any:
    """The result of `work`, or StepTimeout. Time spent loading a model does not count.

    Python cannot stop a blocked thread, so the work has one of its own, which can be left behind.
    """
    if not seconds:
        return work()
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, name="visprog step", daemon=True)
    thread.start()
    left = seconds
    while left > 0 and thread.is_alive():
        started = time.monotonic()
        thread.join(min(left, _POLL_SECONDS))
        left -= 0 if models.loading else time.monotonic() - started
    if future.done():
        return future.result()
    timeout = StepTimeout(f"The step took more than {seconds:g} s and was stopped. Raise --step-timeout.")
    timeout.in_model = _is_in(thread, Models.call.__code__)
    # This ends it at its next line of Python, so that it neither spins nor goes on to use the models.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
    )
    if timeout.in_model:
        models.abandon_call()
    raise timeout


def outside_steps(doing: str, seconds: float | None, work: Callable[[], Any], models: Models) -> Any:
    """`within`, for a model's work that is no step of a program. `doing` names it in the error."""
    try:
        return within(seconds, work, models)
    except StepTimeout as error:
        raise BackendError(
            f"{doing} took more than {seconds:g} s and was stopped. Raise --step-timeout."
        ) from error


def _is_in(thread: threading.Thread, function: CodeType) -> bool:
    top = sys._current_frames().get(thread.ident or 0)
    return top is not None and any(frame.f_code is function for frame, _ in traceback.walk_stack(top))
