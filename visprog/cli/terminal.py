"""The two streams: the result on standard output, and everything else on standard error."""

import contextlib
import io
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

log = logging.getLogger("visprog")

SOME_FAILED = 3  # an exit code
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE

_STDOUT, _STDERR = 1, 2
# Control characters move the cursor, and direction overrides reorder a line. Either could forge output.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: object) -> str:
    """Text from a model or a file name, with its control characters spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def show(text: object) -> None:
    """Print a result."""
    print(harmless(text), flush=True)


def show_json(data: Any) -> None:
    print(json.dumps(data), flush=True)


def table(heads: Sequence[str], rows: Iterable[Sequence[str | None]], width: int = 10_000) -> str:
    """Plain columns, which wrap beyond `width`."""
    from rich.console import Console  # most answers have no table, and do not pay for importing it
    from rich.table import Table

    drawn, text = Table(*heads, box=None), io.StringIO()
    for row in rows:
        drawn.add_row(*row)
    Console(file=text, width=width, markup=False, emoji=False, color_system=None).print(drawn)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


@contextlib.contextmanager
def diverting_prints() -> Iterator[None]:
    """Send what plug-ins and libraries print to standard error, where it cannot pass for the result."""
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as undo:
        # Child processes and native code write to the descriptor itself. Either stream may be closed.
        with contextlib.suppress(OSError):
            os.fstat(_STDERR)
            original = os.dup(_STDOUT)
            undo.callback(os.close, original)
            os.dup2(_STDERR, _STDOUT)
            undo.callback(os.dup2, original, _STDOUT)
        yield


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Unless tqdm is loaded there is no progress bar to step around, and importing it slows start-up.
        bars = getattr(sys.modules.get("tqdm"), "tqdm", None)
        around = bars.external_write_mode(sys.stderr, nolock=True) if bars else contextlib.nullcontext()
        with contextlib.suppress(OSError), around:  # an OSError means that nobody is reading
            print(harmless(record.getMessage()), file=sys.stderr, flush=True)


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show the "visprog" logger's messages, as plain lines."""
    handler, level, propagate = _Handler(), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # a library that configures the root logger would print each line twice
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def is_quiet() -> bool:
    """Whether --quiet was given, so that no progress should be drawn."""
    return not log.isEnabledFor(logging.INFO)
