"""An engine shared by many clients, with the runs and uploads that they can come back to."""

import base64
import json
import re
import secrets
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from .. import limits
from ..engine import Engine, Result, check_image_count, open_inputs
from ..errors import InputError
from ..planner import Plan
from ..report import render_view
from ..runtime import Correction
from ..runtime.time_limit import outside_steps
from ..trace import ImagesValue, ImageValue, StepRecord, Trace, parse_trace
from ..trace.pictures import record_picture
from ..values import Image, Images, Video
from ..values.video.footage import is_video
from .access import Folders, Refusal
from .schemas import Ask, BoxChanges, ImageReference, ModuleEntry, Rerun, Restore, Run, RunProgram, Upload
from .worker import Worker

T = TypeVar("T")
Tell = Callable[[dict[str, Any]], None]  # takes a progress event; raises to stop the run


@dataclass
class OpenedItem:
    """Shared by a run and its corrections, so that each save builds on the one before."""

    folder: str
    id: str
    version: str  # as this person last saw it


@dataclass(frozen=True)
class KeptRun:
    result: Result
    engine: Engine  # an item's has what its batch has learned
    reused: list[str] = field(default_factory=list)
    item: OpenedItem | None = None

    @property
    def opened(self) -> OpenedItem:
        if self.item is None:
            raise InputError("This run is not an item of a batch. Open one with POST /api/batches/open.")
        return self.item


class Store(Generic[T]):
    """Items under ids that cannot be guessed. The least recently used go first; the newest always stays."""

    def __init__(self, noun: str, remedy: str, most: int, most_bytes: int) -> None:
        self.noun, self.remedy, self.most, self.most_bytes = noun, remedy, most, most_bytes
        self._items: OrderedDict[str, tuple[T, Mapping[int, int]]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, item: T, sizes: Mapping[int, int]) -> str:
        """`sizes` gives the bytes of each large part by its `id()`, so that shared parts count once."""
        key = secrets.token_hex(12)
        with self._lock:
            self._items[key] = item, sizes
            while len(self._items) > 1 and (len(self._items) > self.most or self._bytes() > self.most_bytes):
                self._items.popitem(last=False)
        return key

    def get(self, key: str) -> T:
        with self._lock:
            if key not in self._items:
                raise Refusal(
                    404, f"There is no {self.noun} {key[:40]}: only the most recent are kept. {self.remedy}"
                )
            self._items.move_to_end(key)
            return self._items[key][0]

    def _bytes(self) -> int:
        return sum({part: n for _, sizes in self._items.values() for part, n in sizes.items()}.values())


class Workbench:
    """The methods that take a `Tell` use the engine, and so must be run by `worker`."""

    def __init__(self, engine: Engine, folders: Folders, max_queue: int = limits.MAX_QUEUED_REQUESTS) -> None:
        self.engine, self.folders = engine, folders
        _limit_time(engine)
        self.worker = Worker(max_queue)
        # Decoding has a thread of its own, so that a dropped photo shows while a model is at work.
        self.decoder = Worker(max(max_queue, limits.MAX_IMAGES))
        self.runs = Store[KeptRun]("run", "Ask again.", limits.MAX_KEPT_RUNS, limits.MAX_KEPT_RUN_BYTES)
        self.uploads = Store[Callable[[], Image]](
            "image", "Upload it again.", limits.MAX_KEPT_UPLOADS, limits.MAX_KEPT_UPLOAD_BYTES
        )

    def upload(self, data: bytes, name: str) -> Upload:
        """The file is kept as it came, which takes far less room than its pixels."""
        clip = _clip_in(data, name) if is_video(name) else None
        opened: Callable[[], Image] = (lambda: clip) if clip else partial(Image.open, data, name)
        picture = record_picture(opened())
        return Upload(id=self.uploads.add(opened, {id(opened): len(data)}), picture=picture)

    def ask(self, request: Ask, tell: Tell) -> str:
        earlier = self.runs.get(request.after).result if request.after is not None else None
        if earlier and not earlier.execution:
            raise InputError("That run has no program to follow up on. Ask again, with the images.")
        images = self._open(request.images)
        result = self.engine.ask(
            request.question,
            *images,
            method=request.method,
            candidates=request.candidates,
            votes=request.votes,
            after=earlier,
            zones=request.zones,
            on_plan=lambda plan: tell({"event": "program", "program": plan.program.source}),
            on_step=_step_events(tell, _unrun(images, earlier) if request.view else None),
        )
        return self.keep(KeptRun(result, self.engine, _reused(result, earlier)))

    def run(self, request: RunProgram, tell: Tell) -> str:
        images = self._open(request.images)
        result = self.engine.run(request.program, *images, zones=request.zones, on_step=_step_events(tell))
        return self.keep(KeptRun(result, self.engine))

    def restore(self, request: Restore, _: Tell) -> str:
        trace = stored_trace(request.stored)
        result = self.engine.restore(trace, *self._open(request.images))
        return self.keep(KeptRun(result, self.engine))

    def rerun(self, run: str, request: Rerun, tell: Tell) -> str:
        before = self.runs.get(run)
        overrides = {
            name: Correction(**dict(change)) if isinstance(change, BoxChanges) else change
            for name, change in request.overrides.items()
        }
        result = before.engine.rerun(
            before.result, overrides, request.program, zones=request.zones, on_step=_step_events(tell)
        )
        return self.keep(replace(before, result=result, reused=_reused(result, before.result)))

    def undo(self, run: str, _: Tell) -> str:
        before = self.runs.get(run)
        result = before.engine.undo(before.result)
        return self.keep(replace(before, result=result, reused=_reused(result, before.result)))

    def keep(self, run: KeptRun) -> str:
        trace, execution = run.result.trace, run.result.execution
        sizes = {id(trace): len(trace.model_dump_json())}
        if execution:
            values = [*execution.images.values(), *(o.value for o in execution.outcomes.values())]
            values += [image for value in values if isinstance(value, Images) for image in value]
            sizes |= {id(value): value.array.nbytes for value in values if isinstance(value, Image)}
        return self.runs.add(run, sizes)

    def reply(self, run: str, trace: bool = False, view: bool = False) -> Run:
        kept = self.runs.get(run)
        return Run(
            id=run,
            reused=kept.reused,
            version=kept.item.version if kept.item else None,
            trace=kept.result.trace if trace else None,
            view=render_view(kept.result.trace, kept.reused) if view else None,
            **kept.result.to_dict(),
        )

    def modules(self) -> list[ModuleEntry]:
        return [
            ModuleEntry(
                name=m.name,
                signature=str(m.signature),
                summary=m.signature.summary,
                examples=dict(m.examples),
            )
            for m in self.engine.registry.modules.values()
        ]

    def _open(self, references: Sequence[ImageReference]) -> list[Image]:
        if references:  # a follow-up has none
            check_image_count(len(references))  # before any is decoded
        return [self._image(reference) for reference in references]

    def _image(self, reference: ImageReference) -> Image:
        if reference.id is not None:
            return self.uploads.get(reference.id)()
        if reference.path is not None:
            path = self.folders.resolve(reference.path)
            return (Video if is_video(path) else Image).open(path, path.name)
        text = re.sub(r"^data:[^,]{0,100},|\s", "", reference.data or "")
        try:
            data = base64.b64decode(text, validate=True)
        except ValueError:
            raise InputError("An image's data must be the file's bytes in base64.") from None
        return Image.open(data, reference.name)


