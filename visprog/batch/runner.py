"""The runner that `batch` and `eval` share: it skips what is done, and writes each item as it finishes."""

import contextlib
import json
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from ..errors import BackendError, InputError, VisprogError
from ..storage.files import write_error
from .crashes import stopping_on_signals, work_watched
from .items import Item, Task
from .output.records import Record
from .output.tables import VIEWS_LOCK, write_rows
from .store.folder import RESULTS, Folder
from .store.item import StoredItem
from .store.spec import Spec

_FAILURES = 5  # in a row, after which the fault is taken to be the model's or the machine's
_PART = "." + "[0-9a-f]" * 12 + ".part*"

Worker = Callable[[Sequence[Item]], Generator[Record, None, None]]
OnItem = Callable[[int, int], bool | None]


@dataclass(frozen=True)
class Tally:
    """The items of the whole folder by status, and how many of them an earlier run finished."""

    ok: int
    unsure: int
    failed: int
    resumed: int
    fallbacks: int  # items whose question went directly to the VQA model
    stopped: bool = False  # by `on_item`, before the end

    @property
    def total(self) -> int:
        return self.ok + self.unsure + self.failed


@contextlib.contextmanager
def open_job(folder: Folder, before: Spec | None) -> Iterator[None]:
    """Hold a folder whose spec was read as `before`. Within the block, SIGTERM and SIGHUP act like Ctrl-C."""
    with contextlib.suppress(OSError):  # taking the lock says what is wrong with the path
        # A new job takes only an empty folder, so nothing of the user's is ever overwritten.
        if not before and any(not (n.startswith(".") or n.endswith(".log")) for n in os.listdir(folder.path)):
            raise InputError(f"{folder.path} already holds other files. Give --out a new or empty folder.")
    with folder.running(), stopping_on_signals():
        if (folder.spec if folder.exists else None) != before:
            raise InputError(f"Another run has just changed {folder.path}. Run the command again.")
        # With both locks, nobody else is writing, so a part is what a killed run left.
        with folder.lock(VIEWS_LOCK), folder.transaction() if before else contextlib.nullcontext():
            folder.delete(str(part.relative_to(folder.path)) for part in folder.path.rglob(_PART))
        yield


def progress_bar(shown: bool, **options: Any) -> tqdm:
    """For every long command. In a log, where each update stays, it is drawn seldom."""
    return tqdm(disable=not shown, mininterval=0.2 if sys.stderr.isatty() else 15, **options)


def run_items(
    folder: Folder,
    items: Sequence[Item],
    task: Task | Worker,
    *,
    progress: bool = True,
    on_item: OnItem | None = None,
) -> Tally:
    """Run the items that an open `folder` does not hold yet.

    A bad item is stored with its error. A full disk, a model that will not load, an endpoint's fault or an
    input drive that drops out is raised, and the same call resumes. Call `write_gallery` afterwards.
    """
    pending, counts = {item.id: item for item in items}, Counter[str]()
    crashes: deque[bool] = deque(maxlen=_FAILURES)  # of the last items, since each crash starts a new process

    def count(stored: StoredItem) -> None:
        counts.update({} if stored.gone else {stored.status: 1, "all": 1, "fallback": stored.fallback})
        crashes.append(stored.crashed)
        pending.pop(stored.id, None)

    for stored in folder.items(gone=True):
        count(stored)
    resumed, todo, learned = counts["all"], list(pending.values()), max(folder.rounds, default=0)
    write_rows(folder)
    if todo:
        records = work_watched(folder, todo, task) if isinstance(task, Task) else task(todo)
        bar = progress_bar(
            progress, total=len(items), initial=len(items) - len(todo), unit="item", smoothing=0.02
        )
        with bar, contextlib.closing(records):
            for record in _screened(records, todo, trusted=counts["ok"] > 0):
                folder.add(stored := record.item.changed(round=learned), record.files)
                _append(folder, stored)
                count(stored)
                bar.set_postfix_str(f"{counts['error']} failed" if counts["error"] else "", refresh=False)
                bar.update()
                if sum(crashes) == _FAILURES:
                    raise BackendError(
                        f"The run stopped, since {_FAILURES} items in a row crashed or hung the process. "
                        "If the machine is at fault, as for lack of memory, mend that and add --retry-failed."
                    )
                if on_item and on_item(len(items) - len(pending), len(items)):
                    break
    return Tally(counts["ok"], counts["unsure"], counts["error"], resumed, counts["fallback"], bool(pending))


def _append(folder: Folder, item: StoredItem) -> None:
    """So that results.jsonl can be followed while the job runs."""
    try:
        with folder.file(RESULTS).open("a") as lines:
            lines.write(json.dumps(item.row()) + "\n")
    except OSError as error:
        raise write_error(folder.path / RESULTS, error) from error


def _holds_files(folder: str) -> bool:
    """Where a drive was mounted, an empty folder is left."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is not None
    except (OSError, ValueError):
        return False


def _screened(records: Iterator[Record], items: Sequence[Item], trusted: bool) -> Iterator[Record]:
    """Stops at failures that are the drive's or the model's. Until that is known, suspect ones wait."""
    places = set(filter(_holds_files, {os.path.dirname(path) for item in items for path in item.paths}))
    held: list[Record] = []
    for record in records:
        for place in map(os.path.dirname, record.item.images if record.item.status == "error" else ()):
            if place in places and not _holds_files(place):
                raise VisprogError(
                    f"The run stopped, since {place} is gone or can no longer be read. "
                    "If its drive dropped out, connect it again. The same command resumes."
                )
        if record.suspect:
            held.append(record)
            if len(held) == _FAILURES:
                break
            continue
        if record.item.status != "error":
            yield from held
            held, trusted = [], True
        yield record
    if len(held) == _FAILURES or (held and not trusted):
        ids = ", ".join(record.item.id for record in held)
        raise BackendError(
            f"{held[-1].item.error}\nThe run stopped, since this happened to one item after another ({ids}). "
            "Mend that or leave those items out, and run the same command to resume."
        )
    yield from held
