"""The routes that open a batch folder, least confident first, and accept or correct its items."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from ..audit import Audit
from ..batch import Folder, Review, Row, StoredItem, engine_for, reopen
from ..batch.engines import is_own
from ..batch.output.export import export_folder, kept_out
from ..batch.review import urgency
from ..batch.stamps import content_of, same_content, stamp
from ..batch.store.folder import is_output_folder
from ..batch.store.item import file_stem
from ..errors import InputError
from ..settings import Settings
from ..teaching import last_round
from ..teaching.labels.reviewed import phrase_of
from . import schemas
from .access import Folders, Refusal
from .api import answer
from .schemas import ForPages, Run
from .workbench import KeptRun, OpenedItem, Tell, Workbench, stored_trace

_SEARCH_DEPTH = 3
_FOLDERS_SEARCHED = 2000


class OpenItem(schemas.Job, schemas.InBatch):
    id: str = Field(description="The item's id.")
    stored: dict[str, Any] | None = Field(
        default=None, description="The trace of a run of this item, to go on with its unsaved corrections."
    )
    version: str | None = Field(default=None, description="With `stored`: the item's version at that time.")


class Accept(schemas.Request):
    accepted: bool = Field(default=True, description="False withdraws it.")


class Item(BaseModel):
    """An item of a batch."""

    id: str
    status: str
    answer: str | None
    confidence: float | None
    error: ForPages | None
    corrected: bool
    accepted: bool
    taken_back: bool = Field(description="Its corrections were taken back, which `unrevert` undoes.")
    gone: bool = Field(description="Its input is gone, so it is in no total.")
    held: bool = Field(description="It stays out of the export until it is accepted.")
    original_answer: str | None = Field(description="Before it was corrected.")
    second_look: list[ForPages] = Field(description="Reasons to look at it, whatever its confidence.")
    thumbnail: str | None = Field(description="A path within the batch folder.")
    version: str = Field(description="It differs after each change.")


class ChangedAnswer(BaseModel):
    id: str
    before: str | None
    after: str | None


class Learned(BaseModel):
    """A round of learning from a batch's reviewed items."""

    summary: ForPages
    rerun: int = Field(description="How many items ran again.")
    changes: list[ChangedAnswer]
    label_next: list[str] = Field(description="The ids of the items that are most worth reviewing now.")


class Items(BaseModel):
    question: str = Field(description="Or else the program.")
    answer: list[ForPages] = Field(description="For the whole folder, in sentences.")
    total: int = Field(description="The items that have finished.")
    expected: int = Field(description="The items that there will be.")
    listed: int = Field(description="The items that the request's filter gives.")
    finished: bool
    corrected: int
    reviewed: int = Field(description="Corrected or accepted.")
    edit: bool
    export: str | None = Field(description="The folder that the edits are published to.")
    held: int = Field(description="The items that stay out of the export until they are accepted.")
    editable: bool = Field(description="False for an evaluation.")
    learnable: bool
    auditable: bool
    learned: Learned | None = Field(description="The round of learning that can be undone.")
    items: list[Item] = Field(description="Least confident first.")


class ConfinedFolder(Folder):
    """A batch folder may come from anyone, so the links and paths in it count as part of the request.

    Given the server's `settings`, a job that was run on this machine reaches its photos and export anywhere.
    """

    def __init__(self, folders: Folders, path: str, settings: Settings | None = None) -> None:
        super().__init__(folders.resolve(path))
        self.folders = folders
        if not is_output_folder(self.path):
            raise InputError(
                f"{self.path} holds no results. Give a folder that visprog batch wrote with --out."
            )
        with os.scandir(self.path) as entries:  # deeper ones are many, and are checked when used
            for entry in entries:
                self.file(entry.name)
        self._own = settings is not None and is_own(self.spec, settings)

    def file(self, name: str | Path) -> Path:
        path = super().file(name)
        if not Path(os.path.realpath(path)).is_relative_to(self.path):
            raise Refusal(403, f"A link leads {path} out of its batch folder. Replace the link with a copy.")
        return path

    def images(self, item_id: str) -> list[Path]:
        """A file whose content the job has recorded is one that its maker had already."""
        paths, stamps = super().images(item_id), self.item(item_id).stamps or []
        return [
            path if self._own or _has_content(path, stamps[n : n + 1]) else self.folders.resolve(path)
            for n, path in enumerate(paths)
        ]

    def may_export_to(self, target: Path) -> None:
        if not (self._own or self.folders.holds(target)):
            raise Refusal(
                403, f"A change to this batch writes to {target}. Start the server with --folder for it."
            )

    def review(self) -> Review:
        """Refused before anything has changed, if a change could not be finished."""
        if target := export_folder(self):
            self.may_export_to(target)
        return Review(self)


def batch_at(bench: Workbench, path: str) -> ConfinedFolder:
    return ConfinedFolder(bench.folders, path, bench.engine.settings)


