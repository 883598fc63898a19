"""The list of commands, and the entry point."""

import contextlib
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from . import answering, audit, batch, catalogue, doctor, evaluate, programs, search, serve, teach
from .failures import PIPE_CLOSED, describe, error_object
from .supervisor import supervise
from .terminal import log, logging_to_stderr, show, show_json

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

# One line a command, in the order of --help.
app.command()(answering.ask)
app.command()(answering.run)
app.command()(programs.plan)
app.command()(programs.check)
app.command()(programs.report)
app.command()(catalogue.modules)
app.command()(batch.batch)
app.command()(search.index)
app.command()(search.search)
app.command()(audit.audit)
app.command()(teach.teach)
app.command("eval")(evaluate.evaluate)
app.command()(evaluate.compare)
app.command("import-clevr")(evaluate.import_clevr)
app.command()(serve.serve)
app.command()(serve.mcp)
app.command()(doctor.doctor)


def _version(wanted: bool) -> None:
    if wanted:
        show(f"visprog {importlib.metadata.version('visprog')}")
        raise typer.Exit


@app.callback()
def _visprog(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Answer questions about images with short programs whose every step can be checked."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None and (code := supervise(given)) is not None:
        return code
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an answer may not fit the terminal's encoding
    with logging_to_stderr():
        try:
            return _invoke(given)
        except BrokenPipeError:
            # Python flushes standard output as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except (Exception, KeyboardInterrupt) as error:
            message, code = describe(error)
            log.error("Error: %s", message)
            if "--json" in given:
                with contextlib.suppress(OSError):
                    show_json(error_object(message))
            return code


def _invoke(arguments: list[str]) -> int:
    # Calling the app itself would hide Ctrl-C and usage errors, which --json must also report.
    command = typer.main.get_command(app)
    try:
        with command.make_context("visprog", list(arguments) or ["--help"]) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return 0
