"""The routes that make more of a person's work: saved examples, like boxes, and learned concepts."""

import contextlib
import logging
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request, Response

from ..engine import Engine
from ..errors import InputError, VisprogError
from ..explanations import WHY
from ..language import format_expression
from ..planner import Example, append_example, checked_question, read_examples
from ..planner.library import THOSE
from ..teaching import learn, more_like, undo_learning
from ..trace import ObjectsValue
from ..values import Box
from .api import queued
from .review import ChangedAnswer, Learned, batch_at
from .schemas import Alike, InBatch, Learn, SavedExample, SaveExample, Suggestion
from .workbench import KeptRun, Tell, Workbench

log = logging.getLogger("visprog")

_SAME_OBJECT = 0.3  # the overlap of two boxes, as intersection over union


class SavedExamples:
    def __init__(self, engine: Engine, file: Path) -> None:
        self.engine, self.file = engine, file.absolute()
        if self.file.is_file() and self.file.stat().st_size:
            for example in read_examples(self.file):
                self._teach(example)
            log.info("Using the examples saved in %s", self.file)

    def save(self, run: KeptRun, question: str | None) -> SavedExample:
        execution = run.result.execution
        if execution is None or execution.status == "error" or not execution.program.modules:
            raise InputError(
                "Only a program that calls a module and runs can be an example. Correct it first."
            )
        trace, asked = run.result.trace, run.result.trace.question
        builds_on = trace.earlier and (
            run.reused or trace.method == WHY or THOSE in execution.program.by_name
        )
        if builds_on and question in (None, asked):
            raise InputError(
                "A follow-up makes sense only after its first question. "
                "Reword it to stand alone, as in 'How many cups are red?'"
            )
        if not (question or asked):
            raise InputError("This run has no question. Give the one that its program answers.")
        program = format_expression(execution.program, self.engine.registry.signatures)
        example = Example(checked_question(question or asked or ""), program, str(self.file))
        if example not in self.engine.library.own:
            append_example(self.file, example)
            self._teach(example)
        return SavedExample(question=example.question, program=program, file=str(self.file))

    def _teach(self, example: Example) -> None:
        """Two programs for one question would contradict each other, so the later one replaces the other."""
        library = self.engine.library
        library.own = [other for other in library.own if other.question != example.question]
        library.add(example)  # which puts it first


def learning_routes(bench: Workbench, examples: SavedExamples) -> APIRouter:
    router = APIRouter(tags=["Learning"])

    @router.post("/runs/{run}/example")
    async def save_example(run: str, request: SaveExample) -> SavedExample:
        """Save the run's program as an example, which the planner uses from the next question on."""
        return await bench.worker.do(partial(examples.save, bench.runs.get(run), request.question))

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
