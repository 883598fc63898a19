"""The output folder of `batch` and `eval`.

job.sqlite   the record: the spec, each item, its earlier results, what was exported, and the audit
images/      each item's edits, and traces/ its run, from which a review starts
history/     the files of every result of an item that has had more than one
plans/       each question's program, so that a resume does not plan again

The other files show the record. An item is committed only once its files are whole.
"""

import contextlib
import errno
import io
import json
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock

from ...errors import InputError, describe_os_error
from ...storage import atomic_path
from ...storage.files import write_error
from ...trace import Trace, load_trace
from ..items import Row
from ..output.flat import flat_objects, flat_row
from ..output.summary import summarise
from .database import DATABASE, FOLDER_FORMAT, NEEDS_LOCKS, Database
from .item import StoredItem, frame_name, trace_name
from .migration import migrated
from .spec import Spec

JOB, RESULTS, SHARED = "job.json", "results.jsonl", "gallery/shared"
_LOCK, _HISTORY = ".visprog.lock", "history"
_LOCK_SECONDS = 1  # for a run that was just killed to let go

Files = Mapping[str, bytes | Path]  # by path within the folder: the content, or a file to copy


class Stale(InputError):
    """Someone else changed the item after it was opened."""


class Folder:
    """A job, finished or not. One of an older format is only read, until something in it is changed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._database: Database | None = None
        self._locks: dict[str, filelock.BaseFileLock] = {}

    @property
    def exists(self) -> bool:
        return any(os.path.lexists(self.path / name) for name in (JOB, DATABASE))

    @cached_property
    def kind(self) -> str:
        """batch or eval."""
        return self.spec.kind if self._own_database() else str(self._job()["kind"])

    @property
    def spec(self) -> Spec:
        try:
            return Spec.model_validate(self.database.fact("spec"))
        except ValueError:
            raise self.database.damaged() from None

    @property
    def program(self) -> str:
        """The text of the program that the items share, if they do."""
        return str(self.database.fact("program", ""))

    @property
    def begun(self) -> bool:
        """Whether it has finished any item."""
        return self.exists and bool(self.database.items or self.database.history)

    @property
    def finished(self) -> bool:
        return not self.database.fact("unfinished")

    @property
    def rounds(self) -> list[int]:
        """The rounds of learning that were not undone, oldest first."""
        return [int(number) for number in self.database.fact("rounds", [])]

    def items(self, gone: bool = False) -> Iterator[StoredItem]:
        """Read a few at a time. Those whose inputs are `gone` are no part of any total."""
        return (item for item in self.database.items if gone or not item.gone)

    def item(self, item_id: str, version: str | None = None) -> StoredItem:
        """Raises Stale if it is no longer the `version` that a person saw."""
        for item in self.database.items.find(item_id):
            if version and version != item.version:
                raise Stale(f"{item_id} was changed by someone else after you opened it. Open it again.")
            return item
        raise InputError(f"{self.path} has no item with the id {item_id!r:.200}. The ids are in {RESULTS}.")

    def history(self, item: StoredItem) -> list[StoredItem]:
        """Its earlier results on the same input files, the latest first."""
        return self.database.history.find(item.history_key)

    def corrected(self) -> set[str]:
        """The id and the `photo` of every hiding edit that a person has corrected, even if it was pruned."""
        results = self.database.items.having("corrected") + self.database.history.having("corrected")
        keys = {key for each in results if each.hides for key in (each.id, each.photo)}
        return keys.union(self.database.fact("corrected", []))

    def rows(self) -> Iterator[Row]:
        """The lines of results.jsonl."""
        return (item.row() for item in self.items(gone=True))

    def row(self, item_id: str) -> Row:
        return self.item(item_id).row()

    def summary(self) -> Row:
        """The answer for a whole batch, as in summary.json."""
        return summarise(self.items(gone=True), self.spec.root, self.database.fact("passed over", []))

    def records(self) -> list[Row]:
        """The items as flat records, for `pandas.DataFrame`."""
        return [flat_row(item) for item in self.items()]

    def objects(self) -> list[Row]:
        """A flat record for each object that an answer is about, for `pandas.DataFrame`."""
        return [each for item in self.items() for each in flat_objects(item)]

    def trace(self, item_id: str) -> Trace:
        return load_trace(self.file(self.item(item_id).kept_at(trace_name(item_id))))

    def images(self, item_id: str) -> list[Path]:
        """The paths of an item's inputs."""
        return [self.path / image for image in self.item(item_id).images]

    def file(self, name: str | Path) -> Path:
        """Every path in the folder is made here, so that a subclass can refuse some."""
        return self.path / name

    def may_export_to(self, target: Path) -> None:
        """A subclass can refuse."""

    @property
    def database(self) -> Database:
        """To read from. Changes belong inside `transaction`."""
        return self._own_database() or self._converted

    def transaction(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """Changes that last together or not at all. One thread of one process is inside at a time."""
        self.upgrade()
        return self.database.transaction()

    def upgrade(self) -> None:
        """Give a folder of an older format its database."""
        if not self._own_database():
            vars(self).pop("_converted", None)  # an older visprog may have written since
            with self.running():
                if not self._own_database():
                    self.write({DATABASE: self._converted.file})
                    self.set_spec(self.spec)

    def running(self) -> contextlib.AbstractContextManager[Any]:
        """Held by the one process that runs items. The system frees it when the process dies."""
        return self.lock(_LOCK, _LOCK_SECONDS)

    def lock(self, name: str, seconds: float = -1) -> contextlib.AbstractContextManager[Any]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return self._locks.setdefault(name, filelock.FileLock(self.file(name))).acquire(seconds)
        except filelock.Timeout:
            fix = "Wait for it to end, or choose another --out."
            raise InputError(f"Another run is writing to {self.path}. {fix}") from None
        except OSError as error:
            if error.errno == errno.ENOLCK:
                raise InputError(f"Cannot lock {self.path}. {NEEDS_LOCKS}") from error
            raise write_error(self.path, error) from error

    def set_spec(self, spec: Spec) -> None:
        """job.json shows it, and tells an older visprog to leave the folder alone."""
        fields = spec.model_dump(exclude_unset=True)
        if not self.exists:
            (database := Database.temporary()).keep("spec", fields)
            self.write({DATABASE: database.file})
        self.keep("spec", fields)
        shown = {"format": FOLDER_FORMAT, "kind": spec.kind} | fields
        self.write({JOB: json.dumps(shown, indent=1).encode()}, synced=False)

    def keep(self, name: str, value: Any) -> None:
        with self.transaction():
            self.database.keep(name, value)

    def add(self, item: StoredItem, files: Files) -> None:
        self.write(files, synced=False)
        with self.transaction():
            self.database.items.put(item)
            if item.place:
                self.database.replaced.add(item)

    def amend(self, item_id: str, **fields: Any) -> StoredItem:
        """Change fields of the item's present result."""
        with self.transaction():
            self.database.items.put(item := self.item(item_id).changed(**fields))
        return item

    def replace(self, before: StoredItem, after: StoredItem, files: Files | None = None) -> StoredItem:
        """Give an item another result: a new one with its `files`, or one from its history.

        No file is overwritten, so a crash leaves either result whole. `show` then copies the new files to
        their usual names.
        """
        with self.transaction():
            now = self.item(before.id, before.version)
            for name in (*now.files, *after.files):
                self.file(name)  # first, so that a refusal changes nothing
            self._archive(now)
            after = after.changed(**now.model_dump(include={"images", "stamps", "orientations", "gone"}))
            after = after if files is None else self._placed(after, files)
            self.database.items.put(after)
            self.database.replaced.add(now)
        return after

    def show(self) -> None:
        """Bring traces/, images/ and gallery/ up to date with the items that were replaced."""
        for item_id in {each.id for each in self.database.replaced}:
            with self.transaction():
                if shown := {name for each in self.database.replaced.find(item_id) for name in each.files}:
                    self.write(files := self._files_of(self.item(item_id)))
                    self.delete(shown - files.keys())
                    self.database.replaced.delete(item_id)

    def remove(self, item_id: str) -> None:
        """Make room for a new run of the item. A review or an edit of it goes to its history."""
        with self.transaction():
            self.show()
            item = self.item(item_id)
            if item.is_reviewed or item.output or item.place:
                self._archive(item)
            self.database.items.delete(item_id)
        self.delete([*item.files, frame_name(item_id)])

    def prune(self) -> list[str]:
        """Delete the items whose inputs are gone, and all that is kept of files that have since changed."""
        with self.transaction():
            self.show()
            self.keep("corrected", sorted(self.corrected()))
            gone = [item for item in self.items(gone=True) if item.gone]
            current = {item.history_key for item in self.items()}
            old = [each for each in self.database.history if each.history_key not in current]
            for item in gone:
                self.database.items.delete(item.id)
            for each in old:
                self.database.history.delete(each.history_key)
        self.delete(name for item in gone for name in (*item.files, frame_name(item.id)))
        self.delete(each.kept_at(name) for each in (*gone, *old) if each.place for name in each.files)
        for place, _, _ in os.walk(self.file(_HISTORY), topdown=False):
            with contextlib.suppress(OSError):  # it is not empty
                os.rmdir(place)
        return [item.id for item in gone]

    def write(self, files: Files, synced: bool = True) -> None:
        """An edit is always synced, since it may outlive its input, and so is what all reports share."""
        for name, path in {name: self.file(name) for name in files}.items():
            if not (name.startswith(SHARED) and path.exists()):  # those are named by their content
                write_file(path, files[name], synced or name.startswith(("images/", SHARED)))

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            delete_file(self.file(name))

    def _files_of(self, item: StoredItem) -> Files:
        return {name: path for name in item.files if (path := self.file(item.kept_at(name))).is_file()}

    def _archive(self, item: StoredItem) -> None:
        self.database.history.add(item if item.place else self._placed(item, self._files_of(item)))

    def _placed(self, item: StoredItem, files: Files) -> StoredItem:
        item = item.changed(place=f"{_HISTORY}/{uuid.uuid4().hex[:12]}")
        self.write({name if name.startswith(SHARED) else item.kept_at(name): files[name] for name in files})
        return item

    def _own_database(self) -> Database | None:
        if not self._database and os.path.lexists(self.file(DATABASE)):
            database = Database(self.file(DATABASE))
            self._check_format(database.select("PRAGMA user_version")[0][0])
            self._database = database
        return self._database

    @cached_property
    def _converted(self) -> Database:
        """A folder of an older format, as a temporary database."""
        job = self._job()
        if job["format"] == FOLDER_FORMAT:
            raise InputError(f"{self.path} has lost its {DATABASE}. Restore it, or choose another --out.")
        try:
            return migrated(job, self.file)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {describe_os_error(error)}.") from error
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged ({error!r:.200}). Restore it from a copy.") from None

    def _job(self) -> Row:
        file, fix = self.file(JOB), "Give a folder that visprog batch or visprog eval wrote with --out."
        if not os.path.isfile(file):
            raise InputError(f"{self.path} holds no results: it has no {JOB}. {fix}")
        try:
            job = json.loads(file.read_bytes())
            self._check_format(job["format"])
            return {"kind": job["kind"], **job}
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{file} is damaged, or is not visprog's. {fix}") from None

    def _check_format(self, found: int) -> None:
        if found > FOLDER_FORMAT:
            known = f"this visprog reads up to {FOLDER_FORMAT}"
            raise InputError(f"{self.path} has format {found}; {known}. Upgrade it.")


def is_output_folder(path: str | Path) -> bool:
    found = {name for name in (_LOCK, JOB, RESULTS, DATABASE) if os.path.isfile(os.path.join(path, name))}
    return _LOCK in found or (JOB in found and len(found) > 1)


def write_file(path: Path, content: bytes | Path, synced: bool = True) -> None:
    """A file that is `synced` outlasts a power cut, under its name."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
            shutil.copyfileobj(source, file)
        if synced:
            file.flush()
            os.fsync(file.fileno())
    for parent in path.parents[:4] if synced else ():  # those that may be new: history/X/gallery/items
        # Windows cannot sync a folder, and needs no such thing.
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            opened.callback(os.close, descriptor := os.open(parent, os.O_RDONLY))
            os.fsync(descriptor)


def delete_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error) from error
