"""What a report shows that takes models to make: masks for the cited objects, and heat maps.

A heat map comes from running one step again with part of its picture, or one of its words, hidden.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any, Protocol

from .errors import BackendError, InputError, VisprogError
from .explanations import explain
from .registry.roles import Query
from .runtime import Execution, Interpreter, Models, model_records
from .runtime.calls import call_module
from .runtime.context import StepContext
from .runtime.operations import Evaluator
from .runtime.time_limit import outside_steps
from .trace import ImagesValue, ImageValue, ObjectsValue, RecordValue, StepRecord, Trace
from .trace.pictures import record_mask
from .trace.schema import HeatMap
from .values import Box, Image, Object, Objects, Uncertain, canonical, plain, to_text

log = logging.getLogger("visprog")

_MOST_MASKS = 40
_MOST_MAPS = 4
_MOST_WORDS = 16
_CELL_COUNTS = (30, 20, 12, 9, 6, 4)
# What showing one picture to a model costs, roughly, in VQA image encodings, and what a map may cost.
_COSTS = {"embed_images": 0.25, "detect": 2.0, "segment": 4.0, "propose": 8.0}
_BUDGET = 48.0
_GREY = 128
_MARGIN = 1.25  # a model sees a little of what is around an object


class Machinery(Protocol):
    models: Models
    interpreter: Interpreter


class Run(Protocol):
    """What illustrating needs of a `Result`."""

    trace: Trace
    execution: Execution | None

    @property
    def engine(self) -> Machinery: ...


def add_masks(result: Run) -> None:
    """Outline the cited objects. The masks are for display, and change no value."""
    trace, models = result.trace, result.engine.models
    if result.execution is None or trace.oracle:
        return
    values = (outcome.value for outcome in result.execution.outcomes.values())
    objects = {item.id: item for value in values if isinstance(value, Objects) for item in value}
    cited = (item.id for item in explain(trace).cited)
    bare = [objects[id_] for id_ in cited if id_ in objects and id_ not in trace.masks]
    if len(bare) > _MOST_MASKS:
        _note(trace, f"Only the first {_MOST_MASKS} cited objects are outlined; the rest have boxes.")
    by_image: dict[Image, list[Object]] = defaultdict(list)
    for item in bare[:_MOST_MASKS]:
        by_image[item.image.original].append(item)
    try:
        for image, items in by_image.items():
            segment = partial(models.call, "segmenter", "segment", [item.box for item in items], image)
            with models.remembering():
                regions = outside_steps("Outlining", result.engine.interpreter.step_timeout, segment, models)
            found = zip(items, regions, strict=True)
            trace.masks |= {item.id: record_mask(region.mask) for item, region in found if region}
            trace.models |= model_records(models, ["segmenter"])
    except BackendError as error:
        _note(trace, f"The cited objects have boxes but no outlines. {error}")


def add_heat_maps(result: Run) -> None:
    """A map for each step that put a picture to the VQA model or the matcher, the last steps first."""
    trace = result.trace
    steps = [step for step in reversed(trace.by_name.values()) if _picture_of(step, trace)]
    if not steps:
        _note(trace, "There is no heat map, as no step put a picture to the VQA model or the matcher.")
    if len(steps) > _MOST_MAPS:
        _note(trace, f"Of {len(steps)} steps that could have a heat map, the last {_MOST_MAPS} have one.")
    maps = []
    for step in reversed(steps[:_MOST_MAPS]):
        log.info("Making the heat map for %s", step.text)
        try:
            with result.engine.models.remembering():
                heat_map = _heat_map(_Occlusion(result, step.name), step, trace)
        except BackendError as error:
            _note(trace, f"{step.name} has no heat map. {error}")
            continue
        if heat_map:
            maps.append(heat_map)
        else:
            _note(trace, f"{step.name} has no heat map, as one would take too many model calls.")
    trace.heat_maps = maps


def probability_without(result: Run, heat_map: HeatMap, cells: Iterable[tuple[int, int]]) -> float:
    """The probability of the mapped step's own output when these (row, column) cells are hidden together."""
    grid = _cells(Box(*heat_map.image.box), len(heat_map.grid), len(heat_map.grid[0]))
    with result.engine.models.remembering():
        return _Occlusion(result, heat_map.step).without_regions([grid[row][column] for row, column in cells])


