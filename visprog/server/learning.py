"""The routes that make more of a person's work: like boxes, and learned concepts."""

import contextlib
from functools import partial

from fastapi import APIRouter, Request, Response

from ..errors import InputError, VisprogError
from ..teaching import learn, more_like, undo_learning
from ..trace import ObjectsValue
from ..values import Box
from .jobs import queued
from .review import ChangedAnswer, Learned, batch_at
from .schemas import Alike, InBatch, Learn, Suggestion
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
        """Learn from the corrected and accepted items, and run the others again."""
        return await queued(bench, http, request.stream, partial(_learn, bench, request.folder))

    @router.post("/batches/unlearn")
    async def undo_last_learning(request: InBatch) -> list[ChangedAnswer]:
        """Take back the last round of learning, but for the items that were reviewed since."""

        def undo() -> list[ChangedAnswer]:
            folder = batch_at(bench, request.folder).review().folder
            return [ChangedAnswer(**change._asdict()) for change in undo_learning(folder, bench.engine)]

        return await bench.worker.do(undo)  # in the queue, so that it cannot overtake the round itself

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
