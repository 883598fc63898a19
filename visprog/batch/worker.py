"""Turns items into records, decoding the next images while the models work on these."""

import errno
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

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
from ..values.loading.video import clock
from .inputs.reading import Reader
from .items import Inputs, Item, Row, Task
from .output.coco import orientations
from .output.records import Record, make_record
from .stamps import stamp
from .store.item import frame_name

_CHUNK_PIXELS = 50_000_000  # large photos make for smaller chunks, which bounds memory
_DRIVE_FAULTS = {errno.EIO, errno.ENODEV, errno.ENXIO, errno.ESTALE, errno.ENOTCONN, errno.EHOSTDOWN}


@dataclass
class _Decoded:
    item: Item
    inputs: Inputs = field(default_factory=dict)
    stamps: list[str | None] = field(default_factory=list)
    error: VisprogError | None = None  # why it has no inputs
    drive_fault: bool = False
    like: Item | None = None  # an earlier frame that it barely differs from


def work(items: Iterable[Item], task: Task) -> Generator[Record, None, None]:
    """A record for each item, in order. A fault of the machine or of an endpoint is raised."""
    answered: dict[Item, Result] = {}  # the last frame that ran, if later frames may share its result
    for chunk in _chunks_ahead(iter(items), task):
        with task.prepare([(each.item, each.inputs) for each in chunk if not (each.error or each.like)]):
            for decoded in chunk:
                yield _record(decoded, task, answered)


def crash_record(item: Item, task: Task, cause: str) -> Record:
    error = f"This item {cause}. Check or convert its image, and run it again with --retry-failed."
    stamps = _stamps(item)[0]
    return _finished(item, _failed(item, error), task, {}, {"stamps": stamps, "crashed": True})


def _chunks_ahead(items: Iterator[Item], task: Task) -> Iterator[list[_Decoded]]:
    size, models = task.chunk, task.engine.models if task.engine else None
    with Reader(models) as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:
        ahead = pool.submit(_decode_chunk, items, size, reader)
        while chunk := ahead.result():
            ahead = pool.submit(_decode_chunk, items, size, reader)
            yield chunk


def _decode_chunk(items: Iterator[Item], size: int, reader: Reader) -> list[_Decoded]:
    chunk: list[_Decoded] = []
    pixels = 0
    while len(chunk) < size and pixels < _CHUNK_PIXELS and (item := next(items, None)):
        chunk.append(decoded := _Decoded(item))
        decoded.stamps, decoded.drive_fault = _stamps(item)  # first, so that a later change is noticed
        try:
            decoded.inputs = reader.open(item) if item.images else {}
            decoded.like = reader.unchanged(item, decoded.inputs) if item.images else None
        except VisprogError as error:
            decoded.error = error
        for image in decoded.inputs.values():
            _ = image.digest  # every cache key needs it, and this thread has the time
            pixels += image.width * image.height
    return chunk


def _stamps(item: Item) -> tuple[list[str | None], bool]:
    """And whether the drive, rather than the file, was at fault."""
    try:
        return [stamp(path) for path in item.images], False
    except OSError as error:
        return [None] * len(item.images), error.errno in _DRIVE_FAULTS


def _record(decoded: _Decoded, task: Task, answered: dict[Item, Result]) -> Record:
    item, inputs = decoded.item, decoded.inputs
    fields: Row = {"stamps": decoded.stamps}
    if decoded.error:
        fields |= {"unavailable": True} if isinstance(decoded.error, Unavailable) else {}
        return _finished(item, _failed(item, decoded.error), task, {}, fields, decoded.drive_fault)
    failure: VisprogError | None
    try:
        if decoded.like in answered:
            shared = reused(answered[decoded.like], decoded.like)
            return _finished(item, shared, task, inputs, fields | {"reused": decoded.like.id})
        result = task.solve(item, inputs)
        if item.time is not None and not decoded.like:
            answered.clear()
            if isinstance(result, Result) and result.status != "error" and not result.drafts:
                answered[item] = result
        failure = result.failure if isinstance(result, Result) else None
        if not isinstance(failure, BackendError):
            stuck = isinstance(failure, StepTimeout) and failure.in_model
            return replace(_finished(item, result, task, inputs, fields), stuck=stuck)
    except (InputError, BackendError) as error:
        result, failure = _failed(item, error), error
    except (VisprogError, MemoryError):
        raise
    except Exception as error:
        failure = InferenceError(f"Unexpected {describe_failure(error)}.")
        result = _failed(item, failure)
    if isinstance(failure, Unavailable):
        # If the item has no question of its own, the others have the same program, and may all fail.
        return _finished(item, result, task, inputs, fields | {"unavailable": True}, not item.question)
    if isinstance(failure, BackendError) and not isinstance(failure, InferenceError):
        raise failure
    suspect = isinstance(failure, InferenceError) and not isinstance(failure, Declined)
    return _finished(item, result, task, inputs, fields, suspect)


def _finished(
    item: Item, result: Result | Trace, task: Task, inputs: Inputs, fields: Row, suspect: bool = False
) -> Record:
    trace = result if isinstance(result, Trace) else result.trace
    fields = task.fields(item, trace) | fields
    fields |= {"orientations": orientations(item)} if inputs else {}
    record = make_record(item, result, fields, task.panels(item, trace, inputs), task.pictures)
    stored, files = record.item, dict(record.files)
    if item.time is not None and inputs and task.pictures and not (stored.reused or is_edit(trace)):
        files[frame_name(item.id)] = inputs["image"].encode(".jpg")  # for coco.json to name
    return replace(record, files=files, suspect=suspect)


def reused(result: Result, frame: Item) -> Result:
    when = clock(frame.time or 0)
    note = f"This frame barely differs from the one at {when}, whose answer and picture are reused."
    changes = {"notes": [*result.trace.notes, note], "seconds": {}}
    return replace(result, trace=result.trace.model_copy(update=changes))


def _failed(item: Item, error: VisprogError | str) -> Trace:
    question, cause = (text.encode(errors="replace").decode() for text in (item.question or "", str(error)))
    return Trace(question=question or None, status="error", error=cause)
