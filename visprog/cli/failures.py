"""How a command ends when something goes wrong: one message and an exit code."""

import errno
import os
import traceback
from typing import Any

import typer

from ..errors import VisprogError
from ..registry.registry import describe_failure

SOME_FAILED = 3
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def describe(error: BaseException) -> tuple[str, int]:
    """The message and the exit code for an exception that ended a command."""
    if os.environ.get("VISPROG_DEBUG", "") not in ("", "0"):
        traceback.print_exception(error)
    match error:
        case VisprogError():
            return str(error), error.exit_code
        case typer.TyperException():
            context = getattr(error, "ctx", None)
            command = context.command_path if context else "visprog"
            return f"{error.format_message()}\nSee: {command} --help", error.exit_code
        case KeyboardInterrupt() | typer.Abort():
            return "Interrupted.", INTERRUPTED
        case MemoryError():
            return "Out of memory. Close other programs, or choose smaller models with --model.", 1
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return "The disk is full. Free some space and run it again.", 1
    return f"Unexpected {describe_failure(error)}. Set VISPROG_DEBUG=1 to see the traceback.", 1


def error_object(message: str) -> dict[str, Any]:
    """What --json prints when there is no run to describe."""
    nothing: dict[str, Any] = {"answer": None, "confidence": None, "explanation": "", "program": ""}
    return {
        "status": "error",
        **nothing,
        "value": None,
        "objects": [],
        "rows": [],
        "steps": [],
        "error": message,
        "notes": [],
    }