class _Watching(StepContext):
    """Notes the pictures that the models are shown."""

    shown: list[tuple[str, str, Image]]

    def call(self, role: str, method: str, *args: Any, **kwargs: Any) -> Any:
        for argument in (*args, *kwargs.values()):
            for item in argument if isinstance(argument, list | tuple) else [argument]:
                image = item.image if isinstance(item, Query) else item
                if isinstance(image, Image):
                    self.shown.append((role, method, image))
        return super().call(role, method, *args, **kwargs)


class _Occlusion:
    """One finished step that took an image or objects. It works for any module, as it only calls it."""

    def __init__(self, result: Run, name: str) -> None:
        if (execution := result.execution) is None or name not in execution.outcomes:
            raise InputError(f"This run has no step {name}. Use a heat map from the same result.")
        self.interpreter = result.engine.interpreter
        self.scene, self.outcome = execution.scene, execution.outcomes[name]
        evaluator = Evaluator(execution.value_of)
        self.values = {key: evaluator.value(argument) for key, argument in self.outcome.step.arguments}
        self.shown: list[tuple[str, str, Image]] = []  # role, method and picture, in the latest run
        self.seen: Image | Objects = next(v for v in self.values.values() if isinstance(v, Image | Objects))
        self.image = self.seen if isinstance(self.seen, Image) else self.seen.image

    @property
    def region(self) -> Box:
        """The part of the picture that the step can depend on."""
        if isinstance(self.seen, Image):
            return self.image.box
        sets = [value for value in self.values.values() if isinstance(value, Objects)]
        boxes = [item.box.scaled(_MARGIN) for value in sets for item in value if self._covers(item.image)]
        return self.image.crop(reduce(Box.__or__, boxes)).box if boxes else self.image.box

    def without_regions(self, boxes: Sequence[Box]) -> float:
        """The probability of the step's own output when these boxes are grey."""

        @cache
        def hidden(image: Image) -> Image:
            parts = [image.local(box & image.box) for box in boxes if (box & image.box).area]
            if not parts or not self._covers(image):
                return image
            pixels = image.array.copy()
            for x0, y0, x1, y1 in (part.pixels() for part in parts):
                pixels[y0:y1, x0:x1] = _GREY
            return image.edited(pixels)

        return self._probability({key: _on(value, hidden) for key, value in self.values.items()})

    def without_words(self, most: int) -> Iterator[tuple[str, float]]:
        """Each of the first words of the step's longest text, and the probability when it is left out."""
        texts = {key: plain(v).split() for key, v in self.values.items() if isinstance(plain(v), str)}
        key = max(texts, key=lambda key: len(texts[key]), default=None)
        words = texts[key] if key else []
        for n, word in enumerate(words[:most] if len(words) > 1 else []):
            shorter = Uncertain.of(" ".join(words[:n] + words[n + 1 :]))
            yield word, self._probability({**self.values, str(key): shorter})

    def _covers(self, image: Image) -> bool:
        return image.frame == self.image.frame

    def _probability(self, values: Mapping[str, Any]) -> float:
        step, interpreter = self.outcome.step, self.interpreter
        context = _Watching(interpreter.models, interpreter.domain, self.scene)
        context.shown = self.shown = []
        call = partial(call_module, interpreter.registry.modules[step.module], values, context, step.type)
        try:
            result = outside_steps("Running it again", interpreter.step_timeout, call, interpreter.models)
        except BackendError:
            raise
        except VisprogError:  # with that much hidden, the step gives no output at all
            return 0.0
        return _agreement(self.outcome.value, result)


