"""What a report shows that takes models to make: masks for the cited objects, and heat maps."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Protocol

from ..errors import BackendError, InputError
from ..explanations import explain
from ..runtime import Execution, Interpreter, Models, model_records
from ..runtime.time_limit import outside_steps
from ..trace import ImagesValue, ImageValue, ObjectsValue, RecordValue, StepRecord, Trace
from ..trace.pictures import record_mask
from ..trace.schema import HeatMap
from ..values import Box, Image, Object, Objects
from .occlusion import Occlusion

log = logging.getLogger("visprog")

_MOST_MASKS = 40
_MOST_MAPS = 4
_MOST_WORDS = 16
_CELL_COUNTS = (30, 20, 12, 9, 6, 4)
# What showing one picture to a model costs, roughly, in VQA image encodings, and what a map may cost.
_COSTS = {"embed_images": 0.25, "detect": 2.0, "segment": 4.0, "propose": 8.0}
_BUDGET = 48.0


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
                heat_map = _heat_map(_occlusion(result, step.name), step, trace)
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
        return _occlusion(result, heat_map.step).without_regions([grid[row][column] for row, column in cells])


def _occlusion(result: Run, step: str) -> Occlusion:
    if result.execution is None or step not in result.execution.outcomes:
        raise InputError(f"This run has no step {step}. Use a heat map from the same result.")
    return Occlusion(result.engine.interpreter, result.execution, step)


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


def _heat_map(occlusion: Occlusion, step: StepRecord, trace: Trace) -> HeatMap | None:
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


def _cost(occlusion: Occlusion, grid: list[list[Box]]) -> float:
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
