"""The routes that make more of a person's work: saved examples, like boxes, and learned concepts."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic import RootModel

from ..batch.inputs.reading import open_item
from ..batch.output.export import kept_out
from ..engine import Engine
from ..errors import InputError, VisprogError
from ..explanations import WHY
from ..language import format_expression
from ..planner import Example, append_example, checked_question, read_examples
from ..planner.library import THOSE
from ..teaching import learn, more_like, undo_learning
from ..teaching.linear import LEAST_SUGGESTED, likeness_to
from ..trace import ObjectsValue
from ..values import Box, Image
from .api import queued
from .review import ChangedAnswer, Item, Learned, as_item, batch_at
from .schemas import Alike, AlikeElsewhere, InBatch, Learn, SavedExample, SaveExample, Suggestion
from .workbench import KeptRun, Tell, Workbench

log = logging.getLogger("visprog")

_SAME_OBJECT = 0.3  # the overlap of two boxes, as intersection over union
_MOST_ITEMS = 20
AlikeItems = RootModel[list[Item]]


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

    @router.post("/runs/{run}/alike-items", response_model=AlikeItems)
    async def find_items_with_more(run: str, request: AlikeElsewhere, http: Request) -> Response:
        """The other items of the run's batch with something like a step's boxes, the most alike first."""
        work = partial(_alike_items, bench, bench.runs.get(run), request.step)
        return await queued(bench, http, request.stream, work)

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


def _examples(run: KeptRun, name: str) -> Iterator[tuple[str, Image, list[Box], list[Box]]]:
    """For each input that has some: its slot and image, the boxes to go by, and all that were judged."""
    trace, execution = run.result.trace, run.result.execution
    found = trace.value_of(name)
    if not (execution and isinstance(found, ObjectsValue) and found.items):
        raise InputError(f"{name[:80]} has no boxes to go by. Draw one or two first.")
    examples = [item for item in found.items if item.drawn] or found.items
    judged = [*found.items, *(trace.by_name[name].removed if name in trace.by_name else ())]
    for slot, image in execution.images.items():
        given, known = (
            [Box(*item.box) for item in items if trace.pictures[item.picture].slot == slot]
            for items in (examples, judged)
        )
        if given:
            yield slot, image, given, known


def _alike(run: KeptRun, name: str) -> list[Suggestion]:
    return [
        Suggestion(image=slot, box=box, likeness=likeness)
        for slot, image, given, known in _examples(run, name)
        for box, likeness in more_like(image, given, run.engine)
        if all(box.iou(other) < _SAME_OBJECT for other in known)
    ]


def _alike_items(bench: Workbench, run: KeptRun, name: str, tell: Tell) -> AlikeItems:
    folder, (_, image, given, _) = batch_at(bench, run.opened.folder), next(_examples(run, name))
    likeness, found = likeness_to(image, given, run.engine), {}
    others = [item for item in folder.items() if item.id != run.opened.id and not item.source.is_video]
    for done, item in enumerate(others):
        tell({"event": "progress", "stage": "Comparing", "done": done, "total": len(others)})
        with contextlib.suppress(InputError):  # a photo that cannot be read is already listed as failed
            source = replace(item.source, images=tuple(folder.images(item.id)))
            found[item.id] = max(map(likeness, open_item(source, run.engine.models).values()))
    alike = [item for item in others if found.get(item.id, 0) >= LEAST_SUGGESTED]
    best = sorted(alike, key=lambda item: -found[item.id])[:_MOST_ITEMS]
    waiting = kept_out(folder, best)
    return AlikeItems([as_item(item, waiting) for item in best])


def _learn(bench: Workbench, path: str, tell: Tell) -> Learned:
    def progress(stage: str, done: int, total: int) -> None:
        with contextlib.suppress(VisprogError):  # a round goes on to its end when the page is closed
            tell({"event": "progress", "stage": stage, "done": done, "total": total})

    folder = batch_at(bench, path).review().folder
    return Learned(**learn(folder, bench.engine, progress).to_dict())
