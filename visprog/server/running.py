"""The routes that run a question over a folder in the background, and hand out the files that it leaves."""

import hashlib
import re
import secrets
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..batch import Tally, run_batch
from ..batch.engines import is_own
from ..batch.inputs.sources import find_items
from ..batch.output.export import export_folder
from ..errors import InputError
from ..planner import checked_question
from ..search.question import plan_search
from ..values import Type
from .refusals import Refusal, describe
from .review import batch_at
from .schemas import Request
from .workbench import Workbench

RUNS = "visprog-runs"  # within the folder of photos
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


class InFolder(Request):
    folder: str = Field(description="The batch folder.")


class Progress(BaseModel):
    folder: str = Field(description="The batch folder.")
    files: str = Field(description=f"The address of its files and of {_EXPORT}. It needs no token.")
    running: bool
    done: int
    total: int = Field(description="0 until the first item is done.")
    error: str | None = Field(description="Why it stopped, if not by request.")


@dataclass
class _Job:
    folder: str
    key: str = field(default_factory=secrets.token_urlsafe)
    running: bool = False
    stopping: bool = False
    done: int = 0
    total: int = 0
    error: str | None = None

    def progress(self) -> Progress:
        return Progress(files=f"files/{self.key}/", **vars(self))


class FolderJobs:
    """A job shares the engine's thread, and makes way for any request that waits for it."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.jobs: dict[str, _Job] = {}
        self._starting = threading.Lock()

    def at(self, folder: str) -> _Job:
        path = folder if folder in self.jobs else str(batch_at(self.bench, folder).path)
        return self.jobs.setdefault(path, _Job(path))

    def start(self, request: Start) -> _Job:
        engine, folders, question = self.bench.engine, self.bench.folders, checked_question(request.question)
        photos = folders.resolve(request.photos)
        if not photos.is_dir():
            raise InputError(f"{photos} is a file. Give the folder that holds the photos.")
        words = "-".join(re.findall(r"\w+", f"{'search ' * request.search}{question}".lower()))[:50]
        out = photos / RUNS / f"{words}-{hashlib.sha256(question.encode()).hexdigest()[:4]}"
        for path in (out, *(image for item in find_items([photos], None).items for image in item.images)):
            if not folders.holds(path):
                raise Refusal(
                    403, f"A link leads {path} out of the server's folders. Replace it with a copy."
                )
        plan = plan_search(engine, question, None) if request.search else engine.plan(question)
        plan.refuse_if_declined()
        run = partial(
            run_batch,
            inputs=[photos],
            question=question,
            program=plan.program.source if request.search else None,
            export=f"{out}-export" if plan.program.type is Type.IMAGE else None,
        )
        return self.begin(self.jobs.setdefault(str(out), _Job(str(out))), run)

    def resume(self, folder: str) -> _Job:
        batch = batch_at(self.bench, folder).review().folder
        if not is_own(batch.spec, self.bench.engine.settings):
            raise Refusal(403, "This job was started elsewhere. Resume it with the command visprog batch.")
        return self.begin(self.at(folder), partial(run_batch, inputs=[]))

    def begin(self, job: _Job, run: Callable[..., Tally]) -> _Job:
        with self._starting:
            job.stopping, job.error = False, None
            if not job.running:
                job.running = True
                threading.Thread(target=self._drive, args=(job, run), daemon=True).start()
        return job

    def _drive(self, job: _Job, run: Callable[..., Tally]) -> None:
        worker, unfinished = self.bench.worker, True

        def on_item(done: int, total: int) -> bool:
            job.done, job.total = done, total
            return job.stopping or worker.load > 1

        stretch = partial(run, self.bench.engine, out=job.folder, progress=False, on_item=on_item)
        while unfinished and not job.stopping:
            try:
                unfinished = worker.submit(stretch).result().stopped
            except Exception as error:
                if describe(error)["code"] != 429:
                    job.error = describe(error)["error"]
                    break
                time.sleep(_RETRY_SECONDS)
        job.running = False


def running_routes(jobs: FolderJobs) -> APIRouter:
    router = APIRouter(prefix="/batches", tags=["Folders"])

    @router.post("/start")
    async def start(request: Start) -> Progress:
        """Plan a question, and run it on every photo of a folder. An edit is also exported."""
        return (await jobs.bench.worker.do(partial(jobs.start, request))).progress()

    @router.get("/progress")
    def read_progress(folder: str) -> Progress:
        """How far a job that this server runs has come."""
        return jobs.at(folder).progress()

    @router.post("/stop")
    def stop(request: InFolder) -> Progress:
        """Stop a job after its current photo."""
        job = jobs.at(request.folder)
        job.stopping = True
        return job.progress()

    @router.post("/resume")
    def resume(request: InFolder) -> Progress:
        """Go on with a job, and take in the photos that are new or have changed."""
        return jobs.resume(request.folder).progress()

    return router


def file_routes(jobs: FolderJobs) -> APIRouter:
    """A link cannot carry the token, so the address itself, which only the API gives out, is the secret."""
    router = APIRouter(include_in_schema=False)

    @router.get("/files/{key}/{name:path}")
    def read_file(key: str, name: str) -> Response:
        job = next((job for job in list(jobs.jobs.values()) if job.key == key), None)
        if job is None:
            raise Refusal(
                404, "This address has expired. Open the job in the page, and follow its link again."
            )
        batch = batch_at(jobs.bench, job.folder)
        if "/" not in name and batch.kind == "batch":
            batch.review().flush()
        if name == _EXPORT and (export := export_folder(batch)):
            return StreamingResponse(_zipped(export), media_type="application/zip")
        if not batch.file(name).is_file():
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
