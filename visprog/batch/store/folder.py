"""The output folder of `batch` and `eval`.

job.sqlite   the record: the spec, each item, its earlier results, what was exported, and the audit
history/     the files of every result of an item that has had more than one
plans/       each question's program, so that a resume does not plan again

The other files show the record. An item is committed only once its files are whole.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock

from ...errors import InputError
from ...storage import atomic_path, read_text, write_atomic
from ...storage.files import write_error
from ...trace import Trace, load_trace
from ..items import Row
from ..output.flat import flat_objects, flat_row
from ..output.summary import summarise
from .database import DATABASE, FOLDER_FORMAT, Database, encoded, key
from .item import StoredItem, frame_name, trace_name
from .migration import migrate
from .spec import Spec

JOB, RESULTS, PLANS, PROGRAM, SHARED = "job.json", "results.jsonl", "plans", "program.txt", "gallery/shared"
_LOCK, _HISTORY = ".visprog.lock", "history"
_LOCK_SECONDS = 1  # for a run that was just killed to let go

Files = Mapping[str, bytes | Path]  # by path within the folder: the content, or a file to copy


class Stale(InputError):
    """Someone else changed the item after it was opened."""


class Folder:
    """A job, finished or not. One of an older format is only read, until something in it is changed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._database = Database(self.path / DATABASE)
        self._migrated = self._running = False

    @property
    def exists(self) -> bool:
        return any(os.path.lexists(self.path / name) for name in (JOB, DATABASE))

    @cached_property
    def kind(self) -> str:
        """batch or eval."""
        return self.spec.kind if self._is_migrated() else str(self._job()["kind"])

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
        return self.exists and bool(
            self.database.select("SELECT 1 FROM items UNION ALL SELECT 1 FROM history LIMIT 1")
        )

    @property
    def finished(self) -> bool:
        return not self.database.fact("unfinished")

    @property
    def rounds(self) -> list[int]:
        """The rounds of learning that were not undone, oldest first."""
        return [int(number) for number in self.database.fact("rounds", [])]

    def items(self, gone: bool = False) -> Iterator[StoredItem]:
        """Read a few at a time. Those whose inputs are `gone` are no part of any total."""
        return (item for item in self.database.items() if gone or not item.gone)

    def item(self, item_id: str) -> StoredItem:
        for item in self.database.results_of(item_id):
            return item
        raise InputError(f"{self.path} has no item with the id {item_id!r:.200}. The ids are in {RESULTS}.")

    def history(self, item_id: str, content: str) -> list[StoredItem]:
        """An item's earlier results for files of this content, the latest first."""
        return [each for each in self.database.results_of(item_id, "history") if each.content == content]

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
        return self._database if self._is_migrated() else self._scratch

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Changes that last together or not at all. One thread of one process is inside at a time."""
        if not self._is_migrated():
            job = self._job()
            with contextlib.nullcontext() if self._running else self.running():
                if not self._is_migrated():
                    with atomic_path(self.file(DATABASE)) as temporary:
                        self._migrate(job, temporary)
                    self.set_spec(self.spec)
        with self._database.transaction() as connection:
            yield connection

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Held by the one process that runs items. The system frees it when the process dies."""
        try:
            with self.lock(_LOCK, _LOCK_SECONDS):
                self._running = True
                yield
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it to end, or choose another --out."
            ) from None
        finally:
            self._running = False

    def lock(self, name: str, seconds: float = -1) -> contextlib.AbstractContextManager[Any]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return filelock.FileLock(self.file(name), seconds).acquire()
        except filelock.Timeout:
            raise
        except OSError as error:
            raise write_error(self.path, error) from error

    def set_spec(self, spec: Spec) -> None:
        """job.json shows it, and tells an older visprog to leave the folder alone."""
        fields = spec.model_dump(exclude_unset=True)
        if not self.exists:
            with atomic_path(self.file(DATABASE)) as temporary:
                Database.create(temporary).keep("spec", fields)
        self.keep("spec", fields)
        write_atomic(
            self.file(JOB), json.dumps({"format": FOLDER_FORMAT, "kind": spec.kind} | fields, indent=1)
        )

    def keep(self, name: str, value: Any) -> None:
        with self.transaction():
            self.database.keep(name, value)

    def add(self, item: StoredItem, files: Files) -> None:
        self.write(files, synced=[each.file for each in item.edits])
        with self.transaction():
            self.database.insert(item)
            if item.place:
                self._update(item, outdated=item)

    def amend(self, item_id: str, **fields: Any) -> StoredItem:
        """Change fields of the item's present result."""
        with self.transaction():
            self._update(item := self.item(item_id).changed(**fields))
        return item

    def replace(self, before: StoredItem, after: StoredItem, files: Files | None = None) -> StoredItem:
        """Give an item another result: a new one with its `files`, or one from its history.

        Nothing is overwritten. `show` then copies the new files to where the old ones were.
        """
        with self.transaction():
            now = self.unchanged(before.id, before.version)
            for name in (*now.files, *after.files):
                self.file(name)  # first, so that a refusal changes nothing
            self.database.insert(self._archived(now), "history")
            after = after.changed(
                images=now.images, stamps=now.stamps, orientations=now.orientations, gone=now.gone
            )
            after = after if files is None else self._placed(after, files)
            self._update(after, outdated=now)
        return after

    def unchanged(self, item_id: str, version: str | None) -> StoredItem:
        item = self.item(item_id)
        if version not in (None, item.version):
            raise Stale(f"{item_id} was changed by someone else after you opened it. Open it again.")
        return item

    def show(self) -> None:
        """Bring traces/, images/ and gallery/ up to date with the items that were replaced."""
        query = "SELECT item, outdated FROM items WHERE outdated IS NOT NULL LIMIT 1"
        while self.database.select(query):
            with self.transaction() as connection:
                for text, outdated in self.database.select(query):
                    item, shown = self.database.parsed(text), self.database.parsed(outdated)
                    self.write(files := self._files_of(item))
                    self.delete(set(shown.files) - files.keys())
                    connection.execute("UPDATE items SET outdated = NULL WHERE id = ?", [key(item.id)])

    def remove(self, item_id: str) -> StoredItem:
        """Make room for a new run of the item. A review or an edit of it goes to its history."""
        with self.transaction() as connection:
            item = self.item(item_id)
            if item.is_reviewed or item.output or item.place:
                self.database.insert(self._archived(item), "history")
            connection.execute("DELETE FROM items WHERE id = ?", [key(item_id)])
        self.delete([*item.files, frame_name(item_id)])
        return item

    def prune(self) -> list[str]:
        """Delete the items whose inputs are gone, and all that is kept of files that have since changed."""
        with self.transaction() as connection:
            gone = [item for item in self.items(gone=True) if item.gone]
            names = [name for item in gone for name in (*item.files, *map(item.kept_at, item.files))]
            connection.executemany("DELETE FROM items WHERE id = ?", [[key(item.id)] for item in gone])
            for position, text in self.database.select("SELECT position, item FROM history"):
                old = self.database.parsed(text)
                if all(now.content != old.content for now in self.database.results_of(old.id)):
                    names += map(old.kept_at, old.files) if old.place else ()
                    connection.execute("DELETE FROM history WHERE position = ?", [position])
        self.delete([*names, *(frame_name(item.id) for item in gone)])
        for place, _, _ in os.walk(self.file(_HISTORY), topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(place)
        return [item.id for item in gone]

    def write(self, files: Files, synced: Iterable[str] = ()) -> None:
        paths, synced = {name: self.file(name) for name in files}, set(synced)
        for name, content in files.items():
            if not (name.startswith(SHARED) and paths[name].exists()):  # named by their content
                write_file(paths[name], content, name in synced)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                self.file(name).unlink(missing_ok=True)
            except OSError as error:
                raise write_error(self.path / name, error) from error

    def _update(self, item: StoredItem, outdated: StoredItem | None = None) -> None:
        statement = "UPDATE items SET item = ?, outdated = coalesce(outdated, ?) WHERE id = ?"
        self.database.change(statement, encoded(item), outdated and encoded(outdated), key(item.id))

    def _files_of(self, item: StoredItem) -> Files:
        return {name: path for name in item.files if (path := self.file(item.kept_at(name))).is_file()}

    def _archived(self, item: StoredItem) -> StoredItem:
        return item if item.place else self._placed(item, self._files_of(item))

    def _placed(self, item: StoredItem, files: Files) -> StoredItem:
        item = item.changed(place=f"{_HISTORY}/{uuid.uuid4().hex[:12]}")
        placed = {
            name if name.startswith(SHARED) else item.kept_at(name): each for name, each in files.items()
        }
        self.write(placed, synced=placed)
        return item

    def _is_migrated(self) -> bool:
        if not self._migrated and os.path.lexists(self.file(DATABASE)):
            self._check_format(self._database.select("PRAGMA user_version")[0][0])
            self._migrated = True
        return self._migrated

    @cached_property
    def _scratch(self) -> Database:
        job, place = self._job(), tempfile.mkdtemp(prefix="visprog-")
        try:
            database = self._migrate(job, Path(place, DATABASE))
        except BaseException:
            shutil.rmtree(place)
            raise
        weakref.finalize(database, shutil.rmtree, place, True)
        return database

    def _migrate(self, job: Row, file: Path) -> Database:
        if job["format"] == FOLDER_FORMAT:
            raise InputError(f"{self.path} has lost its {DATABASE}. Restore it, or choose another --out.")
        try:
            migrate(job, self.file, database := Database.create(file))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged ({error!r:.200}). Restore it from a copy.") from None
        return database

    def _job(self) -> Row:
        file, fix = self.file(JOB), "Give a folder that visprog batch or visprog eval wrote with --out."
        if not os.path.isfile(file):
            raise InputError(f"{self.path} holds no results: it has no {JOB}. {fix}")
        try:
            job = json.loads(read_text(file, "job description"))
            self._check_format(job["format"])
            return {"kind": job["kind"], **job}
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{file} is damaged, or is not visprog's. {fix}") from None

    def _check_format(self, found: int) -> None:
        if found > FOLDER_FORMAT:
            raise InputError(
                f"{self.path} has format {found}; this visprog reads up to {FOLDER_FORMAT}. Upgrade it."
            )


def is_output_folder(path: str | Path) -> bool:
    found = {name for name in (_LOCK, JOB, RESULTS, DATABASE) if os.path.isfile(os.path.join(path, name))}
    return _LOCK in found or (JOB in found and len(found) > 1)


def write_file(path: Path, content: bytes | Path, synced: bool) -> None:
    """A file that is `synced` outlasts a power cut, under its name."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        if isinstance(content, Path):
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            file.write(content)
        if synced:
            file.flush()
            os.fsync(file.fileno())
    for parent in list(path.parents)[:4] if synced else ():  # those that may be new: history/X/gallery/items
        with contextlib.suppress(OSError):  # Windows cannot sync a folder, and needs no such thing
            descriptor = os.open(parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
