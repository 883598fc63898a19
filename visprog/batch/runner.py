"""The runner that `batch` and `eval` share: it skips what is done, and writes each item as it finishes."""

import contextlib
import json
import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

from ..errors import BackendError, InputError, VisprogError
from ..storage.files import write_error
from .crashes import stopping_on_signals, work_watched
from .items import Item, Task
from .output.records import Record
from .output.tables import VIEWS_LOCK, write_rows
from .progress import progress_bar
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
    fallbacks: int  # items for which the planner wrote no valid program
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
        with folder.lock(VIEWS_LOCK), folder.transaction() if before else contextlib.nullcontext():
            try:
                for part in folder.path.rglob(_PART):  # what a killed run left half written
                    part.unlink()
            except OSError as error:
                raise write_error(folder.path, error) from error
        yield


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
    by_id, statuses = _by_id(items), Counter[str]()
    crashes: deque[bool] = deque(maxlen=_FAILURES)  # of the last items, since each crash starts a new process
    for stored in folder.items(gone=True):
        if stored.unavailable and stored.id in by_id:  # what was not installed may be by now
            folder.remove(stored.id)
            continue
        statuses.update(() if stored.gone else _kinds(stored))
        crashes.append(stored.crashed)
        item = by_id.pop(stored.id, None)
        if item and (stored.images != item.paths or item.question not in (None, stored.question)):
            raise InputError(
                f"Cannot resume {folder.path}: the id {item.id} had another image or question before. "
                "Give the same input, or choose another --out."
            )
    resumed, pending = statuses.total() - statuses["fallback"], list(by_id.values())
    places = set(filter(_holds_files, {os.path.dirname(path) for item in pending for path in item.paths}))
    done, learned = len(items) - len(pending), max(folder.rounds, default=0)
    write_rows(folder)
    if pending:
        with (
            progress_bar(progress, total=len(items), initial=done, unit="item", smoothing=0.02) as bar,
            contextlib.closing(
                work_watched(folder, pending, task) if isinstance(task, Task) else task(pending)
            ) as records,
        ):
            for record in _screened(_while_reachable(records, places), trusted=statuses["ok"] > 0):
                folder.add(stored := record.item.changed(round=learned), record.files)
                _append(folder, stored)
                statuses.update(_kinds(stored))
                if statuses["error"]:
                    bar.set_postfix_str(f"{statuses['error']} failed", refresh=False)
                bar.update()
                done += 1
                crashes.append(stored.crashed)
                if sum(crashes) == _FAILURES:
                    raise BackendError(
                        f"The run stopped, since {_FAILURES} items in a row crashed or hung the process. "
                        "If the machine is at fault, as for lack of memory, mend that and add --retry-failed."
                    )
                if on_item and on_item(done, len(items)):
                    break
    return Tally(
        statuses["ok"],
        statuses["unsure"],
        statuses["error"],
        resumed,
        statuses["fallback"],
        done < len(items),
    )


def _append(folder: Folder, item: StoredItem) -> None:
    """So that results.jsonl can be followed while the job runs."""
    try:
        with folder.file(RESULTS).open("a") as lines:
            lines.write(json.dumps(item.row()) + "\n")
    except OSError as error:
        raise write_error(folder.path / RESULTS, error) from error


def _kinds(item: StoredItem) -> list[str]:
    return [item.status, "fallback"] if item.fallback else [item.status]


def _by_id(items: Sequence[Item]) -> dict[str, Item]:
    by_id = {item.id: item for item in items}
    if len(by_id) < len(items):
        repeated = Counter(item.id for item in items).most_common(1)[0][0]
        raise InputError(f"The id {repeated} is used more than once. Give each item an id of its own.")
    return by_id


def _while_reachable(records: Iterator[Record], places: set[str]) -> Iterator[Record]:
    """Stops at a failed item whose folder, one of `places`, has gone since the run began."""
    for record in records:
        for place in map(os.path.dirname, record.item.images if record.item.status == "error" else ()):
            if place in places and not _holds_files(place):
                raise VisprogError(
                    f"The run stopped, since {place} is gone or can no longer be read. "
                    "If its drive dropped out, connect it again. The same command resumes."
                )
        yield record


def _holds_files(folder: str) -> bool:
    """Where a drive was mounted, an empty folder is left."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is not None
    except (OSError, ValueError):
        return False


def _screened(records: Iterator[Record], trusted: bool) -> Iterator[Record]:
    """Holds back suspect failures, until another item shows that the model and the drive work."""
    held: list[Record] = []
    for record in records:
        if record.suspect:
            held.append(record)
            if len(held) == _FAILURES:
                raise _model_fault(held)
            continue
        if record.item.status != "error":
            yield from held
            held, trusted = [], True
        yield record
    if held and not trusted:
        raise _model_fault(held)
    yield from held


def _model_fault(held: list[Record]) -> BackendError:
    ids = ", ".join(record.item.id for record in held)
    return BackendError(
        f"{held[-1].item.error}\nThe run stopped, since this happened to one item after another ({ids}). "
        "Mend that or leave those items out, and run the same command to resume."
    )
