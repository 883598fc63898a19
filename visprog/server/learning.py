"""The routes that make more of a person's work: like boxes, learned concepts and an audited total."""

import contextlib
from functools import partial

from fastapi import APIRouter, Request, Response

from ..audit import Audit
from ..errors import InputError, VisprogError
from ..teaching import learn, more_like, undo_learning
from ..trace import ObjectsValue
from ..values import Box
from .jobs import queued
from .review import ChangedAnswer, Learned, batch_at
from .schemas import Alike, DrawSample, GiveTruth, InBatch, Learn, Sample, Suggestion
from .workbench import KeptRun, Tell, Workbench

_SAME_OBJECT = 0.3  # the overlap of two boxes, as intersection over union


def learning_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(tags=["Learning"])

    @router.post("/runs/{run}/alike")
    async def find_more_like_these(run: str, request: Alike) -> list[Suggestion]:
        """Other boxes that look like a step's, in the same photo. A correction can then add them."""
        return await bench.worker.do(partial(_alike, bench.runs.get(run), request.step))

    @router.post("/batches/learn", response_model=Learned)
    async def learn_from_review(request: Learn, http: Request) -> Response:
        """Learn from the corrected and accepted items, and run the others again. It can take minutes."""
        return await queued(bench, http, request.stream, partial(_learn, bench, request.folder))

    @router.post("/batches/unlearn")
    async def undo_last_learning(request: InBatch) -> list[ChangedAnswer]:
        """Take back the last round of learning, but for the items that were reviewed since."""

        def undo() -> list[ChangedAnswer]:
            folder = batch_at(bench, request.folder).review().folder
            return [ChangedAnswer(**change._asdict()) for change in undo_learning(folder, bench.engine)]

        return await bench.worker.do(undo)  # in the queue, so that it cannot overtake the round itself

    return router


def audit_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(prefix="/batches", tags=["Audit"])

    def audit_of(folder: str) -> Audit:
        return Audit(batch_at(bench, folder))

    @router.get("/audit")
    def read_audit(folder: str) -> Sample:
        """The audit's sample, which is empty until one is drawn, and its estimate."""
        return _sample(audit_of(folder))

    @router.post("/sample")
    def draw_sample(request: DrawSample) -> Sample:
        """Draw a random sample, or extend it."""
        audit = audit_of(request.folder)
        audit.draw(request.size)
        return _sample(audit, write=True)

    @router.post("/truth")
    def give_truth(request: GiveTruth) -> Sample:
        """Write an item's truth into audit.csv, and bring audit.html up to date."""
        audit = audit_of(request.folder)
        audit.record(request.id, request.truth)
        return _sample(audit, write=True)

    return router


def _alike(run: KeptRun, name: str) -> list[Suggestion]:
    trace, execution = run.result.trace, run.result.execution
    found = trace.value_of(name)
    if not (execution and isinstance(found, ObjectsValue) and found.items):
        raise InputError(f"{name[:80]} has no boxes to go by. Draw one or two first.")
    examples, suggestions = [item for item in found.items if item.drawn] or found.items, []
    judged = [*found.items, *(trace.by_name[name].removed if name in trace.by_name else ())]
    for slot, image in execution.images.items():
        given, known = (
            [Box(*item.box) for item in items if trace.pictures[item.picture].slot == slot]
            for items in (examples, judged)
        )
        suggestions += [
            Suggestion(image=slot, box=box, likeness=likeness)
            for box, likeness in (more_like(image, given, run.engine) if given else ())
            if all(box.iou(other) < _SAME_OBJECT for other in known)
        ]
    return suggestions


def _learn(bench: Workbench, path: str, tell: Tell) -> Learned:
    def progress(stage: str, done: int, total: int) -> None:
        with contextlib.suppress(VisprogError):  # a round goes on to its end when the page is closed
            tell({"event": "progress", "stage": stage, "done": done, "total": total})

    folder = batch_at(bench, path).review().folder
    return Learned(**learn(folder, bench.engine, progress).to_dict())


def _sample(audit: Audit, write: bool = False) -> Sample:
    truths = {drawn.id: drawn.truth for drawn in audit.sample()}
    try:
        estimate = audit.estimate()
    except InputError as error:
        return Sample(truths=truths, estimate=None, notes=[str(error)] if any(truths.values()) else [])
    if write:
        audit.write_page(estimate)
    return Sample(truths=truths, estimate=estimate.sentence, notes=list(estimate.notes))
