"""The output folder of `batch` and `eval`.

job.json        what was run; a resume must match it
results.jsonl   a row for each item, appended only once the item's files are whole
changes/        rows that a person changed, until they are folded into results.jsonl
plans/          each question's program, so that a resume does not plan again
traces/         each item's trace
images/         edited images
index.html      the gallery, with its files in gallery/
"""

import contextlib
import json
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock

from ...errors import InputError, describe_os_error
from ...storage import atomic_path, read_text, write_atomic
from ...storage.files import write_error
from ...trace import Trace, load_trace
from ..items import Row, file_stem
from .flat import flat_objects, flat_row
from .summary import summarise

FOLDER_FORMAT = 2
JOB, RESULTS, _LOCK = "job.json", "results.jsonl", ".visprog.lock"
PLANS, PROGRAM, SHARED = "plans", "program.txt", "gallery/shared"
CHANGES, ORIGINALS, LEARNED = "changes", "originals", "taught/concepts.safetensors"
_LOCK_SECONDS = 1  # for a run that was just killed, or a save, to let go
_ROW_FIELDS = {"id", "status", "answer", "confidence", "seconds", "error", "images"}


class Folder:
    """Reads a folder, finished or not. `open_job` gives one to write to."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    @cached_property
    def job(self) -> dict[str, Any]:
        """Its `format`, `kind` (batch or eval), `description` for a resume to match, and what it `kept`."""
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
            parts = {name: dict(job[name]) for name in ("description", "kept")}
            return {"format": job["format"], "kind": job["kind"], **parts}
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{file} is damaged, or is not visprog's. {fix}") from None

    def update_job(self, **parts: Any) -> None:
        """Replace parts of job.json. A folder of an older format becomes one of this format."""
        job = self.job | {"format": FOLDER_FORMAT} | json.loads(json.dumps(parts))
        if job != self.job:
            write_atomic(self.path / JOB, json.dumps(job, indent=1) + "\n")
            self.job = job

    def keep(self, **facts: Any) -> None:
        self.update_job(kept=self.job["kept"] | facts)

    def rows(self) -> Iterator[Row]:
        """Every finished item's row, with a person's changes, read one at a time."""
        _ = self.job
        changes = (parse_row(line, str(file)) for file, line in self._changes().items())
        file, changed = self.path / RESULTS, {row["id"]: row for row in changes}
        try:
            with file.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if line.endswith(b"\n") and line.strip():  # else it is being written, or was cut off
                        row = parse_row(line, f"Line {number} of {file}")
                        yield self.screen(changed.get(row["id"], row))
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"Cannot read {file}: {describe_os_error(error)}.") from error

    def row(self, item_id: str) -> Row:
        for row in self.rows():
            if row["id"] == item_id:
                return row
        raise InputError(f"{self.path} has no item with the id {item_id!r:.200}. The ids are in {RESULTS}.")

    def find(self, item_id: str) -> Row:
        """One row, without parsing the others."""
        _ = self.job
        file = self.file(_change_name(item_id))
        with contextlib.suppress(OSError):
            return self.screen(parse_row(file.read_bytes(), str(file)))
        file, start = self.path / RESULTS, b'{"id": %s, ' % json.dumps(item_id).encode()
        with (
            contextlib.suppress(OSError, ValueError),
            file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            data.seek(data.find(b"\n" + start) + 1)  # with no match, the first line
            if (line := data.readline()).startswith(start) and line.endswith(b"\n"):
                return self.screen(parse_row(line, f"The row of {item_id} in {file}"))
        return self.row(item_id)  # another program may have spaced the lines otherwise

    def screen(self, row: Row) -> Row:
        """Every row that is read passes through here, so that a subclass can refuse some."""
        return row

    def file(self, name: str | Path) -> Path:
        """Every path below the top level is made here, so that a subclass can refuse some."""
        return self.path / name

    def summary(self) -> Row:
        """The answer for a whole batch, as in summary.json."""
        return summarise(self.rows(), self.job["description"].get("input folder", ""))

    def records(self) -> list[Row]:
        """The rows as flat records, for `pandas.DataFrame`."""
        return [flat_row(row) for row in self.rows()]

    def objects(self) -> list[Row]:
        """A flat record for each object that an answer is about, for `pandas.DataFrame`."""
        return [item for row in self.rows() for item in flat_objects(row)]

    def trace(self, item_id: str) -> Trace:
        return load_trace(self.file(trace_name(item_id)))

    def images(self, item_id: str) -> list[Path]:
        """The paths of an item's input images."""
        return [self.path / image for image in self.find(item_id)["images"]]

    def export_folder(self) -> Path | None:
        """Where the edited images are exported to, if anywhere."""
        export = self.job["kept"].get("export")
        return Path(os.path.normpath(self.path.resolve() / export)) if export else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Held by whoever writes. The system frees it when the process dies."""
        lock = filelock.FileLock(self.path / _LOCK, _LOCK_SECONDS, thread_local=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise write_error(self.path, error) from error
        vars(self).pop("job", None)  # another writer may have changed it
        try:
            yield
        finally:
            lock.release()

    def write(self, files: Mapping[str, bytes]) -> None:
        paths = {name: self.file(name) for name in files}  # first, so that a refusal changes nothing
        for name, content in files.items():
            if not (name.startswith(SHARED) and paths[name].exists()):  # named by their content
                write_atomic(paths[name], content)

    def read(self, names: Iterable[str], under: str = "") -> dict[str, bytes]:
        """Those of the files that exist."""
        files = {}
        for name in names:
            try:
                files[name] = self.file(Path(under, name)).read_bytes()
            except FileNotFoundError:
                continue
            except OSError as error:
                raise InputError(f"Cannot read {error.filename}: {describe_os_error(error)}.") from error
        return files

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                self.file(name).unlink(missing_ok=True)
            except OSError as error:
                raise write_error(self.path / name, error) from error

    def append(self, row: Row) -> None:
        file = self.path / RESULTS
        try:
            with file.open("ab") as lines:
                lines.write(row_line(row))
        except OSError as error:
            with contextlib.suppress(OSError):
                drop_torn_line(file)
            raise write_error(file, error) from error

    def change(self, row: Row) -> None:
        """Replace one row, in a time that does not depend on how many there are."""
        self.update_job()  # a reader of format 1 would not see the change
        self.write({_change_name(row["id"]): row_line(row)})

    def fold(self, changing: contextlib.AbstractContextManager[Any] | None = None) -> None:
        """Move the changed rows into results.jsonl. Other threads hold `changing` to call `change`."""
        if self._changes():
            self.rewrite(lambda row: row, changing)

    def rewrite(
        self,
        change: Callable[[Row], Row | None],
        changing: contextlib.AbstractContextManager[Any] | None = None,
    ) -> None:
        """Replace every row with what `change` makes of it; None drops it."""
        folded = self._changes()
        with atomic_path(self.path / RESULTS) as temporary, temporary.open("wb") as lines:
            lines.writelines(row_line(row) for row in map(change, self.rows()) if row)
        with changing or contextlib.nullcontext():
            unchanged = [file for file, line in self._changes().items() if folded.get(file) == line]
            self.delete(f"{CHANGES}/{file.name}" for file in unchanged)

    def _changes(self) -> dict[Path, bytes]:
        names = [file.name for file in (self.path / CHANGES).glob("[!.]*.json")]
        return {self.path / CHANGES / name: line for name, line in self.read(names, CHANGES).items()}


def is_output_folder(path: str | Path) -> bool:
    return os.path.isfile(os.path.join(path, _LOCK)) or all(
        os.path.isfile(os.path.join(path, name)) for name in (JOB, RESULTS)
    )


def trace_name(item_id: str) -> str:
    return f"traces/{file_stem(item_id)}.json"


def item_names(row: Row) -> list[str]:
    """The paths of an item's own files. None is taken on trust from the row, which anyone may write."""
    stem = file_stem(row["id"])
    edits = [name for _, name in edited_files(row)]
    return [trace_name(row["id"]), f"gallery/items/{stem}.js", f"gallery/thumbnails/{stem}.jpg", *edits]


def original_row_name(item_id: str) -> str:
    return f"{ORIGINALS}/rows/{file_stem(item_id)}.json"


def edited_files(row: Row) -> list[tuple[int, str]]:
    """Each edited image's input, as a position in `images`, and its path within the folder."""
    outputs = row.get("outputs") or [{"image": 0, "file": row.get("output")}]
    own = re.compile(rf"images/{file_stem(row['id'])}(-\d+)?\.(jpg|png)") if row.get("output") else None
    return [(each["image"], each["file"]) for each in outputs if own and own.fullmatch(each["file"])]


def _change_name(item_id: str) -> str:
    return f"{CHANGES}/{file_stem(item_id)}.json"


def drop_torn_line(file: Path) -> None:
    with contextlib.suppress(FileNotFoundError), file.open("r+b") as lines:
        lines.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))


def row_line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def parse_row(line: bytes, where: str) -> Row:
    with contextlib.suppress(ValueError, RecursionError):
        row = json.loads(line)
        if isinstance(row, dict) and row.keys() >= _ROW_FIELDS and isinstance(row["id"], str):
            return row
    raise InputError(f"{where} is damaged. Delete that line, and the same command runs its item again.")
