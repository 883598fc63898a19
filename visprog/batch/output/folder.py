"""The output folder of `batch` and `eval`.

job.json        what was run; a resume must match it
results.jsonl   a row for each item, appended only once the item's files are whole
plans/          each question's program, so that a resume does not plan again
traces/         each item's trace
images/         edited images
index.html      the gallery, with its files in gallery/
"""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock

from ...errors import InputError, describe_os_error
from ...storage import atomic_path, read_text, write_atomic
from ...storage.files import write_error
from ...trace import Trace, load_trace
from ..items import Row, file_stem

FOLDER_FORMAT = 1
JOB, RESULTS, _LOCK = "job.json", "results.jsonl", ".visprog.lock"
PLANS, PROGRAM, SHARED = "plans", "program.txt", "gallery/shared"
_ROW_FIELDS = {"id", "status", "answer", "confidence", "seconds", "error", "images"}


class Folder:
    """Reads a folder, finished or not. `open_job` gives one to write to."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    @cached_property
    def job(self) -> dict[str, Any]:
        """`kind` (batch or eval), the `description` that a resume must match, and what the job `kept`."""
        file = self.path / JOB
        fix = "Give a folder that visprog batch or visprog eval wrote with --out."
        if not os.path.isfile(file):
            raise InputError(f"{self.path} holds no results: it has no {JOB}. {fix}")
        try:
            job = json.loads(read_text(file, "job description"))
            if job["format"] > FOLDER_FORMAT:
                raise InputError(
                    f"{self.path} has format {job['format']}; this visprog reads up to {FOLDER_FORMAT}. "
                    "Upgrade it."
                )
            return {"kind": job["kind"], "description": dict(job["description"]), "kept": dict(job["kept"])}
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{file} is damaged, or is not visprog's. {fix}") from None

    def rows(self) -> Iterator[Row]:
        """Every finished item's row, read one at a time."""
        _ = self.job
        file = self.path / RESULTS
        try:
            with file.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if line.endswith(b"\n") and line.strip():  # else it is being written, or was cut off
                        yield _parse_row(line, f"Line {number} of {file}")
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"Cannot read {file}: {describe_os_error(error)}.") from error

    def row(self, item_id: str) -> Row:
        for row in self.rows():
            if row["id"] == item_id:
                return row
        raise InputError(f"{self.path} has no item with the id {item_id!r:.200}. The ids are in {RESULTS}.")

    def trace(self, item_id: str) -> Trace:
        return load_trace(self.path / trace_name(item_id))

    def images(self, item_id: str) -> list[Path]:
        """The paths of an item's input images."""
        return [self.path / image for image in self.row(item_id)["images"]]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Held by whoever writes. The system frees it when the process dies."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise write_error(self.path, error) from error
        try:
            yield
        finally:
            lock.release()

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            if not (name.startswith(SHARED) and (self.path / name).exists()):  # named by their content
                write_atomic(self.path / name, content)

    def append(self, row: Row) -> None:
        file = self.path / RESULTS
        try:
            with file.open("ab") as lines:
                lines.write(_line(row))
        except OSError as error:
            with contextlib.suppress(OSError):
                _drop_torn_line(file)
            raise write_error(file, error) from error

    def rewrite(self, change: Callable[[Row], Row | None]) -> None:
        """Replace every row with what `change` makes of it; None drops it."""
        with atomic_path(self.path / RESULTS) as temporary, temporary.open("wb") as lines:
            lines.writelines(_line(row) for row in map(change, self.rows()) if row)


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
    """
    folder, description = Folder(path), json.loads(json.dumps(description))
    if os.path.exists(folder.path / JOB):
        _ = Folder(path).job  # before anything is touched, in case the file is someone else's
    else:
        _check_empty(folder.path)
    with folder.locked():
        _tidy(folder.path)
        if not ((folder.path / JOB).exists() and _resumes(Folder(path), kind, description)):
            job = {"format": FOLDER_FORMAT, "kind": kind, "description": description, "kept": keep()}
            write_atomic(folder.path / JOB, json.dumps(job, indent=1) + "\n")
        yield folder


def is_output_folder(path: str | Path) -> bool:
    return os.path.isfile(os.path.join(path, _LOCK)) or all(
        os.path.isfile(os.path.join(path, name)) for name in (JOB, RESULTS)
    )


def trace_name(item_id: str) -> str:
    return f"traces/{file_stem(item_id)}.json"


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
    for name in before | now:
        if before.get(name) != now.get(name):
            if next(folder.rows(), None) is None:
                shutil.rmtree(folder.path / PLANS, ignore_errors=True)
                (folder.path / PROGRAM).unlink(missing_ok=True)
                return False
            was, wanted = (json.dumps(job.get(name), ensure_ascii=False)[:400] for job in (before, now))
            raise InputError(
                f"Cannot resume {folder.path}: it was run with a different {name}.\n"
                f"    then: {was}\n    now:  {wanted}\n"
                "Run the same command to resume, or choose another --out."
            )
    return True


def _tidy(path: Path) -> None:
    """Clear away what a killed run left half written."""
    try:
        for part in path.rglob("." + "[0-9a-f]" * 12 + ".part*"):
            part.unlink()
        _drop_torn_line(path / RESULTS)
    except OSError as error:
        raise write_error(path, error) from error


def _drop_torn_line(file: Path) -> None:
    with contextlib.suppress(FileNotFoundError), file.open("r+b") as lines:
        lines.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))


def _line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _parse_row(line: bytes, where: str) -> Row:
    with contextlib.suppress(ValueError, RecursionError):
        row = json.loads(line)
        if isinstance(row, dict) and row.keys() >= _ROW_FIELDS and isinstance(row["id"], str):
            return row
    raise InputError(f"{where} is damaged. Delete that line, and the same command runs its item again.")
