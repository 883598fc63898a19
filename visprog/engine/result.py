"""What asking or running returns."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..errors import InputError, Unsure, VisprogError
from ..explanations import Explanation, explain
from ..illustrate import add_heat_maps, add_masks
from ..runtime import Correction, Execution, Interpreter, Models
from ..storage import write_atomic
from ..trace import Node, PlainValue, StepRecord, Trace, json_value, save_trace, scene_graph, typed_value
from ..trace.linked import BLANK
from ..trace.pictures import record_picture
from ..trace.schema import Vote
from ..trace.typed import json_object, table_rows
from ..values import Answers, Image, Images, Object, Objects, Video, canonical, plain
from ..values.convert import meant
from .history import Turn

if TYPE_CHECKING:
    import networkx


class Maker(Protocol):
    """What a result needs of the engine that made it."""

    models: Models
    interpreter: Interpreter

    def rerun(
        self, result: "Result", overrides: Mapping[str, Any] | None = None, program: str | None = None
    ) -> "Result": ...

    def undo(self, result: "Result") -> "Result": ...


@dataclass(eq=False, repr=False)
class Result:
    """A run's answer and its trace. It displays as its report in Jupyter."""

    trace: Trace
    engine: Maker
    execution: Execution | None = None  # None when planning failed
    failure: VisprogError | None = None
    origin: "Result | None" = field(default=None, kw_only=True)  # the run before any correction
    turns: tuple[Turn, ...] = field(default=(), kw_only=True)  # the corrections since
    shown: Mapping[str, Image] = field(default_factory=dict, kw_only=True)  # what each picture is of
    _illustrated: set[object] = field(default_factory=set, init=False)

    @property
    def status(self) -> str:
        """ok, unsure or error."""
        return self.trace.status

    @property
    def answer(self) -> str | None:
        return self.trace.answer

    @property
    def confidence(self) -> float | None:
        return self.trace.confidence

    @cached_property
    def _explained(self) -> Explanation:
        return explain(self.trace)

    @property
    def explanation(self) -> str:
        return self._explained.text

    @property
    def objects(self) -> list[dict[str, Any]]:
        """The objects that the answer is about, with their boxes. Those of a list have their `value`."""
        value = self.trace.value_of(self.trace.result) if self.answer is not None else None
        items = value.items if isinstance(value, PlainValue) else []
        listed = [{**json_object(i.object), "value": json_value(i.value)} for i in items if i.object]
        return listed or [json_object(item) for item in self._explained.cited]

    @property
    def program(self) -> str:
        return self.trace.program

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The steps that ran, as `--json` prints them."""
        return [_summarise_step(step, self.trace) for step in self.trace.steps if step.status != "skipped"]

    @property
    def error(self) -> str | None:
        return self.trace.error

    @property
    def notes(self) -> list[str]:
        """Fallbacks and anything else that the reader must know."""
        trace = self.trace
        of_pictures = [f"{p.name}: {note}" for p in trace.pictures.values() for note in p.notes]
        of_steps = (note for step in trace.by_name.values() for note in step.notes)
        return list(dict.fromkeys(filter(None, [self.doubt, *trace.notes, *of_pictures, *of_steps])))

    @property
    def doubt(self) -> str:
        """Why an edit may still show what was to be hidden; "" if nothing suggests so."""
        return self.trace.doubt

    def accept(self) -> "Result":
        """This result, with its edit taken as finished despite the `doubt`. A correction is judged anew."""
        if not self.trace.held:
            return self
        accepted = copy.copy(self)
        accepted.trace = self.trace.model_copy(update={"status": "ok", "error": None})
        vars(accepted).pop("_explained", None)
        return accepted

    @property
    def value(self) -> Any:
        """The result: an Image, Images, Objects, text, a number, a truth value, a tuple or a dict."""
        value = self.execution.value if self.execution else None
        if isinstance(value, Image | Images):
            self._require_finished()
        if isinstance(value, Answers):
            return {name: meant(entry) for name, entry in value.value.items()}
        return meant(plain(value))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """When the result is a table: the answers for each `object` or `image`. Otherwise empty."""
        return table_rows(self.trace)

    @property
    def image(self) -> Image | None:
        """The picture that the run made, at full resolution."""
        self._require_finished()
        edited = self.execution and self.execution.edited
        return edited if isinstance(edited, Image) else None

    @property
    def images(self) -> list[Image]:
        """The pictures that the run made, at full resolution."""
        self._require_finished()
        return self.drafts

    def _require_finished(self) -> None:
        if self.trace.held:
            raise Unsure(f"{self.doubt} Look at report(), then correct it, or take it with accept().image.")

    @property
    def drafts(self) -> list[Image]:
        """`images`, even while they are in doubt: to look at, and not to publish."""
        edited = self.execution and self.execution.edited
        return [edited] if isinstance(edited, Image) else list(edited) if isinstance(edited, Images) else []

    @property
    def video(self) -> Video | None:
        """The input, when that is a video."""
        inputs = self.execution.images.values() if self.execution else ()
        return next((each for each in inputs if isinstance(each, Video)), None)

    def save_tracks(self, path: str | Path) -> None:
        """Write the objects that the answer is about as MOTChallenge text, a line for each in every frame."""
        if self.execution is None or self.video is None:
            raise InputError("Only the objects of a video have tracks. Give a video.")
        steps, names, sets = self.execution.steps, [self.execution.program.result], []
        for name in names:
            outcome = self.execution.outcomes.get(name)
            if outcome and isinstance(outcome.value, Objects):
                sets.append(outcome.value)
            elif name in steps:
                names += [need for need in steps[name].needs if need not in names]
        items = {item.id: item for objects in reversed(sets) for item in objects}
        write_atomic(path, _mot_text(items.values(), self.video))

    @property
    def scene_graph(self) -> "networkx.MultiDiGraph":
        return scene_graph(self.trace)

    def to_dict(self) -> dict[str, Any]:
        fields = ("status", "answer", "confidence", "explanation", "program", "steps", "error", "notes")
        released = {name: getattr(self, name) for name in fields}
        return released | {"value": typed_value(self.trace), "objects": self.objects, "rows": self.rows}

    def rerun(
        self, overrides: dict[str, Correction | Any] | None = None, program: str | None = None
    ) -> "Result":
        """Run again with steps' values changed, or the program edited. Only what that affects is computed."""
        return self.engine.rerun(self, overrides, program)

    def undo(self) -> "Result":
        """The run as it was before the last correction."""
        return self.engine.undo(self)

    def draw(self) -> "Result":
        """Fill in the pictures that the trace was made without."""
        for name, image in self.shown.items():
            if self.trace.pictures[name].data == BLANK:
                self.trace.pictures[name] = record_picture(image)
        return self

    def illustrate(self, heat_maps: bool = False) -> "Result":
        """Add masks of the cited objects to the trace, and heat maps if asked. Each is made only once."""
        if self.video is not None:  # its objects have strips of crops instead
            return self
        for add in (add_masks, add_heat_maps) if heat_maps else (add_masks,):
            if add not in self._illustrated:
                add(self)
                self._illustrated.add(add)
        return self

    def report(self, path: str | Path | None = None, *, originals: bool = False) -> str:
        """The HTML report, also written to `path`. An edit's has unedited pictures only with `originals`."""
        from ..report import render_report  # a run without a report does not pay for importing it

        html = render_report(self.illustrate().trace, originals)
        if path is not None:
            write_atomic(path, html)
        return html

    def save_trace(self, path: str | Path, *, originals: bool = False) -> None:
        """The trace of an edit that hides something has the unedited pictures only with `originals`."""
        from ..report import concealed

        save_trace(concealed(self.trace) if self.trace.hides and not originals else self.trace, path)

    def _repr_html_(self) -> str:
        import html

        # A frame keeps the report's styles and the notebook's apart.
        frame = 'sandbox="allow-scripts" style="width:100%;height:720px;border:0" title="visprog report"'
        return f'<div><iframe {frame} srcdoc="{html.escape(self.report())}"></iframe></div>'

    def __repr__(self) -> str:
        return f"<Result {self.status}: {self.error if self.answer is None else self.answer!r}>"


