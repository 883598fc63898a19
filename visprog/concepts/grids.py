"""Boxes on a grid of features. Here a box is a row of x0, y0, x1, y1, measured in cells."""

import numpy as np

from ..values.geometry import overlaps, suppress

# Where a box is read along each axis, in its own widths from its centre. The outer two see its surroundings.
AROUND = np.array([-0.7, -0.22, 0.22, 0.7], np.float32)
_WITHIN = np.array([-0.36, -0.12, 0.12, 0.36], np.float32)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def boxes_at(middles: np.ndarray, extents: np.ndarray) -> np.ndarray:
    return np.hstack([middles - extents / 2, middles + extents / 2]).astype(np.float32)


def extent(grid: np.ndarray) -> np.ndarray:
    """The grid's columns and rows, twice: what a box in shares of the image is multiplied by."""
    return np.array([grid.shape[1], grid.shape[0]] * 2, np.float32)


def windows(grid: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Boxes of each width and height all over the grid, so close that some overlap any object well."""
    every = []
    for shape in shapes:
        steps = np.maximum(shape / 2.5, 0.8)
        counts = np.maximum(np.round(extent(grid)[:2] / steps), 1)
        axes = [(np.arange(n) + 0.5) * side / n for n, side in zip(counts, extent(grid)[:2], strict=True)]
        every.append(boxes_at(np.stack(np.meshgrid(*axes), -1).reshape(-1, 2), shape))
    return np.vstack(every)


def read(grid: np.ndarray, boxes: np.ndarray, pattern: np.ndarray = AROUND) -> np.ndarray:
    """Boxes x rows x columns x channels: the grid at each point of `pattern`, and zero outside it."""
    padded = np.pad(grid, ((1, 2), (1, 2), (0, 0)))
    points = centres(boxes)[:, :, None] + sizes(boxes)[:, :, None] * pattern + 0.5
    points = points.clip(0, extent(grid)[:2, None] + 1).astype(np.float32)
    cells = points.astype(np.intp)
    beyond = points - np.floor(points)
    right, down = beyond[:, 0, None, :, None], beyond[:, 1, :, None, None]
    flat, stride = padded.reshape(-1, grid.shape[2]), padded.shape[1]
    first = cells[:, 1, :, None] * stride + cells[:, 0, None, :]

    def between(a: np.ndarray, b: np.ndarray, share: np.ndarray) -> np.ndarray:
        b -= a  # in place, as this is most of the time that a search takes
        b *= share
        b += a
        return b

    upper, lower = (between(flat.take(at, 0), flat.take(at + 1, 0), right) for at in (first, first + stride))
    return between(upper, lower, down)


def appearance(grid: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A row for each box: the mean features of all of it, of its upper half and of its middle."""
    points = read(grid, boxes, _WITHIN)
    return np.hstack([part.mean((1, 2)) for part in (points, points[:, :2], points[:, 1:3, 1:3])])


def partners(boxes: np.ndarray, others: np.ndarray, least: float) -> np.ndarray:
    """For each box in turn, the position of the other that it fits best and that is still free, or -1."""
    ious, chosen = overlaps(boxes, others)[0], np.full(len(boxes), -1)
    for n in np.flatnonzero(ious.max(1, initial=0) >= least):
        if ious[n].max() >= least:
            chosen[n] = ious[n].argmax()
            ious[:, chosen[n]] = 0
    return chosen


def distinct(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """The position of each cluster's best box, best first, and the mean of the boxes that agree with it."""
    kept = suppress(boxes, scores, overlap)
    within = overlaps(boxes[kept], boxes[kept])[1]
    nested = 2 * overlap / (1 + overlap) + 0.18  # of the smaller box: a little more than equal ones share
    kept = kept[np.tril(np.maximum(within, within.T), -1).max(1, initial=0) < nested]
    lead = scores - scores[kept, None]
    agreeing = (overlaps(boxes[kept], boxes)[0] > max(overlap + 0.15, 0.5)) & (lead <= 0)
    weights = agreeing * np.exp(lead.clip(max=0))
    return kept, (weights @ boxes / weights.sum(1, keepdims=True)).astype(np.float32)
