"""The routes that open a batch folder, least confident first, and save corrections to it."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ..batch import Folder, Row, record_correction, reopen
from ..batch.output.folder import is_output_folder
from ..errors import InputError
from .folders import Folders
from .jobs import answer
from .refusals import Refusal
from .schemas import Item, Items, OpenItem, Run
from .workbench import KeptRun, Tell, Workbench

_SEARCH_DEPTH = 3
_FOLDERS_SEARCHED = 2000


class ConfinedFolder(Folder):
    """A batch folder may come from anyone, so the links and paths in it count as part of the request."""

    def __init__(self, folders: Folders, path: str) -> None:
        super().__init__(folders.resolve(path))
        self.folders = folders
        if not is_output_folder(self.path):
            raise InputError(
                f"{self.path} holds no results. Give a folder that visprog batch wrote with --out."
            )
        for link in _links(self.path):
            if not Path(os.path.realpath(link)).is_relative_to(self.path):
                raise Refusal(403, f"{link} is a link that leaves its batch folder. Replace it with a copy.")

    def rows(self) -> Iterator[Row]:
        for row in super().rows():
            for name in (PurePath(str(row.get(field, ""))) for field in ("trace", "output")):
                if name.anchor or ".." in name.parts:
                    raise Refusal(403, f"The item {row['id']} names {name}, outside its batch folder.")
            yield row

    def images(self, item_id: str) -> list[Path]:
        return [self.folders.resolve(path) for path in super().images(item_id)]


def review_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(tags=["Review"])

    @router.get("/batches")
    def list_batches() -> list[str]:
        """The batch folders in the server's folders, down to three levels."""
        return sorted({str(path) for root in bench.folders.roots for path in _batches(root)})

    @router.get("/batches/items")
    def list_items(
        folder: str,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Items:
        """A batch's items: the least confident first, then the failed, then the corrected."""
        items = sorted(map(_item, ConfinedFolder(bench.folders, folder).rows()), key=_urgency)
        corrected = sum(item.corrected for item in items)
        return Items(total=len(items), corrected=corrected, items=items[offset : offset + limit])

    @router.post("/batches/open", response_model=Run)
    async def open_item(request: OpenItem, http: Request) -> Response:
        """Run an item's program again, with its earlier corrections, as a run that can be corrected."""
        return await answer(bench, http, request, partial(_open, bench, request))

    @router.post("/runs/{run}/save")
    async def save_to_batch(run: str) -> Item:
        """Write a corrected run back to the batch item that it was opened from."""
        return await bench.worker.do(partial(_save, bench, bench.runs.get(run)))

    return router


def _open(bench: Workbench, request: OpenItem, _: Tell) -> str:
    folder = ConfinedFolder(bench.folders, request.folder)
    recorded = folder.row(request.id)["answer"]
    result = reopen(folder, request.id, bench.engine)
    if result.answer != recorded:
        result.trace.notes = [
            *result.trace.notes,
            f"The batch's answer was {recorded or 'none'}: this server's models, or the image, differ.",
        ]
    return bench.keep(KeptRun(result, item=(str(folder.path), request.id)))


def _save(bench: Workbench, run: KeptRun) -> Item:
    trace = run.result.trace
    if run.item is None:
        raise InputError("This run is not an item of a batch. Open one with POST /api/batches/open.")
    if not (trace.program_edited or any(step.corrected for step in trace.steps)):
        raise InputError("Nothing in this run was corrected, so there is nothing to save.")
    path, item_id = run.item
    return _item(record_correction(ConfinedFolder(bench.folders, path), item_id, run.result))


def _item(row: Row) -> Item:
    try:
        return Item.model_validate({"corrected": False, **row})
    except ValueError:
        raise InputError(
            f"The row of the item {row['id']} is damaged. Delete it from results.jsonl."
        ) from None


def _urgency(item: Item) -> tuple[bool, bool, float]:
    return item.corrected, item.status == "error", item.confidence or 0.0


def _links(folder: str | Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield entry.path
            elif entry.is_dir():
                yield from _links(entry.path)


def _batches(root: Path) -> Iterator[Path]:
    for parent, children, _ in islice(os.walk(root), _FOLDERS_SEARCHED):
        found = is_output_folder(parent)
        if found:
            yield Path(parent)
        deeper = not found and len(Path(parent).relative_to(root).parts) < _SEARCH_DEPTH
        children[:] = sorted(name for name in children if deeper and not name.startswith("."))
