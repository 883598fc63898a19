"""Turns items into records, decoding the next images while the models work on these."""

import errno
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ..engine import Result
from ..errors import (
    BackendError,
    Declined,
    InferenceError,
    InputError,
    StepTimeout,
    Unavailable,
    VisprogError,
)
from ..registry.registry import describe_failure
from ..report.privacy import is_edit
from ..trace import Trace
from .inputs.reading import Reader, orientations
from .items import Inputs, Item, Task
from .output.records import Record, make_record, reused
from .stamps import stamp
from .store.item import frame_name

_CHUNK_PIXELS = 50_000_000  # large photos make for smaller chunks, which bounds memory
_DRIVE_FAULTS = {errno.EIO, errno.ENODEV, errno.ENXIO, errno.ESTALE, errno.ENOTCONN, errno.EHOSTDOWN}


@dataclass
class _Decoded:
    item: Item
    stamps: list[str | None]
    drive_fault: bool = False  # the drive, and not the file, kept it from being read
    inputs: Inputs = field(default_factory=dict)
    error: VisprogError | None = None  # why it has no inputs
    like: Item | None = None  # an earlier frame that it barely differs from


def work(items: Iterable[Item], task: Task) -> Generator[Record, None, None]:
    """A record for each item, in order. A fault of the machine or of an endpoint is raised."""
    answered: dict[Item, Result] = {}  # the last frame that ran, if later frames may share its result
    items, models = iter(items), task.engine.models if task.engine else None
    with Reader(models) as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:
        ahead = pool.submit(_decode_chunk, items, task.chunk, reader)
        while chunk := ahead.result():
            ahead = pool.submit(_decode_chunk, items, task.chunk, reader)
            with task.prepare([(each.item, each.inputs) for each in chunk if not (each.error or each.like)]):
                yield from (_run(each, task, answered) for each in chunk)


def crash_record(item: Item, task: Task, cause: str) -> Record:
    error = InputError(
        f"This item {cause}. Check or convert its image, and run it again with --retry-failed."
    )
    return _record(_stamped(item), task, error, crashed=True)


def _decode_chunk(items: Iterator[Item], size: int, reader: Reader) -> list[_Decoded]:
    chunk: list[_Decoded] = []
    pixels = 0
    while len(chunk) < size and pixels < _CHUNK_PIXELS and (item := next(items, None)):
        chunk.append(decoded := _stamped(item))  # first, so that a later change is noticed
        try:
            decoded.inputs = reader.open(item) if item.images else {}
            decoded.like = reader.unchanged(item, decoded.inputs)
        except VisprogError as error:
            decoded.error = error
        for image in decoded.inputs.values():
            _ = image.digest  # every cache key needs it, and this thread has the time
            pixels += image.width * image.height
    return chunk


def _stamped(item: Item) -> _Decoded:
    try:
        return _Decoded(item, [stamp(path) for path in item.images])
    except OSError as error:
        return _Decoded(item, [None] * len(item.images), error.errno in _DRIVE_FAULTS)


def _run(decoded: _Decoded, task: Task, answered: dict[Item, Result]) -> Record:
    item = decoded.item
    if decoded.error:
        return _record(decoded, task, decoded.error)
    try:
        if decoded.like in answered:
            return _record(
                decoded, task, reused(answered[decoded.like], decoded.like), reused=decoded.like.id
            )
        result = task.solve(item, decoded.inputs)
        if item.time is not None and not decoded.like:
            answered.clear()
            if isinstance(result, Result) and result.status != "error" and not result.drafts:
                answered[item] = result
        return _record(decoded, task, result)
    except (InputError, BackendError) as error:
        return _record(decoded, task, error)
    except (VisprogError, MemoryError):
        raise
    except Exception as error:
        return _record(decoded, task, InferenceError(f"Unexpected {describe_failure(error)}."))


def _record(
    decoded: _Decoded, task: Task, outcome: Result | Trace | VisprogError, **fields: object
) -> Record:
    item, inputs = decoded.item, decoded.inputs
    failure = outcome.failure if isinstance(outcome, Result) else outcome
    if isinstance(failure, BackendError) and not isinstance(failure, InferenceError | Unavailable):
        raise failure  # every other item would meet it too
    if isinstance(outcome, VisprogError):
        question, cause = (
            text.encode(errors="replace").decode() for text in (item.question or "", str(outcome))
        )
        outcome = Trace(question=question or None, status="error", error=cause)
    trace, unavailable = (
        outcome if isinstance(outcome, Trace) else outcome.trace,
        isinstance(failure, Unavailable),
    )
    turns = orientations(item) if inputs else []
    fields |= {"stamps": decoded.stamps, "unavailable": unavailable, "orientations": turns}
    fields = task.fields(item, trace) | fields  # first, since a panel may show what they work out
    record = make_record(item, outcome, fields, task.panels(item, trace, inputs), task.pictures)
    if item.time is not None and inputs and task.pictures and not (record.item.reused or is_edit(trace)):
        record.files[frame_name(item.id)] = inputs["image"].encode(".jpg")  # for coco.json to name
    record.stuck = isinstance(failure, StepTimeout) and failure.in_model
    if decoded.error:
        record.suspect = decoded.drive_fault
    elif unavailable:  # with no question of its own, it has the program of all the others
        record.suspect = not item.question
    else:
        record.suspect = isinstance(failure, InferenceError) and not isinstance(failure, Declined)
    return record
