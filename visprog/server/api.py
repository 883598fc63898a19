"""The routes that ask, correct and download, and their replies: whole at the end, or as events."""

import asyncio
import io
import json
import tempfile
import zipfile
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from ..engine import Result
from ..errors import InputError, VisprogError
from ..language import format_step
from ..report import concealed, render_view
from ..report.marks import marked_picture
from ..runtime import model_records
from ..values import Image, Video
from . import schemas
from .access import Refusal
from .schemas import Job, Run
from .workbench import Tell, Workbench, stored_trace
from .worker import describe

_HEARTBEAT_SECONDS = 5
Anyway = Annotated[bool, Query(description="Hand over an edit that may still show what was to be hidden.")]
_FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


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
        return StreamingResponse(
            lines(), media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"}
        )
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


def asking_routes(bench: Workbench, largest: int) -> APIRouter:
    router = APIRouter(tags=["Asking"])

    @router.post("/ask", response_model=Run)
    async def ask(request: schemas.Ask, http: Request) -> Response:
        """Plan a program for a question, and run it. A failed run is still a run, with the status error."""
        return await answer(bench, http, request, partial(bench.ask, request))

    @router.post("/run", response_model=Run)
    async def run_program(request: schemas.RunProgram, http: Request) -> Response:
        """Run a program, with no planner."""
        return await answer(bench, http, request, partial(bench.run, request))

    @router.post("/restore", response_model=Run)
    async def restore(request: schemas.Restore, http: Request) -> Response:
        """Run a trace's program again, with its corrections, as a run that can be corrected further."""
        return await answer(bench, http, request, partial(bench.restore, request))

    @router.post("/view")
    def view_trace(request: schemas.Stored) -> dict[str, str]:
        """A trace as HTML, as the page shows it. No model loads, and it does not wait in the queue."""
        return render_view(stored_trace(request.stored))

    @router.post("/images", openapi_extra=_FILE_BODY)
    async def upload_image(
        http: Request, name: Annotated[str, Query(max_length=255)] = "image"
    ) -> schemas.Upload:
        """Keep an image or a video for later. The body is the file itself. A video's name needs a suffix."""
        if http.headers.get("content-type", "").startswith("multipart/"):
            raise InputError("Send the file itself as the body, not a form: curl --data-binary @photo.jpg")
        return await bench.decoder.do(partial(bench.upload, await http.body(), name))

    @router.post("/check")
    def check_program(request: schemas.Check) -> schemas.Checked:
        """Validate a program. No model loads, and it does not wait in the queue."""
        program = bench.engine.check(request.program, request.images)
        return schemas.Checked(steps=[format_step(step) for step in program.steps])

    @router.get("/modules")
    def list_modules() -> list[schemas.ModuleEntry]:
        """The modules that a program can call."""
        return bench.modules()

    @router.get("/status")
    def status() -> schemas.ServerStatus:
        """The server's models, folders and limits."""
        models = bench.engine.models
        records = model_records(models, [*models.choices, *models.given])
        return schemas.ServerStatus(
            version=version("visprog"),
            jobs=bench.worker.load,
            models={role: record.model or record.backend for role, record in records.items()},
            folders=[str(root) for root in bench.folders.roots],
            limits={"upload_bytes": largest, "queue": bench.worker.most_waiting, "runs": bench.runs.most},
        )

    return router


