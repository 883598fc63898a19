"""Turns items into records, decoding the next images while the models work on these."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from .. import errors
from ..engine import Result
from ..errors import BackendError, InferenceError, InputError, VisprogError
from ..registry.registry import describe_failure
from ..report.privacy import is_edit
from ..trace import Trace
from .inputs.reading import Reader, orientations
from .items import Inputs, Item, Task
from .output.records import Record, make_record, reused
from .stamps import restamp
from .store.item import frame_name

_CHUNK_PIXELS = 50_000_000  # large photos make for smaller chunks, which bounds memory


class _Decoded:
    def __init__(self, item: Item) -> None:
        self.item = item
        self.stamps = [restamp(path, None) for path in item.images]  # first, so that a later change shows
        self.inputs: Inputs = {}
        self.error: VisprogError | None = None  # why it has no inputs
        self.like: Item | None = None  # an earlier frame that it barely differs from


def work(items: Iterable[Item], task: Task) -> Generator[Record, None, None]:
    """A record for each item, in order. A fault of the machine or of an endpoint is raised."""
    answered: dict[Item, Result] = {}  # the last frame that ran, if later frames may share its result
    items = iter(items)
    with Reader(task.engine.models) as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:
        ahead = pool.submit(_decode_chunk, items, task.chunk, reader)
        while chunk := ahead.result():
            ahead = pool.submit(_decode_chunk, items, task.chunk, reader)
            with task.prepare([(each.item, each.inputs) for each in chunk if not (each.error or each.like)]):
                yield from (_run(each, task, answered) for each in chunk)


def crash_record(item: Item, task: Task, cause: str) -> Record:
    error = f"This item {cause}. Check or convert its image, and run it again with --retry-failed."
    return _record(_Decoded(item), task, InputError(error), crashed=True)


def _decode_chunk(items: Iterator[Item], size: int, reader: Reader) -> list[_Decoded]:
    chunk: list[_Decoded] = []
    pixels = 0
    while len(chunk) < size and pixels < _CHUNK_PIXELS and (item := next(items, None)):
        chunk.append(decoded := _Decoded(item))
        try:
            decoded.inputs = reader.open(item) if item.images else {}
            decoded.like = reader.unchanged(item, decoded.inputs)
        except VisprogError as error:
            decoded.error = error
        for image in decoded.inputs.values():
            _ = image.digest  # every cache key needs it, and this thread has the time
            pixels += image.width * image.height
    return chunk


def _run(decoded: _Decoded, task: Task, answered: dict[Item, Result]) -> Record:
    item, like = decoded.item, decoded.like
    if decoded.error:
        return _record(decoded, task, decoded.error)
    try:
        if like in answered:
            return _record(decoded, task, reused(answered[like], like), reused=like.id)
        result = task.solve(item, decoded.inputs)
        if item.time is not None and not like:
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


def _record(decoded: _Decoded, task: Task, outcome: Result | Trace | VisprogError, **more: object) -> Record:
    item, inputs = decoded.item, decoded.inputs
    failure = outcome.failure if isinstance(outcome, Result) else outcome
    unavailable = isinstance(failure, errors.Unavailable)
    if isinstance(failure, BackendError) and not (unavailable or isinstance(failure, InferenceError)):
        raise failure  # every other item would meet it too
    if isinstance(outcome, VisprogError):
        asked, cause = (
            text.encode(errors="replace").decode() for text in (item.question or "", str(outcome))
        )
        outcome = Trace(question=asked or None, status="error", error=cause)
    trace = outcome if isinstance(outcome, Trace) else outcome.trace
    fields = task.fields(item, trace) | more  # first, since a panel may show what they work out
    turns = orientations(item) if inputs else []
    fields |= {"stamps": decoded.stamps, "unavailable": unavailable, "orientations": turns}
    record = make_record(item, outcome, fields, task.panels(item, trace, inputs), task.pictures)
    if item.time is not None and inputs and task.pictures and not (record.item.reused or is_edit(trace)):
        record.files[frame_name(item.id)] = inputs["image"].encode(".jpg")  # for coco.json to name
    record.stuck = isinstance(failure, errors.StepTimeout) and failure.in_model
    model_failed = isinstance(failure, InferenceError) and not isinstance(failure, errors.Declined)
    # With no question of its own, an item has the program of all the others, and so needs what they need.
    record.suspect = not decoded.error and (model_failed or (unavailable and not item.question))
    return record
