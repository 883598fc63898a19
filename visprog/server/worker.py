"""One thread that does jobs in turn, behind a bounded queue; and their errors as a client sees them."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, TypeVar

from ..batch import Stale
from ..errors import BackendError, InputError, VisprogError
from ..language import ProgramError
from ..registry.registry import describe_failure
from .access import Refusal

log = logging.getLogger("visprog")
T = TypeVar("T")


class Worker:
    """Unlike an executor's, its thread is a daemon: Ctrl-C does not wait for a model to finish."""

    def __init__(self, most_waiting: int) -> None:
        self.most_waiting = most_waiting
        self._jobs: deque[tuple[Future[Any], Callable[[], Any]]] = deque()  # the first is being done
        self._changed = threading.Condition()
        threading.Thread(target=self._work, name="visprog-worker", daemon=True).start()

    @property
    def load(self) -> int:
        """The number of jobs that a new one would wait for."""
        return len(self._jobs)

    def submit(self, job: Callable[[], T]) -> "Future[T]":
        """Cancelling the future of a job that has not begun frees its place."""
        future: Future[T] = Future()
        with self._changed:
            for entry in [entry for entry in list(self._jobs)[1:] if entry[0].cancelled()]:
                self._jobs.remove(entry)
            if len(self._jobs) > self.most_waiting:
                raise Refusal(
                    429,
                    f"The server is busy: its queue of {self.most_waiting} is full. "
                    "Try again in a few seconds. To let more wait, start it with a higher --max-queue.",
                )
            self._jobs.append((future, job))
            self._changed.notify()
        return future

    async def do(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(job))

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs)
            self._do_first()

    def _do_first(self) -> None:
        future, job = self._jobs[0]
        settle = None
        try:
            if future.set_running_or_notify_cancel():
                settle = partial(future.set_result, job())
        except BaseException as error:
            # Passed on as it is, a cancellation would end the request with no reply.
            if isinstance(error, CancelledError) or not isinstance(error, Exception):
                error = VisprogError(f"A plug-in raised {type(error).__name__}. Catch it there.")
            settle = partial(future.set_exception, error)
        with self._changed:  # first, so that a client who has its answer finds the place free
            self._jobs.popleft()
        if settle:
            settle()


def describe(error: BaseException) -> dict[str, Any]:
    """The body of an error reply."""
    if isinstance(error, Refusal):
        return {"code": error.code, "error": str(error)}
    if isinstance(error, ProgramError):
        return {"code": 400, "error": str(error), "line": error.line}
    if isinstance(error, InputError):
        return {"code": 409 if isinstance(error, Stale) else 400, "error": str(error)}
    if not isinstance(error, VisprogError):
        log.error("A request failed: %s", describe_failure(error))
    return {"code": 503 if isinstance(error, BackendError) else 500, "error": describe_failure(error)}
