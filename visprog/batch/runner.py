"""The runner that `batch` and `eval` share: it skips what is done, and writes each item as it finishes."""

import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from ..errors import BackendError, InputError, VisprogError
from .crashes import work_watched
from .items import Item, Row, Task
from .output.folder import Folder
from .output.records import Record, image_paths
from .progress import progress_bar

_FAILURES = 5  # in a row, after which the fault is taken to be the model's or the machine's

Worker = Callable[[Sequence[Item]], Generator[Record, None, None]]


@dataclass(frozen=True)
class Tally:
    """The rows of the whole folder by status, and how many of them an earlier run wrote."""

    ok: int
    unsure: int
    failed: int
    resumed: int
    fallbacks: int  # items for which the planner wrote no valid program

    @property
    def total(self) -> int:
        return self.ok + self.unsure + self.failed


def run_items(
    folder: Folder, items: Sequence[Item], task: Task | Worker, *, progress: bool = True, retry: bool = False
) -> Tally:
    """Run the items that `folder`, from `open_job`, has no row for; with `retry`, its failed ones too.

    A bad item is a row with an error. A full disk, a model that will not load, an endpoint's fault or an
    input drive that drops out is raised, and the same call resumes. Call `write_gallery` afterwards.
    """
    by_id = _by_id(items)

    def again(row: Row) -> bool:  # what was not installed may be by now
        return row["status"] == "error" and row["id"] in by_id and bool(retry or row.get("unavailable"))

    if any(map(again, folder.rows())):
        folder.rewrite(lambda row: None if again(row) else row)
    statuses: Counter[str] = Counter()
    crashes: deque[bool] = deque(maxlen=_FAILURES)  # of the last rows, since each crash starts a new process
    for row in folder.rows():
        statuses.update(_kinds(row))
        crashes.append("crashed" in row)
        item = by_id.pop(row["id"], None)
        if item and (row["images"] != image_paths(item) or item.question not in (None, row["question"])):
            raise InputError(
                f"Cannot resume {folder.path}: the id {item.id} had another image or question before. "
                "Give the same input, or choose another --out."
            )
    resumed, pending = statuses.total() - statuses["fallback"], list(by_id.values())
    if pending:
        places = set(
            filter(_holds_files, {os.path.dirname(p) for item in pending for p in image_paths(item)})
        )
        done = len(items) - len(pending)
        with (
            progress_bar(progress, total=len(items), initial=done, unit="item", smoothing=0.02) as bar,
            closing(
                work_watched(folder, pending, task) if isinstance(task, Task) else task(pending)
            ) as records,
        ):
            for record in _screened(_while_reachable(records, places), trusted=statuses["ok"] > 0):
                folder.write(record.files)
                folder.append(record.row)
                statuses.update(_kinds(record.row))
                if statuses["error"]:
                    bar.set_postfix_str(f"{statuses['error']} failed", refresh=False)
                bar.update()
                crashes.append("crashed" in record.row)
                if sum(crashes) == _FAILURES:
                    raise BackendError(
                        f"The run stopped, since {_FAILURES} items in a row crashed or hung the process. "
                        "If the machine is at fault, as for lack of memory, mend that and add --retry-failed."
                    )
    return Tally(statuses["ok"], statuses["unsure"], statuses["error"], resumed, statuses["fallback"])


def _kinds(row: Row) -> list[str]:
    return [row["status"], "fallback"] if row.get("fallback") else [row["status"]]


def _by_id(items: Sequence[Item]) -> dict[str, Item]:
    by_id = {item.id: item for item in items}
    if len(by_id) < len(items):
        repeated = Counter(item.id for item in items).most_common(1)[0][0]
        raise InputError(f"The id {repeated} is used more than once. Give each item an id of its own.")
    return by_id


def _while_reachable(records: Iterator[Record], places: set[str]) -> Iterator[Record]:
    """Stops at a failed item whose folder, one of `places`, has gone since the run began."""
    for record in records:
        for place in map(os.path.dirname, record.row["images"] if record.row["status"] == "error" else ()):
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
        if record.row["status"] != "error":
            yield from held
            held, trusted = [], True
        yield record
    if held and not trusted:
        raise _model_fault(held)
    yield from held


def _model_fault(held: list[Record]) -> BackendError:
    ids = ", ".join(record.row["id"] for record in held)
    return BackendError(
        f"{held[-1].row['error']}\nThe run stopped, since this happened to one item after another ({ids}). "
        "Mend that or leave those items out, and run the same command to resume."
    )
