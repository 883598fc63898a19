"""More objects like one or two boxes, in the same photo, with no training."""

from collections.abc import Sequence

import numpy as np

from ..concepts import grids
from ..engine import Engine
from ..errors import InputError
from ..values import Box, Image
from .learning import features_of
from .views import cells_for

_SCALES = (0.6, 0.8, 1.0, 1.3)
_LEAST, _TRUSTED = 0.5, 0.65  # shares of the examples' own score
_MOST_WINDOWS = 6000
_OVERLAP = 0.05  # so little that a second box on one object, half off it, is dropped


def more_like(image: Image, boxes: Sequence[Sequence[float]], engine: Engine) -> list[tuple[Box, float]]:
    """Other boxes, most alike first. A likeness runs up to 1 and is no probability."""
    try:
        given = [Box(*map(float, box)) & image.box for box in boxes]
    except (TypeError, ValueError):
        given = []
    if not given or not all(box.width >= 1 and box.height >= 1 for box in given):
        raise InputError("Draw a box round at least one example. A box is x0, y0, x1, y1, within the photo.")
    pixels = np.array([image.local(box) for box in given], np.float32)
    (raw,) = features_of(engine).patches(
        [image], cells_for(grids.sizes(pixels) / max(image.width, image.height))
    )
    to_cells = grids.extent(raw) / np.array([image.width, image.height] * 2, np.float32)
    found, likeness = _alike(raw.astype(np.float32), pixels * to_cells)
    pairs = zip((found / to_cells).tolist(), likeness.tolist(), strict=True)
    return [(Box(*box).shifted(*image.offset) & image.box, min(score, 1.0)) for box, score in pairs]


def _alike(grid: np.ndarray, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best matches join the examples for a second look, which reaches those that differ more."""
    grid = grid - grid.mean((0, 1))  # what the whole photo shares says nothing
    grid /= np.linalg.norm(grid, axis=2, keepdims=True) + 1e-6
    shapes = np.vstack([grids.sizes(examples[:3]) * scale for scale in _SCALES])
    windows, known = grids.windows(grid, shapes), examples
    for _ in range(2):
        typical = grids.read(grid, known, grids.AROUND[1:3]).mean((0, 1, 2))
        resemblance = (grid @ typical)[..., None]
        scores = _scores(resemblance, windows) / max(float(np.median(_scores(resemblance, known))), 1e-6)
        best = np.argsort(-scores)[: min(int((scores >= _LEAST).sum()), _MOST_WINDOWS)]
        # The examples go first, so that no other box is returned for them.
        first = np.full(len(examples), scores.max() + 1)
        boxes, scores = grids.distinct(
            np.vstack([examples, windows[best]]), np.concatenate([first, scores[best]]), _OVERLAP
        )
        new = scores < first[0]
        boxes, scores = boxes[new], scores[new]
        known = np.vstack([examples, boxes[scores >= _TRUSTED]])
    return boxes, scores


def _scores(resemblance: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """How much more the inside of each box resembles the examples than its surroundings do."""
    points = grids.read(resemblance, boxes)[..., 0]
    inside = points[:, 1:3, 1:3].sum((1, 2))
    return inside / 4 - (points.sum((1, 2)) - inside) / 12