def _clip_in(data: bytes, name: str) -> Video:
    """A video is read from a file, which stays for as long as an upload or a run needs it."""
    folder = tempfile.TemporaryDirectory(prefix="visprog-")
    path = Path(folder.name, f"upload{Path(name).suffix}")
    path.write_bytes(data)
    try:
        video = Video.open(path, name)
    except InputError as error:
        folder.cleanup()
        raise InputError(str(error).replace(str(path), name).replace(path.name, name)) from None
    weakref.finalize(video.clip, folder.cleanup)
    return video


def stored_trace(fields: dict[str, Any]) -> Trace:
    return parse_trace(json.dumps(fields), "The field `stored`")


def _unrun(images: Sequence[Image], earlier: Result | None) -> Trace | None:
    """A trace with the inputs and no step yet. A video's steps cannot be shown without their tracks."""
    inputs = earlier.execution.images if earlier and earlier.execution else open_inputs(images)
    if any(map(is_video, inputs.values())):
        return None
    return Trace(
        status="ok",
        inputs={name: ImageValue(picture=name, box=image.box) for name, image in inputs.items()},
        pictures={name: record_picture(image) for name, image in inputs.items()},
    )


def _step_events(tell: Tell, unrun: Trace | None = None) -> Callable[[StepRecord], None]:
    """With `unrun`, events show the steps so far, up to the first that may need a picture of its own."""
    steps: list[StepRecord] = []

    def on_step(step: StepRecord) -> None:
        steps.append(step)
        event: dict[str, Any] = {"event": "step", "step": step.model_dump(mode="json")}
        if unrun and not any(
            each.loop or isinstance(each.output, ImageValue | ImagesValue) for each in steps
        ):
            event["view"] = render_view(unrun.model_copy(update={"steps": steps}), running=True)
        tell(event)

    return on_step


def _limit_time(engine: Engine) -> None:
    """Here, a model that hangs would block everyone."""
    if engine.interpreter.step_timeout is None:
        engine.interpreter.step_timeout = limits.SERVER_STEP_SECONDS
    plan = engine.plan

    def limited(*args: Any, **kwargs: Any) -> Plan:
        # A limit that was set low for steps must not cut off a slow language model.
        seconds = max(engine.interpreter.step_timeout or 0, limits.SERVER_STEP_SECONDS)
        return outside_steps("Planning", seconds, partial(plan, *args, **kwargs), engine.models)

    engine.plan = limited  # type: ignore[method-assign]


def _reused(result: Result, earlier: Result | None) -> list[str]:
    if not (result.execution and earlier and earlier.execution):
        return []
    known = {outcome.key for outcome in earlier.execution.outcomes.values() if not outcome.error}
    outcomes = result.execution.outcomes
    again = {name for name, outcome in outcomes.items() if outcome.key not in known or outcome.override}
    again |= {name.partition("[")[0] for name in again}  # a loop, when a step in one of its rounds ran
    return [name for name in outcomes if name not in again]