def run_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(prefix="/runs/{run}", tags=["Runs"])

    def finished(run: str, anyway: bool) -> Result:
        result = bench.runs.get(run).result
        if result.trace.held and not anyway:
            raise Refusal(409, f"{result.doubt} Look at its report, then correct it or add anyway=true.")
        return result.accept()

    def images_of(run: str, anyway: bool) -> list[Image]:
        if images := finished(run, anyway).images:
            return images
        raise InputError("This run's result is not an image. For its evidence, get /marked.")

    @router.get("")
    def read_run(run: str, trace: bool = False) -> Run:
        """A recent run."""
        return bench.reply(run, trace)

    @router.post("/rerun", response_model=Run)
    async def rerun(run: str, request: schemas.Rerun, http: Request) -> Response:
        """Correct a run. Only the steps that the change affects run again, in a new run with a new id."""
        return await answer(bench, http, request, partial(bench.rerun, run, request))

    @router.post("/undo", response_model=Run)
    async def undo(run: str, request: Job, http: Request) -> Response:
        """The run as it was before its last correction, with a new id."""
        return await answer(bench, http, request, partial(bench.undo, run))

    @router.post("/illustrate", response_model=Run)
    async def illustrate(run: str, request: schemas.Illustrate, http: Request) -> Response:
        """Add masks of the objects that the explanation names to the run's trace."""

        def add_masks(_: Tell) -> str:
            bench.runs.get(run).result.illustrate(request.heat_maps)
            return run

        return await answer(bench, http, request, add_masks)

    @router.get("/report", response_class=Response)
    async def download_report(run: str, originals: bool = False) -> Response:
        """The HTML report, one file. An edit's shows only edited pictures, unless `originals` is set.

        It waits in the queue, as its masks need a model.
        """
        report = partial(bench.runs.get(run).result.report, originals=originals)
        return _download(await bench.worker.do(report), "report.html", "text/html")

    @router.get("/trace", response_class=Response)
    def download_trace(run: str, originals: bool = False) -> Response:
        """The trace, which `visprog report` renders. What an edit hid is in it only with `originals`."""
        trace = bench.runs.get(run).result.trace
        trace = concealed(trace) if trace.hides and not originals else trace
        return _download(trace.model_dump_json(), "trace.json", "application/json")

    @router.get("/image", response_class=Response)
    async def download_image(
        run: str,
        format: Literal["png", "jpeg", "webp"] = "png",
        index: Annotated[int, Query(ge=0)] = 0,
        anyway: Anyway = False,
    ) -> Response:
        """The result, when it is an image, at full resolution and without metadata. `index` picks one."""
        images = images_of(run, anyway)
        if index >= len(images):
            raise InputError(f"The index must be from 0 to {len(images) - 1}, not {index}.")
        data = await bench.decoder.do(partial(images[index].encode, f".{format}"))
        return _download(data, f"image.{format}", f"image/{format}")

    @router.get("/images", response_class=Response)
    async def download_images(run: str, anyway: Anyway = False) -> Response:
        """Every image of the result, as PNG files in a ZIP archive."""
        data = await bench.decoder.do(partial(_archive, images_of(run, anyway)))
        return _download(data, "images.zip", "application/zip")

    @router.get("/clip", response_class=Response)
    async def download_clip(run: str, anyway: Anyway = False) -> Response:
        """The result, when it is a video, as MP4. It waits in the queue, as each frame is edited now."""
        video = images_of(run, anyway)[0]
        if not isinstance(video, Video):
            raise InputError("This run's result is not a video. Get /image.")
        return _download(await bench.worker.do(partial(_encoded, video)), "clip.mp4", "video/mp4")

    @router.get("/marked", response_class=Response)
    def download_marked_image(run: str, anyway: Anyway = False) -> Response:
        """The image, with the objects behind the answer drawn on it."""
        data = marked_picture(finished(run, anyway).trace)
        return _download(data, "marked.jpg", "image/jpeg")

    return router


def _encoded(video: Video) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        video.save(path := Path(folder, "clip.mp4"))
        return path.read_bytes()


def _archive(images: Sequence[Image]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for n, image in enumerate(images, 1):  # numbered, as two inputs may share a name
            stem = PurePath(image.name.replace("\\", "/")).stem.encode(errors="replace").decode()
            archive.writestr(f"{n}-{stem}.png", image.encode())
    return buffer.getvalue()


def _download(content: str | bytes, name: str, kind: str) -> Response:
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
