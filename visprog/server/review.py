"""The routes that open a batch folder, least confident first, and accept or correct its items."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ..audit import Audit
from ..batch import Folder, Review, Row, reopen, version_of
from ..batch.items import is_reviewed
from ..batch.output.folder import is_output_folder
from ..batch.review import urgency
from ..errors import InputError
from ..teaching import engine_for, last_round
from .folders import Folders
from .jobs import answer
from .refusals import Refusal
from .schemas import Accept, Item, Items, Learned, OpenItem, Run
from .workbench import KeptRun, OpenedItem, Tell, Workbench, stored_trace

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
        with os.scandir(
            self.path
        ) as entries:  # those further down are many, and are checked as they are used
            for entry in entries:
                self.file(entry.name)

    def file(self, name: str | Path) -> Path:
        path = super().file(name)
        if not Path(os.path.realpath(path)).is_relative_to(self.path):
            raise Refusal(403, f"A link leads {path} out of its batch folder. Replace the link with a copy.")
        return path

    def screen(self, row: Row) -> Row:
        for name in (PurePath(str(row.get(field, ""))) for field in ("trace", "output")):
            if name.anchor or ".." in name.parts:
                raise Refusal(403, f"The item {row['id']} names {name}, outside its batch folder.")
        return row

    def images(self, item_id: str) -> list[Path]:
        return [self.folders.resolve(path) for path in super().images(item_id)]

    def export_folder(self) -> Path | None:
        export = super().export_folder()
        if export and not self.folders.holds(export):
            raise Refusal(
                403, f"A change to this batch writes to {export}. Start the server with --folder for it."
            )
        return export

    def review(self) -> Review:
        """Refused before anything has changed, if a change could not be finished."""
        self.export_folder()
        return Review(self)


def review_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(tags=["Review"])

    def opened(run: str) -> tuple[Review, OpenedItem]:
        item = bench.runs.get(run).item
        if item is None:
            raise InputError("This run is not an item of a batch. Open one with POST /api/batches/open.")
        return ConfinedFolder(bench.folders, item.folder).review(), item

    @router.get("/batches")
    def list_batches() -> list[str]:
        """The batch folders in the server's folders, down to three levels. Evaluations are left out."""
        found = {path for root in bench.folders.roots for path in _batches(root)}
        return sorted(str(path) for path in found if not _is_evaluation(path))

    @router.get("/batches/items")
    def list_items(
        folder: str,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        sample: bool = False,
        id: str | None = None,
    ) -> Items:
        """A batch's items: those that need a second look, the least confident, the failed, then the reviewed.

        `sample` lists the audit's sample instead, in the order of drawing, and `id` only that item.
        """
        batch = ConfinedFolder(bench.folders, folder)
        rows = {row["id"]: row for row in batch.rows()}
        if id is not None:
            listed = [batch.find(id)]
        elif sample:
            listed = [rows[drawn.id] for drawn in Audit(batch).sample() if drawn.id in rows]
        else:
            try:
                listed = sorted(rows.values(), key=urgency)
            except TypeError:
                listed = [row for row in rows.values() if _item(row)]  # which names the damaged one
        learned = last_round(batch)
        return Items(
            total=len(rows),
            corrected=sum(bool(row.get("corrected")) for row in rows.values()),
            reviewed=sum(map(is_reviewed, rows.values())),
            editable=batch.job["kind"] == "batch",
            learned=Learned(**learned.to_dict()) if learned else None,
            items=[_item(row) for row in listed[offset : offset + limit]],
        )

    @router.post("/batches/open", response_model=Run)
    async def open_item(request: OpenItem, http: Request) -> Response:
        """Run an item's program again, with its earlier corrections, as a run that can be corrected."""
        return await answer(bench, http, request, partial(_open, bench, request))

    @router.post("/runs/{run}/save")
    def save_to_batch(run: str) -> Item:
        """Write a corrected run back to its batch item. It gets 409 if someone else has changed the item."""
        review, item = opened(run)
        return _changed(item, review.save(item.id, bench.runs.get(run).result, item.version))

    @router.post("/runs/{run}/accept")
    def accept_item(run: str, request: Accept) -> Item:
        """Mark the run's batch item as right."""
        review, item = opened(run)
        row, seen = review.folder.find(item.id), bench.runs.get(run).result.answer
        if request.accepted and version_of(row) == item.version and row["answer"] != seen:
            raise InputError(
                f"The batch's answer is {row['answer'] or 'none'}, not this run's. Save a correction instead."
            )
        return _changed(item, review.accept(item.id, item.version, request.accepted))

    @router.post("/runs/{run}/revert")
    def take_back(run: str) -> Item:
        """Take back every saved correction of the run's batch item."""
        review, item = opened(run)
        return _changed(item, review.revert(item.id, item.version))

    return router


def _open(bench: Workbench, request: OpenItem, _: Tell) -> str:
    folder = ConfinedFolder(bench.folders, request.folder)
    row, engine = folder.find(request.id), engine_for(folder, bench.engine, request.id)
    result, version = reopen(folder, request.id, engine), version_of(row)
    if request.stored and result.execution:
        result = engine.restore(stored_trace(request.stored), *result.execution.images.values())
        version = request.version or version
    elif result.answer != row["answer"]:
        result.trace.notes = [
            *result.trace.notes,
            f"The batch's answer was {row['answer'] or 'none'}: this server's models, or the image, differ.",
        ]
    return bench.keep(KeptRun(result, engine, item=OpenedItem(str(folder.path), request.id, version)))


def _changed(item: OpenedItem, row: Row) -> Item:
    item.version = version_of(row)
    return _item(row)


def _item(row: Row) -> Item:
    try:
        return Item.model_validate(row | {"version": version_of(row)})
    except ValueError:
        raise InputError(
            f"The row of the item {row['id']} is damaged. Delete it from results.jsonl."
        ) from None


def _is_evaluation(path: Path) -> bool:
    try:
        return Folder(path).job["kind"] != "batch"
    except InputError:  # opening it will say what is wrong
        return False


def _batches(root: Path) -> Iterator[Path]:
    for parent, children, _ in islice(os.walk(root), _FOLDERS_SEARCHED):
        found = is_output_folder(parent)
        if found:
            yield Path(parent)
        deeper = not found and len(Path(parent).relative_to(root).parts) < _SEARCH_DEPTH
        children[:] = sorted(name for name in children if deeper and not name.startswith("."))
