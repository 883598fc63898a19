"""Runs `batch` and `eval` in a child process, and starts it again when an item crashes or hangs it."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from ..errors import VisprogError
from .terminal import INTERRUPTED, log, logging_to_stderr

_CHILD = "_VISPROG_SUPERVISOR"  # two file descriptors: the child's report, and a pipe that closes with us
_INSIST_SECONDS = 1  # a second signal after this long kills a child that does not stop


def supervise(arguments: Sequence[str]) -> int | None:
    """The command's exit code, or None if this process is to run the command itself."""
    if descriptors := os.environ.pop(_CHILD, None):
        _become_child(*map(int, descriptors.split()))
        return None
    command = arguments[0] if arguments else None
    if command not in ("batch", "eval") or os.name != "posix" or {"-h", "--help"} & {*arguments}:
        return None
    if sys.argv[0] in ("", "-"):  # a script that came through standard input cannot be started again
        return None
    try:
        piped = sys.stdin.buffer.read() if "-" in arguments and sys.stdin and not sys.stdin.isatty() else None
    except KeyboardInterrupt:
        return INTERRUPTED
    with logging_to_stderr():
        while (code := _attempt(piped)) is None:
            pass
    return code


def _attempt(piped: bytes | None) -> int | None:
    """One run of the command. None means that it should run again."""
    stops: list[tuple[int, float]] = []
    with tempfile.TemporaryFile("a+b") as report:
        lifeline, held = os.pipe()
        for descriptor in (report.fileno(), lifeline):
            os.set_inheritable(descriptor, True)
        child = subprocess.Popen(
            [sys.executable, *sys.orig_argv[1:]],
            stdin=None if piped is None else subprocess.PIPE,
            env=os.environ | {_CHILD: f"{report.fileno()} {lifeline}"},
            close_fds=False,  # the shell's <(...) is an open descriptor
        )

        def pass_on(number: int, _: object) -> None:
            stops.append((number, time.monotonic()))
            child.send_signal(signal.SIGKILL if stops[-1][1] - stops[0][1] > _INSIST_SECONDS else number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, pass_on)
        child.communicate(piped)
        os.close(lifeline)
        os.close(held)
        report.seek(0)
        running, _, timeout = report.read().partition(b"\0")
    code = child.returncode
    if stops and code:
        return 128 + stops[0][0]
    if code and running and _witnessed(Path(os.fsdecode(running)), code, hung=bool(timeout)):
        return None
    if code == -signal.SIGKILL:
        os.kill(os.getpid(), signal.SIGKILL)
    if code < 0:
        log.error("Error: visprog crashed (%s). Run the same command to resume.", signal.strsignal(-code))
    return code if code >= 0 else 128 - code


def _witnessed(file: Path, code: int, hung: bool) -> bool:
    """Tell the next run how this one ended, and say whether to start it now."""
    if not file.exists():  # the child removes it whenever it ends in good order
        return False
    from ..batch.crashes import CRASHED, HUNG, read_running, record_cause
    from ..batch.output.summary import listed

    state = read_running(file)
    if not state["items"] or state["cause"]:  # it died before it took an item
        return False
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    try:
        record_cause(file, HUNG if hung else f"{CRASHED} ({how})")
    except VisprogError:
        return False
    where = f"{'' if len(state['items']) == 1 else 'one of '}{listed(state['items'])}"
    if code == -signal.SIGKILL and not state["alone"]:  # a person may have meant it
        log.error(
            "Error: The run was killed, perhaps for lack of memory, on %s. The same command resumes.", where
        )
        return False
    log.warning("The run %s on %s. It starts again.", "hung" if hung else f"crashed ({how})", where)
    return True


def _become_child(report: int, lifeline: int) -> None:
    def die_with_parent() -> None:
        os.read(lifeline, 1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=die_with_parent, name="visprog-lifeline", daemon=True).start()
    from ..batch import crashes

    crashes.supervisor = report
    signals = contextlib.ExitStack()
    signals.enter_context(crashes.stopping_on_signals())
    atexit.register(signals.close)
