"""A run's reply: whole at its end, or as events while it goes."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ..errors import VisprogError
from .refusals import describe
from .schemas import Job
from .workbench import Tell, Workbench

EVENTS = "application/x-ndjson"
_HEARTBEAT_SECONDS = 5


async def answer(bench: Workbench, http: Request, request: Job, work: Callable[[Tell], str]) -> Response:
    """Queue `work`, which returns a run's id, and reply with that run."""
    return await queued(
        bench, http, request.stream, lambda tell: bench.reply(work(tell), request.trace, request.view)
    )


async def queued(
    bench: Workbench, http: Request, stream: bool, work: Callable[[Tell], BaseModel]
) -> Response:
    """If the client leaves, the work is dropped, or stops when it next tells of its progress."""
    loop, left = asyncio.get_running_loop(), False
    events: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

    def tell(event: dict[str, Any]) -> None:
        if left:
            raise VisprogError("The client left.")
        loop.call_soon_threadsafe(events.put_nowait, event)

    def job() -> str:
        tell({"event": "started"})
        return work(tell).model_dump_json()

    def leave() -> None:
        nonlocal left
        left = True
        done.cancel()

    async def lines() -> AsyncIterator[str]:
        try:
            event: dict[str, Any] | None = {"event": "queued", "ahead": ahead}
            while event:
                yield json.dumps(event) + "\n"
                try:
                    event = await asyncio.wait_for(events.get(), _HEARTBEAT_SECONDS)
                except TimeoutError:
                    event = {"event": "waiting"}
            if error := done.exception():
                yield json.dumps({"event": "error", **describe(error)}) + "\n"
            else:
                yield f'{{"event": "result", "result": {done.result()}}}\n'
        finally:
            leave()

    ahead = bench.worker.load
    done = asyncio.wrap_future(bench.worker.submit(job))
    done.add_done_callback(lambda _: events.put_nowait(None))
    if stream:
        return StreamingResponse(lines(), media_type=EVENTS, headers={"X-Accel-Buffering": "no"})
    disconnect = asyncio.ensure_future(http.receive())  # the body is read, so nothing else can come
    try:
        either: list[asyncio.Future[Any]] = [done, disconnect]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise VisprogError("The client left.")
        return Response(done.result(), media_type="application/json")
    finally:
        disconnect.cancel()
        leave()