def _summarise_step(step: StepRecord, trace: Trace) -> dict[str, Any]:
    """A step in plain JSON, without pictures."""

    def argument(node: Node) -> Any:
        if node.operator:
            return {ref: json_value(trace.value_of(ref)) for ref in node.refs}
        return json_value(trace.value_of(node.ref) if node.ref else node.value)

    return {
        "name": step.name,
        "module": step.module,
        "text": step.text,
        "inputs": {name: argument(node) for name, node in step.inputs.items()},
        "output": json_value(step.output),
        "probability": step.probability,
        "seconds": step.seconds,
        "error": step.error,
    }


def elect(results: list[Result], least_confidence: float) -> Result:
    """The majority's answer. A tie goes to the more confident side; a run with no answer abstains."""
    sides: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.answer is not None:
            sides[_side(result)].append(result)
    majority = max(
        sides.values(),
        key=lambda side: (len(side), sum(r.confidence or 0 for r in side)),
        default=results,
    )
    winner = majority[0]
    winner.trace.votes = [
        Vote(
            program=r.program,
            status=r.trace.status,
            answer=r.answer,
            confidence=r.confidence,
            chosen=r is winner,
        )
        for r in results
    ]
    if winner.answer is not None:
        winner.trace.confidence = round(sum(r.confidence or 0 for r in majority) / len(results), 4)
        winner.trace.decide_status(least_confidence)
    return winner


def _side(result: Result) -> str:
    """Edits and objects are compared by themselves, since their answers in words say too little."""
    if result.drafts:
        return " ".join([result.answer or "", *(image.digest for image in result.drafts)])
    if isinstance(result.value, Objects):
        return " ".join(sorted(item.id for item in result.value))
    return canonical(result.answer or "")


def _mot_text(items: Iterable[Object], video: Video) -> str:
    """Lines of frame (from 1), id, x, y, width, height, score and three unused -1s, in order of frame."""
    tracked = sorted(((item.track, item) for item in items if item.track), key=lambda pair: pair[0].spans)
    numbers = [item.number for _, item in tracked]
    if 0 in numbers or len(set(numbers)) < len(numbers):  # drawn, or from several searches
        numbers = list(range(1, len(tracked) + 1))
    rows = []
    for number, (track, item) in zip(numbers, tracked, strict=True):
        frames = np.concatenate([np.arange(*np.searchsorted(video.times, span)) for span in track.spans])
        for frame, (x0, y0, x1, y1) in zip(frames.tolist(), track.boxes_at(video.times[frames]), strict=True):
            box = f"{x0:.1f},{y0:.1f},{x1 - x0:.1f},{y1 - y0:.1f}"
            rows.append((frame, number, f"{frame + 1},{number},{box},{item.score:.3f},-1,-1,-1\n"))
    return "".join(line for _, _, line in sorted(rows))
