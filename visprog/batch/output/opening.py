"""Starting a job in a folder, or resuming it."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...storage import write_atomic
from ...storage.files import write_error
from ..description import first_difference
from ..signals import stopping_on_signals
from .folder import FOLDER_FORMAT, JOB, LEARNED, PLANS, PROGRAM, RESULTS, Folder, drop_torn_line


@contextlib.contextmanager
def open_job(
    path: str | Path,
    kind: str,
    description: Mapping[str, Any],
    keep: Callable[[], Mapping[str, Any]] = dict,
) -> Iterator[Folder]:
    """Start a job in an empty folder, or resume the same one, and hold the folder's lock.

    `description` is JSON: all that the results depend on. Name its keys in words, since a refused resume
    quotes the first that differs. `keep` is called only for a new job; its result is `folder.job["kept"]`.
    Within the block, SIGTERM and SIGHUP raise KeyboardInterrupt.
    """
    folder, description = Folder(path), json.loads(json.dumps(description))
    if os.path.exists(folder.path / JOB):
        _ = Folder(path).job  # before anything is touched, in case the file is someone else's
    else:
        _check_empty(folder.path)
    with folder.locked(), stopping_on_signals():
        _tidy(folder.path)
        if not ((folder.path / JOB).exists() and _resumes(Folder(path), kind, description)):
            job = {"format": FOLDER_FORMAT, "kind": kind, "description": description, "kept": keep()}
            write_atomic(folder.path / JOB, json.dumps(job, indent=1) + "\n")
        # A stored revision stays, also while its model is not downloaded.
        before = folder.job["description"]
        folder.update_job(description={n: before.get(n) if v is None else v for n, v in description.items()})
        folder.fold()
        yield folder


def _check_empty(path: Path) -> None:
    """A new job takes only an empty folder, so nothing of the user's is ever overwritten."""
    with contextlib.suppress(OSError):  # taking the lock says what is wrong with the path
        if any(not name.startswith(".") and not name.endswith(".log") for name in os.listdir(path)):
            raise InputError(f"{path} already holds other files. Give --out a new or empty folder.")


def _resumes(folder: Folder, kind: str, description: dict[str, Any]) -> bool:
    """A job that finished no item gives way to another, as when its model would not load."""
    before, now = (
        {"command": folder.job["kind"], **folder.job["description"]},
        {"command": kind, **description},
    )
    if (name := first_difference(before, now)) is None:
        return True
    if next(folder.rows(), None) is None:
        shutil.rmtree(folder.path / PLANS, ignore_errors=True)
        if not program_is_edited(folder):
            folder.delete([PROGRAM])
        return False
    was, wanted = (json.dumps(job.get(name), ensure_ascii=False)[:400] for job in (before, now))
    learned = folder.path / LEARNED
    since = f" with --concepts {learned}" if name == "set of concepts" and learned.exists() else ""
    raise InputError(
        f"Cannot resume {folder.path}: it was run with a different {name}.\n"
        f"    then: {was}\n    now:  {wanted}\n"
        f"Run the same command{since} to resume, or choose another --out."
    )


def program_is_edited(folder: Folder) -> bool:
    """Whether program.txt holds other text than the job wrote there."""
    written, ran = folder.read([PROGRAM]).get(PROGRAM), folder.job["kept"].get("program")
    return written is not None and ran is not None and written.strip() != ran.encode(errors="replace")


def _tidy(path: Path) -> None:
    """Clear away what a killed run left half written."""
    try:
        for part in path.rglob("." + "[0-9a-f]" * 12 + ".part*"):
            part.unlink()
        drop_torn_line(path / RESULTS)
    except OSError as error:
        raise write_error(path, error) from error