def review_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(tags=["Review"])

    def change(run: str, action: Callable[[Review, OpenedItem], Row]) -> Item:
        opened = bench.runs.get(run).opened
        review = batch_at(bench, opened.folder).review()
        opened.version = action(review, opened)["version"]
        item = review.folder.item(opened.id)
        return as_item(item, kept_out(review.folder, [item]))

    @router.get("/batches")
    def list_batches() -> list[str]:
        """The batch folders in the server's folders, down to three levels. Evaluations are left out."""
        return sorted({str(path) for root in bench.folders.roots for path in _batches(root)})

    @router.get("/batches/items")
    def list_items(
        folder: str,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1)] = 100,
        sample: bool = False,
        id: str | None = None,
        answer: str | None = None,
    ) -> Items:
        """A batch's items: those that are held back, the least confident, the failed, then the reviewed.

        `sample` lists the audit's sample instead, in the order of drawing. `id` and `answer` are filters;
        with `answer`, the most confident come first.
        """
        batch = batch_at(bench, folder)
        items = {item.id: item for item in batch.items(gone=True)}
        if id is not None:
            listed = [batch.item(id)]
        elif sample:
            listed = [items[drawn.id] for drawn in Audit(batch).sample() if drawn.id in items]
        elif answer is not None:
            listed = [each for each in items.values() if each.answer == answer]
            listed.sort(key=lambda each: -(each.confidence or 0))
        else:
            listed = sorted(items.values(), key=urgency)
        learned, target, waiting = last_round(batch), export_folder(batch), kept_out(batch, items.values())
        editable = batch.kind == "batch"
        return Items(
            question=batch.spec.question or batch.program,
            answer=batch.summary()["text"] if editable else [],
            total=len(items),
            expected=len(items) if batch.finished else max(len(items), batch.database.fact("expected", 0)),
            listed=len(listed),
            finished=batch.finished,
            corrected=sum(each.corrected for each in items.values()),
            reviewed=sum(each.is_reviewed for each in items.values()),
            edit=any(each.is_edit for each in items.values()),
            export=str(target) if target else None,
            held=sum(bool(each.held) or each.id in waiting for each in items.values()),
            editable=editable,
            learnable=editable and _searches_by_phrase(batch, items.values()),
            auditable=Audit(batch).refusal() is None,
            learned=Learned(**learned.to_dict()) if learned else None,
            items=[as_item(each, waiting) for each in listed[offset : offset + limit]],
        )

    @router.post("/batches/open", response_model=Run)
    async def open_item(request: OpenItem, http: Request) -> Response:
        """Run an item's program again, with its earlier corrections, as a run that can be corrected."""
        return await answer(bench, http, request, partial(_open, bench, request))

    @router.post("/runs/{run}/save")
    def save_to_batch(run: str) -> Item:
        """Write a corrected run back to its batch item. It gets 409 if someone else has changed the item."""
        return change(
            run, lambda review, item: review.save(item.id, bench.runs.get(run).result, item.version)
        )

    @router.post("/runs/{run}/accept")
    def accept_item(run: str, request: Accept) -> Item:
        """Mark the run's batch item as right. An edit is exported exactly as this run shows it."""
        seen = bench.runs.get(run).result
        return change(run, lambda review, item: review.accept(item.id, item.version, request.accepted, seen))

    @router.post("/runs/{run}/revert")
    def take_back(run: str) -> Item:
        """Take back every saved correction of the run's batch item."""
        return change(run, lambda review, item: review.revert(item.id, item.version))

    @router.post("/runs/{run}/unrevert")
    def put_back(run: str) -> Item:
        """Put back the corrections that were taken back."""
        return change(run, lambda review, item: review.unrevert(item.id, item.version))

    return router


def _open(bench: Workbench, request: OpenItem, _: Tell) -> str:
    folder = batch_at(bench, request.folder)
    item, engine = folder.item(request.id), engine_for(folder, bench.engine, request.id)
    result, version = reopen(folder, request.id, engine), item.version
    if request.stored and result.execution:
        result = engine.restore(stored_trace(request.stored), *result.execution.images.values())
        version = request.version or version
    elif result.answer != item.answer:
        result.trace.notes = [
            *result.trace.notes,
            f"The batch's answer was {item.answer or 'none'}: this server's models differ from the batch's.",
        ]
    return bench.keep(KeptRun(result, engine, item=OpenedItem(str(folder.path), request.id, version)))


def as_item(item: StoredItem, waiting: Mapping[str, str]) -> Item:
    """`waiting` has the reason for each item that the export keeps out."""
    shown, kept = item.pictures and item.status != "error", waiting.get(item.id)
    reasons = [*item.second_look, kept] if kept else item.second_look or [item.held or ""]
    return Item.model_validate(
        item.model_dump(exclude={"objects"})
        | {
            "held": bool(item.held or kept),
            "second_look": [reason for reason in reasons if reason],
            "thumbnail": f"gallery/thumbnails/{file_stem(item.id)}.jpg" if shown else None,
            "version": item.version,
        }
    )


def _searches_by_phrase(folder: Folder, items: Iterable[StoredItem]) -> bool:
    """Only what is found or judged by its words can be taught."""
    first = next((item for item in items if item.status != "error" and not item.source.is_video), None)
    steps = folder.trace(first.id).by_name.values() if first else ()
    return any(step.meaning.kind in ("search", "match") and phrase_of(step) for step in steps)


def _has_content(path: Path, stamps: list[str | None]) -> bool:
    with contextlib.suppress(OSError):
        return any(then and same_content(then, stamp(path)) for then in stamps if content_of(then))
    return False


def _is_evaluation(path: Path) -> bool:
    try:
        return Folder(path).kind != "batch"
    except InputError:  # opening it will say what is wrong
        return False


def _batches(root: Path) -> Iterator[Path]:
    for parent, children, _ in islice(os.walk(root), _FOLDERS_SEARCHED):
        found = is_output_folder(parent)
        if found and not _is_evaluation(Path(parent)):
            yield Path(parent)
        deeper = not found and len(Path(parent).relative_to(root).parts) < _SEARCH_DEPTH
        children[:] = sorted(name for name in children if deeper and not name.startswith("."))
