"""The web application: the pages and the API behind the guard."""

import mimetypes
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from ..engine import Engine
from ..limits import MAX_QUEUED_REQUESTS, MAX_UPLOAD_MB
from .access import Folders, Refusal, check_token
from .api import asking_routes, run_routes
from .auditing import audit_routes
from .guard import Guard
from .learning import SavedExamples, learning_routes
from .review import review_routes
from .running import FolderJobs, file_routes, running_routes
from .schemas import Problem
from .workbench import Workbench

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}


def create_app(
    engine: Engine,
    *,
    examples_file: Path,
    folders: Iterable[str | Path] = (),
    token: str | None = None,
    max_upload_mb: float = MAX_UPLOAD_MB,
    max_queue: int = MAX_QUEUED_REQUESTS,
) -> FastAPI:
    """An ASGI application. From here on, nothing else may use `engine`."""
    for suffix, kind in _TYPES.items():  # Windows's registry may say text/plain, which a browser will not run
        mimetypes.add_type(kind, suffix)
    bench, largest = Workbench(engine, Folders(folders), max_queue), int(max_upload_mb * 1024**2)
    app = FastAPIOffline(  # FastAPI's own /docs loads its script from a CDN
        title="visprog",
        version=version("visprog"),
        description="Ask about images, correct the steps, and review a batch. [Back to the page](./)",
        redoc_url=None,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0},
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unrouted},
    )
    app.add_middleware(Guard, token=check_token(token) if token else None, largest=largest)
    api = APIRouter(
        prefix="/api",
        responses={"4XX": {"model": Problem, "description": "The request is refused."}},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],  # for the schema; Guard checks
    )
    api.include_router(asking_routes(bench, largest))
    api.include_router(run_routes(bench))
    api.include_router(review_routes(bench))
    api.include_router(learning_routes(bench, SavedExamples(engine, examples_file)))
    api.include_router(audit_routes(bench))
    api.include_router(running_routes(jobs := FolderJobs(bench)))
    app.include_router(api)
    app.include_router(file_routes(jobs))
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=_STATIC, packages=[("visprog.report", "assets")]))
    return app


async def _invalid(http: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        raise Refusal(415, "The body must be JSON, sent with 'Content-Type: application/json'.")
    causes = (
        f"{'.'.join(map(str, each['loc'][1:] or each['loc']))[:100]}: {each['msg']}"
        for each in error.errors()[:5]
    )
    raise Refusal(422, f"The request is not valid. {'; '.join(causes)}. The fields are listed at /docs.")


async def _unrouted(http: Request, error: HTTPException) -> Response:
    raise Refusal(error.status_code, f"{http.method} {http.url.path[:200]}: {error.detail}. See /docs.")
