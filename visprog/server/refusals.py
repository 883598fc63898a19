"""Errors as a client sees them: a status code, and JSON with the cause."""

import logging
from typing import Any

from ..batch import Stale
from ..errors import BackendError, InputError, VisprogError
from ..language import ProgramError
from ..registry.registry import describe_failure

log = logging.getLogger("visprog")


class Refusal(InputError):
    """A request that is refused with a status code other than 400."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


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
