"""The runner that `batch` and `eval` share: it skips what is done, and writes each item as it finishes."""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from tqdm import tqdm

from ..errors import BackendError, InputError
from .items import Item, Row, Task
from .output.folder import Folder
from .output.records import Record, image_paths
from .worker import work

_MODEL_FAILURES = 5  # in a row, after which the fault is taken to be the model's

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

    A bad item is a row with an error. A full disk, a model that will not load or an endpoint's fault is
    raised, and the same call resumes. Call `write_gallery` afterwards.
    """
    by_id = _by_id(items)
    if retry:
        folder.rewrite(lambda row: None if row["status"] == "error" and row["id"] in by_id else row)
    statuses: Counter[str] = Counter()
    for row in folder.rows():
        statuses.update(_kinds(row))
        item = by_id.pop(row["id"], None)
        if item and (row["images"] != image_paths(item) or item.question not in (None, row["question"])):
            raise InputError(
                f"Cannot resume {folder.path}: the id {item.id} had another image or question before. "
                "Give the same input, or choose another --out."
            )
    resumed, pending = statuses.total() - statuses["fallback"], list(by_id.values())
    worker = partial(work, task=task) if isinstance(task, Task) else task
    if pending:
        with (
            _bar(len(items), len(items) - len(pending), progress) as bar,
            closing(worker(pending)) as records,
        ):
            for record in _screened(records, trusted=statuses["ok"] > 0):
                folder.write(record.files)
                folder.append(record.row)
                statuses.update(_kinds(record.row))
                if statuses["error"]:
                    bar.set_postfix_str(f"{statuses['error']} failed", refresh=False)
                bar.update()
    return Tally(statuses["ok"], statuses["unsure"], statuses["error"], resumed, statuses["fallback"])


def _kinds(row: Row) -> list[str]:
    return [row["status"], "fallback"] if row.get("fallback") else [row["status"]]


def _by_id(items: Sequence[Item]) -> dict[str, Item]:
    by_id = {item.id: item for item in items}
    if len(by_id) < len(items):
        repeated = Counter(item.id for item in items).most_common(1)[0][0]
        raise InputError(f"The id {repeated} is used more than once. Give each item an id of its own.")
    return by_id


def _screened(records: Iterator[Record], trusted: bool) -> Iterator[Record]:
    """Holds back the items on which a model failed, until another item shows that the model works."""
    held: list[Record] = []
    for record in records:
        if record.suspect:
            held.append(record)
            if len(held) == _MODEL_FAILURES:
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
        f"{held[-1].row['error']}\nThe run stopped, since a model failed on one item after another ({ids}). "
        "Mend the model or leave those items out, and run the same command to resume."
    )


def _bar(total: int, done: int, shown: bool) -> tqdm:
    """In a log, where each update stays, it is drawn seldom."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        total=total, initial=done, unit="item", disable=not shown, mininterval=interval, smoothing=0.02
    )
