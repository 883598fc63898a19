"""The list of commands, and the entry point."""

import contextlib
import errno
import functools
import gc
import importlib.metadata
import io
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from ..errors import VisprogError
from ..registry.registry import describe_failure
from .supervisor import supervise
from .terminal import INTERRUPTED, PIPE_CLOSED, log, logging_to_stderr, show, show_json

# Each command's file and function, in the order of --help. Only the one that runs is imported.
COMMANDS = {
    "ask": "answering:ask",
    "run": "answering:run",
    "plan": "programs:plan",
    "check": "programs:check",
    "report": "programs:report",
    "modules": "catalogue:modules",
    "batch": "batch:batch",
    "index": "search:index",
    "search": "search:search",
    "audit": "audit:audit",
    "teach": "teach:teach",
    "eval": "evaluate:evaluate",
    "compare": "evaluate:compare",
    "import-clevr": "evaluate:import_clevr",
    "serve": "serve:serve",
    "mcp": "serve:mcp",
    "doctor": "doctor:doctor",
}

# The rest of what --json prints when there is no run to describe.
_NO_RUN: dict[str, Any] = dict.fromkeys(("answer", "value", "confidence"))
_NO_RUN |= {"explanation": "", "program": "", "objects": [], "rows": [], "steps": [], "notes": []}


@functools.cache
def parser(*names: str) -> Any:
    """The `visprog` command, with these commands under it."""
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_visprog)
    for name in names:
        app.command(name)(pkgutil.resolve_name(f"{__package__}.{COMMANDS[name]}"))
    return typer.main.get_command(app)


def _version(wanted: bool) -> None:
    if wanted:
        show(f"visprog {importlib.metadata.version('visprog')}")
        raise typer.Exit


def _visprog(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Answer questions about images with short programs whose every step can be checked."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:  # the process is ours
        gc.freeze()  # what was imported stays to the end, so it need not be searched for garbage
        gc.set_threshold(20_000)  # nor need all that is loaded next, every 700 objects
        if (code := supervise(given)) is not None:
            return code
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an answer may not fit the terminal's encoding
    with logging_to_stderr():
        try:
            return _invoke(given or ["--help"])
        except BrokenPipeError:
            # Python flushes standard output as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except (Exception, KeyboardInterrupt) as error:
            message, code = _describe(error)
            log.error("Error: %s", message)
            if "--json" in given:
                with contextlib.suppress(OSError):
                    show_json({"status": "error", "error": message, **_NO_RUN})
            return code


def _invoke(arguments: list[str]) -> int:
    # Calling the app itself would hide Ctrl-C and usage errors, which --json must also report.
    command = parser(arguments[0]) if arguments[0] in COMMANDS else parser(*COMMANDS)
    try:
        with command.make_context("visprog", list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return 0


def _describe(error: BaseException) -> tuple[str, int]:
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