def _picture_of(step: StepRecord, trace: Trace) -> str | None:
    """The picture that a step's heat map would lie on; None for a step that cannot have one."""
    if not {"vqa", "matcher"} & set(step.roles) or step.corrected or step.loop:
        return None
    if step.output is None or isinstance(step.output, ImageValue | ImagesValue | RecordValue) or step.absent:
        return None
    for value in map(trace.value_of, step.refs):
        if isinstance(value, ImageValue | ObjectsValue):
            return value.picture if isinstance(value, ImageValue) else value.image.picture
    return None


def _heat_map(occlusion: _Occlusion, step: StepRecord, trace: Trace) -> HeatMap | None:
    """On the finest grid that the budget pays for."""
    whole, region = occlusion.without_regions([]), occlusion.region
    grids = (_cells(region, *_shape(region, count)) for count in _CELL_COUNTS)
    grid = next((cells for cells in grids if _cost(occlusion, cells) <= _BUDGET), None)
    if grid is None:
        return None
    return HeatMap(
        step=step.name,
        image=ImageValue(picture=_picture_of(step, trace) or "", box=region),
        grid=[[round(whole - occlusion.without_regions([cell]), 4) for cell in row] for row in grid],
        words=[(word, round(whole - p, 4)) for word, p in occlusion.without_words(_MOST_WORDS)],
    )


def _shape(region: Box, count: int) -> tuple[int, int]:
    """Rows and columns of about square cells, at most `count` of them."""
    rows = min(max(round(math.sqrt(count * region.height / region.width)), 1), count)
    return rows, count // rows


def _cells(region: Box, rows: int, columns: int) -> list[list[Box]]:
    width, height = region.width / columns, region.height / rows
    first = Box(0, 0, width, height).shifted(region.x0, region.y0)
    return [[first.shifted(x * width, y * height) for x in range(columns)] for y in range(rows)]


def _cost(occlusion: _Occlusion, grid: list[list[Box]]) -> float:
    """A crop that a cell does not touch is unchanged, so its result is remembered and costs nothing."""
    shown = {(role, image.digest): (method, image) for role, method, image in occlusion.shown}
    return sum(
        _COSTS.get(method, 1.0)
        for method, image in shown.values()
        for row in grid
        for cell in row
        if image.frame != occlusion.image.frame or (cell & image.box).area
    )


def _note(trace: Trace, message: str) -> None:
    if message not in trace.notes:
        trace.notes = [*trace.notes, message]  # a new list: a rerun shares the old one


def _on(value: Any, change: Callable[[Image], Image]) -> Any:
    """The same value on changed pixels."""
    if isinstance(value, Objects):
        items = tuple(replace(item, image=change(item.image)) for item in value.candidates)
        return replace(value, image=change(value.image), candidates=items)
    return change(value) if isinstance(value, Image) else value


def _agreement(own: Objects | Uncertain[Any], result: Any) -> float:
    """The probability that `result` gives to `own`."""
    if isinstance(own, Objects):
        twins = [(item, result.twin(item)) for item in own]
        kept = (twin.score if twin and twin.label == item.label else 0.0 for item, twin in twins)
        matched = {twin.id for _, twin in twins if twin}
        return math.prod(kept) * math.prod(1 - c.score for c in result.candidates if c.id not in matched)
    outcomes = Uncertain.of(result).distribution.items()
    return min(sum(p * _likeness(own.value, outcome) for outcome, p in outcomes), 1.0)


def _likeness(own: Any, other: Any) -> float:
    """A measurement or a list almost never recurs exactly, so it counts by how close it comes."""
    if isinstance(own, float) and own != other:
        return max(1 - abs(own - other) / max(abs(own), abs(other)), 0.0)
    if isinstance(own, tuple) and own != other:
        return len({*own} & {*other}) / len({*own, *other})
    return float(canonical(to_text(own)) == canonical(to_text(other)))
