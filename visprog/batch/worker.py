"""Turns items into records, decoding the next images while the models work on these."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from ..engine import Result
from ..engine.inputs import open_inputs
from ..errors import BackendError, InferenceError, InputError, VisprogError
from ..trace import Trace
from .items import Inputs, Item, Task
from .output.records import Record, make_record

_CHUNK_PIXELS = 50_000_000  # large photos make for smaller chunks, which bounds memory

Decoded = tuple[Item, Inputs | VisprogError]


def work(items: Iterable[Item], task: Task) -> Generator[Record, None, None]:
    """A record for each item, in order. A fault of the machine or of an endpoint is raised."""
    for chunk in _chunks_ahead(iter(items), task.chunk):
        with task.prepare([(item, inputs) for item, inputs in chunk if not isinstance(inputs, VisprogError)]):
            for item, inputs in chunk:
                yield _record(item, inputs, task)


def _chunks_ahead(items: Iterator[Item], size: int) -> Iterator[list[Decoded]]:
    with ThreadPoolExecutor(1, "visprog-decode") as pool:
        ahead: Future[list[Decoded]] = pool.submit(_decode_chunk, items, size)
        while chunk := ahead.result():
            ahead = pool.submit(_decode_chunk, items, size)
            yield chunk


def _decode_chunk(items: Iterator[Item], size: int) -> list[Decoded]:
    chunk: list[Decoded] = []
    pixels = 0
    while len(chunk) < size and pixels < _CHUNK_PIXELS and (item := next(items, None)):
        try:
            inputs = open_inputs(item.images) if item.images else {}
        except VisprogError as error:
            chunk.append((item, error))
            continue
        for image in inputs.values():
            _ = image.digest  # every cache key needs it, and this thread has the time
            pixels += image.width * image.height
        chunk.append((item, inputs))
    return chunk


def _record(item: Item, inputs: Inputs | VisprogError, task: Task) -> Record:
    result: Result | Trace
    failure: VisprogError | None
    if isinstance(inputs, VisprogError):
        result, failure, inputs = _failed(item, inputs), None, {}
    else:
        try:
            result = task.solve(item, inputs)
            failure = result.failure if isinstance(result, Result) else None
        except (InputError, InferenceError) as error:
            result, failure = _failed(item, error), error
    suspect = isinstance(failure, InferenceError)
    if isinstance(failure, BackendError) and not suspect:
        raise failure
    trace = result if isinstance(result, Trace) else result.trace
    return make_record(item, result, task.fields(item, trace), task.panels(item, trace, inputs), suspect)


def _failed(item: Item, error: VisprogError) -> Trace:
    question, cause = (text.encode(errors="replace").decode() for text in (item.question or "", str(error)))
    return Trace(question=question or None, status="error", error=cause)
