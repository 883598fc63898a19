"""The routes that run a question over a folder in the background, and hand out the files that it leaves."""

import hashlib
import re
import secrets
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..batch import run_batch
from ..batch.engines import is_own
from ..batch.inputs.sources import find_items
from ..batch.output.export import export_folder
from ..batch.store.database import DATABASE
from ..errors import InputError
from ..planner import checked_question
from ..search import Search
from ..values import Type
from .access import Refusal
from .review import batch_at
from .schemas import InBatch, Request
from .workbench import Workbench
from .worker import describe

RUNS = "visprog-runs"  # within the folder of photos
_SEARCH = "search."  # begins the name of a search's folder, and can begin no other's
_EXPORT = "export.zip"
_RETRY_SECONDS = 1
_CHUNK = 2**20
# A batch folder may come from anyone, so its pages get an origin of their own, which cannot reach the API.
_SANDBOX = {
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads allow-popups; default-src 'none'; "
    "script-src 'self' 'unsafe-inline'; style-src 'unsafe-inline'; img-src 'self' data:"
}


class Start(Request):
    photos: str = Field(description=f"A folder. The results go into {RUNS} within it.")
    question: str = Field(description="For each photo. The same one resumes its job.")
    search: bool = Field(default=False, description="It describes the photos to find.")


class Progress(BaseModel):
    """A folder's job, and how far this server has come with it."""

    folder: str = Field(description="The batch folder.")
    files: str = Field(description=f"The address of its files and of {_EXPORT}. It needs no token.")
    running: bool = False
    stage: str = Field(default="", description="What it does before the first item.")
    done: int = 0
    total: int = Field(default=0, description="0 until the first item is done.")
    error: str | None = Field(default=None, description="Why it stopped, if not by request.")
    request: Start | None = Field(default=None, description="If this server started it.")
    stopping: bool = False


class FolderJobs:
    """A job shares the engine's thread, and makes way for any request that waits for it."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.jobs: dict[str, Progress] = {}
        self._running = threading.Lock()

    def at(self, folder: str) -> Progress:
        return self.jobs.get(folder) or self._job(batch_at(self.bench, folder).path)

    def _job(self, out: Path) -> Progress:
        job = Progress(folder=str(out), files=f"files/{secrets.token_urlsafe()}/")
        return self.jobs.setdefault(job.folder, job)

    def start(self, request: Start) -> Progress:
        engine, folders, question = self.bench.engine, self.bench.folders, checked_question(request.question)
        photos = folders.resolve(request.photos)
        if not photos.is_dir():
            raise InputError(f"{photos} is a file. Give the folder that holds the photos.")
        words = _SEARCH * request.search + "-".join(re.findall(r"\w+", question.lower()))[:50]
        out = photos / RUNS / f"{words}-{hashlib.sha256(question.encode()).hexdigest()[:4]}"
        for path in (out, *(image for item in find_items([photos], None).items for image in item.images)):
            if not folders.holds(path):
                raise Refusal(
                    403, f"A link leads {path} out of the server's folders. Replace it with a copy."
                )
        search = Search(engine, [photos], question=question) if request.search else None
        plan = search.plan if search else engine.plan(question)
        plan.refuse_if_declined()
        job = self._job(out)
        job.request = request
        program = plan.program.source if search else None
        export = f"{out}-export" if plan.program.type is Type.IMAGE else None
        return self._begin(job, search, inputs=[photos], question=question, program=program, export=export)

    def resume(self, folder: str) -> Progress:
        job, engine = self.at(folder), self.bench.engine
        if job.request:
            return self.start(job.request)
        batch = batch_at(self.bench, folder).review().folder
        if not is_own(batch.spec, engine.settings):
            raise Refusal(403, "This job was started elsewhere. Resume it with the command visprog batch.")
        is_search = batch.path.name.startswith(_SEARCH)
        search = Search(engine, [batch.spec.root], program=batch.program) if is_search else None
        return self._begin(job, search, inputs=[])

    def _begin(self, job: Progress, search: Search | None, **batch: Any) -> Progress:
        with self._running:
            job.stopping, job.error = False, None
            if not job.running:
                job.running, job.stage, job.total = True, "Starting…", 0
                threading.Thread(target=self._drive, args=(job, search, batch), daemon=True).start()
        return job

    def _drive(self, job: Progress, search: Search | None, batch: dict[str, Any]) -> None:
        engine, worker = self.bench.engine, self.bench.worker
        survey = search.survey() if search else iter(())

        def must_pause(done: int, total: int) -> bool:
            job.done, job.total = done, total
            return job.stopping or worker.load > 1

        def stretch() -> bool:
            """Work until something else needs the engine. Returns whether any work is left."""
            for _ in survey:
                job.stage = "Looking over the photos, to check the likeliest first…"
                if must_pause(0, 0):
                    return True
            first = [item.id for item in search.order()] if search else []
            how: dict[str, Any] = {"first": first, "progress": False, "on_item": must_pause}
            return run_batch(engine, out=job.folder, **batch, **how).stopped

        unfinished = True
        while True:
            with self._running:  # or a resume could come between the decision to end and the end
                if job.stopping or not unfinished:
                    job.running = False
                    return
            try:
                unfinished = worker.submit(stretch).result()
            except Exception as error:
                if (problem := describe(error))["code"] == 429:
                    time.sleep(_RETRY_SECONDS)
                else:
                    job.error, unfinished = problem["plain"], False


def running_routes(jobs: FolderJobs) -> APIRouter:
    router = APIRouter(prefix="/batches", tags=["Folders"])

    @router.post("/start")
    async def start(request: Start) -> Progress:
        """Plan a question, and run it on every photo of a folder. An edit is also exported."""
        return await jobs.bench.worker.do(partial(jobs.start, request))

    @router.get("/progress")
    def read_progress(folder: str) -> Progress:
        """How far a job that this server runs has come."""
        return jobs.at(folder)

    @router.post("/stop")
    def stop(request: InBatch) -> Progress:
        """Stop a job after its current photo."""
        job = jobs.at(request.folder)
        job.stopping = True
        return job

    @router.post("/resume")
    async def resume(request: InBatch) -> Progress:
        """Go on with a job, and take in the photos that are new or have changed."""
        return await jobs.bench.worker.do(partial(jobs.resume, request.folder))

    return router


def file_routes(jobs: FolderJobs) -> APIRouter:
    """A link cannot carry the token, so the address itself, which only the API gives out, is the secret."""
    router = APIRouter(include_in_schema=False)

    @router.get("/files/{key}/{name:path}")
    def read_file(key: str, name: str) -> Response:
        known = {job.files: job.folder for job in list(jobs.jobs.values())}
        if not (folder := known.get(f"files/{key}/")):
            raise Refusal(404, "This address has expired. Open the job in the page, and follow its link.")
        batch = batch_at(jobs.bench, folder)
        if "/" not in name and batch.kind == "batch":
            batch.review().flush()
        if name == _EXPORT and (export := export_folder(batch)):
            return StreamingResponse(_zipped(export), media_type="application/zip")
        # Opening and closing the database as a file would drop this process's locks on it.
        if not batch.file(name).is_file() or DATABASE in batch.file(name).resolve().name.lower():
            raise Refusal(404, f"The job has no {name[:200]} yet. Let it run, and try again.")
        return FileResponse(batch.file(name), headers=_SANDBOX)

    return router


def _zipped(folder: Path) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in sorted(folder.rglob("*")):
                if path.is_file() and not path.is_symlink() and not path.name.startswith("."):
                    archive.write(path, path.relative_to(folder))
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK), b"")
