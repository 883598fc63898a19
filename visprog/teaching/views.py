"""Labelled photos as the models see them: grids of features, at a scale that suits their objects."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..concepts import grids
from ..engine import Engine
from ..runtime.context import StepContext
from ..runtime.time_limit import outside_steps
from ..values import Image
from ..values.geometry import overlaps
from .labels.photos import Photo

T = TypeVar("T")
Progress = Callable[[str, int, int], object]  # the stage, how much of it is done, and how much there is

_SMALL_OBJECT_CELLS = 1.9  # the side of an object at the lower quartile of size
_FEWEST_CELLS, _MOST_CELLS, _CELLS_STEP = 24, 80, 8
# Each photo is seen as it is, and then at these scales and mirrored or not, for as long as the budget lasts.
_VARIANTS = ((0.8, True), (1.2, True), (0.9, False))
_BUDGET, _BUDGET_A_PHOTO, _LARGEST_BUDGET = 48_000, 2_700, 110_000  # in cells
_CHANNELS = 128
_VIEWS_FOR_AXES, _CELLS_FOR_AXES = 48, 6000


class Tools(StepContext):
    """An engine's models outside a program, where each call has the time that a step has."""

    def __init__(self, engine: Engine, progress: Progress | None = None) -> None:
        super().__init__(engine.models, None, None)
        self.models, self.seconds, self.progress = engine.models, engine.interpreter.step_timeout, progress

    def call(self, role: str, method: str, *args: Any, **kwargs: Any) -> Any:
        work = partial(self.models.call, role, method, *args, **kwargs)
        return outside_steps("Looking at a photo", self.seconds, work, self.models)

    def steps(self, stage: str, things: Sequence[T]) -> Iterator[T]:
        for n in range(len(things) + 1):
            if self.progress:
                self.progress(stage, n, len(things))
            yield from things[n : n + 1]


@dataclass(frozen=True, eq=False)
class Labels:
    """What one photo holds of a family's kinds."""

    photo: int
    boxes: np.ndarray
    kinds: np.ndarray
    ignored: np.ndarray  # regions that are neither an example nor background

    def ignores(self, boxes: np.ndarray) -> np.ndarray:
        return overlaps(boxes, self.ignored)[1].max(1, initial=0) > 0.4


@dataclass(frozen=True, eq=False)
class View(Labels):
    """A photo's features, perhaps mirrored or scaled. Its boxes are in cells."""

    grid: np.ndarray  # rows x columns x channels
    mirrored: bool


def relative_sizes(photos: Sequence[Photo], names: Sequence[str]) -> np.ndarray:
    """The width and height of each box, as shares of its photo's longer side."""
    marks = ((mark, max(p.size)) for p in photos for mark in p.marks if mark.name in names)
    return np.array([(m.box.width / side, m.box.height / side) for m, side in marks if not m.crowd])


def cells_for(sizes: np.ndarray) -> int:
    """Rounded coarsely, so that concepts of like size share one pass of the model."""
    cells = _SMALL_OBJECT_CELLS / np.quantile(np.sqrt(sizes.prod(1)), 0.25)
    return int(np.clip(round(cells / _CELLS_STEP) * _CELLS_STEP, _FEWEST_CELLS, _MOST_CELLS))


def _plan(photos: Sequence[Photo], cells: int) -> list[tuple[int, int, bool]]:
    """The photo, cells and mirroring of each view. The plain ones come first, in a seeded order."""
    order = np.random.default_rng(0).permutation(len(photos)).tolist()
    variants = ((1.0, False), *_VARIANTS)
    views = [(n, round(cells * scale), mirrored) for scale, mirrored in variants for n in order]
    shares = [min(photo.size) / max(photo.size) for photo in photos]
    spent = np.cumsum([side * side * shares[n] for n, side, _ in views])
    budget = np.clip(_BUDGET_A_PHOTO * len(photos), _BUDGET, _LARGEST_BUDGET)
    return views[: max(int((spent <= budget).sum()), len(photos))]


def make_views(
    photos: Sequence[Photo], names: Sequence[str], cells: int, tools: Tools
) -> tuple[list[View], np.ndarray, np.ndarray]:
    """The views with few channels, and the centre and axes that reduce the model's features to those."""

    def raw() -> Iterator[View]:
        for n, side, mirrored in tools.steps("Reading features", _plan(photos, cells)):
            image = photos[n].open()
            image = Image(np.ascontiguousarray(image.array[:, ::-1])) if mirrored else image
            yield view_of(photos, n, names, tools.features.patches([image], side)[0], mirrored)

    stream = raw()
    first = list(itertools.islice(stream, _VIEWS_FOR_AXES))  # only these are ever held whole
    centre, axes = _principal_axes(first)
    views = itertools.chain(first, stream)
    return [replace(v, grid=(v.grid.astype(np.float32) - centre) @ axes) for v in views], centre, axes


def view_of(photos: Sequence[Photo], n: int, names: Sequence[str], grid: np.ndarray, mirrored: bool) -> View:
    labels = labels_of(photos, n, names)

    def in_cells(boxes: np.ndarray) -> np.ndarray:
        shares = boxes / np.tile(photos[n].size, 2)
        if mirrored:
            shares[:, [0, 2]] = 1 - shares[:, [2, 0]]
        return (shares * grids.extent(grid)).astype(np.float32)

    return View(n, in_cells(labels.boxes), labels.kinds, in_cells(labels.ignored), grid, mirrored)


def labels_of(photos: Sequence[Photo], n: int, names: Sequence[str]) -> Labels:
    """In pixels."""
    marks = [mark for mark in photos[n].marks if mark.name in ("", *names)]
    boxes = np.array([mark.box for mark in marks], np.float32).reshape(-1, 4)
    kinds = np.array([-1 if mark.crowd or not mark.name else names.index(mark.name) for mark in marks], int)
    # A box that only has a property may be one of these objects, unless it is one that is boxed already.
    vague = (kinds < 0) & (overlaps(boxes, boxes[kinds >= 0])[0].max(1, initial=0) < 0.6)
    return Labels(n, boxes[kinds >= 0], kinds[kinds >= 0], boxes[vague])


def _principal_axes(views: Sequence[View]) -> tuple[np.ndarray, np.ndarray]:
    """Half of the cells are drawn from the objects, so that the axes keep what tells those apart."""
    rng, rows = np.random.default_rng(0), []
    total = sum(len(view.boxes) for view in views)
    for view in views:
        limits = grids.extent(view.grid)[:2]
        points = rng.uniform(0, limits, (_CELLS_FOR_AXES // 2 // len(views), 2))
        if len(view.boxes):
            boxes = rng.choice(view.boxes, _CELLS_FOR_AXES // 2 * len(view.boxes) // total)
            near = grids.centres(boxes) + grids.sizes(boxes) * rng.uniform(-0.6, 0.6, (len(boxes), 2))
            points = np.vstack([points, near])
        x, y = points.clip(0, limits - 1).astype(int).T
        rows.append(view.grid[y, x])
    cells = np.vstack(rows).astype(np.float32)
    centre = cells.mean(0)
    cells -= centre
    variances, axes = (part[..., -_CHANNELS:] for part in np.linalg.eigh(cells.T @ cells / len(cells)))
    # Halfway to equal variances: weak axes count for more, and their noise is not blown up.
    spread = np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.max() + 1e-6)
    return centre, (axes / np.sqrt(spread * spread.mean())).astype(np.float32)
