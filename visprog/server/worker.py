"""One thread that does jobs in turn, behind a bounded queue; and their errors as a client sees them."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

from ..batch import Stale
from ..errors import BackendError, InputError, VisprogError
from ..language import ProgramError
from ..registry.registry import describe_failure
from ..report import without_flags
from .access import Refusal

log = logging.getLogger("visprog")
T = TypeVar("T")
_CODES = {Stale: 409, InputError: 400, BackendError: 503}


class Worker:
    """Unlike an executor's, its thread is a daemon: Ctrl-C does not wait for a model to finish."""

    def __init__(self, most_waiting: int) -> None:
        self.most_waiting = most_waiting
        self._jobs: dict[Future[Any], Callable[[], Any]] = {}  # those that have not ended
        self._turns: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._admitting = threading.Lock()
        threading.Thread(target=self._work, name="visprog-worker", daemon=True).start()

    @property
    def load(self) -> int:
        """The number of jobs that a new one would wait for."""
        return len(self._jobs)

    def submit(self, job: Callable[[], T]) -> "Future[T]":
        """Cancelling the future of a job that has not begun frees its place."""
        future: Future[T] = Future()
        with self._admitting:
            if self.load > self.most_waiting:
                raise Refusal(
                    429,
                    f"The server is busy: its queue of {self.most_waiting} is full. "
                    "Try again in a few seconds. To let more wait, start it with a higher --max-queue.",
                )
            self._jobs[future] = job
        future.add_done_callback(self._jobs.pop)  # first, so that a client who has its answer finds room
        self._turns.put(future)
        return future

    async def do(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(job))

    def _work(self) -> None:
        while True:
            self._do(self._turns.get())

    def _do(self, future: "Future[Any]") -> None:
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(self._jobs[future]())
        except BaseException as error:
            # Passed on as it is, a cancellation would end the request with no reply.
            if isinstance(error, CancelledError) or not isinstance(error, Exception):
                error = VisprogError(f"A plug-in raised {type(error).__name__}. Catch it there.")
            future.set_exception(error)


def describe(error: BaseException) -> dict[str, Any]:
    """The body of an error reply."""
    if not isinstance(error, VisprogError):
        log.error("A request failed: %s", describe_failure(error))
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), 500)
    message = str(error) if isinstance(error, InputError) else describe_failure(error)
    return {
        "code": error.code if isinstance(error, Refusal) else code,
        "error": message,
        "plain": without_flags(message),
    } | ({"line": error.line} if isinstance(error, ProgramError) else {})
