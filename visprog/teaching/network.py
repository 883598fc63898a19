"""Trains the network that judges and moves boxes, in numpy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..concepts import grids
from ..concepts.finders import MOVE_UNIT, GridFinder, Network
from ..values import sigmoid
from ..values.geometry import overlaps
from .views import View

_MIXED, _HIDDEN = 32, 96
_BATCH, _RATE, _DECAY, _DROPPED = 128, 3e-3, 0.1, 0.15
_NEAR, _BACKGROUND, _MISTAKEN = 12_000, 8_000, 5_000  # how many boxes of each sort are learned from
_NO_FIT, _FULL_FIT = 0.25, 0.65  # the IoUs between which a box's target rises from 0 to 1
_MOVABLE = 0.2
_VIEWS_MINED = 40


class Samples(NamedTuple):
    points: np.ndarray  # boxes x rows x columns x channels
    fit: np.ndarray
    move: np.ndarray  # to the nearest true box
    movable: np.ndarray
    photo: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def first_samples(views: Sequence[View], shapes: np.ndarray) -> Samples:
    """Boxes shaken about each example, and windows from anywhere."""
    rng, parts = np.random.default_rng(0), []
    repeats = int(np.clip(_NEAR / sum(len(view.boxes) for view in views), 1, 120))
    for view in views:
        true = np.repeat(view.boxes, repeats, 0)
        n, size = len(true), grids.sizes(true)
        shake = rng.choice([0.08, 0.2, 0.45], (n, 1))
        growth = np.exp(shake * (rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 2))))
        near = grids.boxes_at(grids.centres(true) + size * shake * rng.normal(size=(n, 2)), size * growth)
        anywhere = rng.permutation(grids.windows(view.grid, shapes))[: _BACKGROUND // len(views) + 1]
        parts.append(_samples(view, np.vstack([near, anywhere])))
    return Samples.joined(parts)


def mistakes(finder: GridFinder, views: Sequence[View]) -> Samples:
    """The boxes that a first network likes and that fit no example, each a few times over."""
    rng, parts, views = np.random.default_rng(1), [], views[:_VIEWS_MINED]
    for view in views:
        boxes = finder.search(view.grid).boxes
        wrong = boxes[overlaps(boxes, view.boxes)[0].max(1, initial=0) < _NO_FIT + 0.15]
        boxes = np.repeat(wrong[: _MISTAKEN // len(views) // 3 + 1], 3, 0)
        shaken = boxes + np.tile(grids.sizes(boxes), 2) * rng.normal(0, 0.08, boxes.shape)
        parts.append(_samples(view, shaken.astype(np.float32)))
    return Samples.joined(parts)


def _samples(view: View, boxes: np.ndarray) -> Samples:
    ious = overlaps(boxes, view.boxes)[0]
    iou = ious.max(1, initial=0)
    known = (iou > _FULL_FIT) | ~view.ignores(boxes)
    boxes, iou = boxes[known], iou[known]
    true = view.boxes[ious[known].argmax(1)] if len(view.boxes) else boxes
    size = grids.sizes(boxes)
    move = np.hstack([(grids.centres(true) - grids.centres(boxes)) / size, np.log(grids.sizes(true) / size)])
    fit = ((iou - _NO_FIT) / (_FULL_FIT - _NO_FIT)).clip(0, 1)
    points = grids.read(view.grid, boxes)
    return Samples(points, fit, move / MOVE_UNIT, iou > _MOVABLE, np.full(len(boxes), view.photo))


def train(samples: Samples, rows: np.ndarray, steps: int, seed: int) -> Network:
    """AdamW on the samples at `rows`."""
    rng = np.random.default_rng(seed)
    channels, inputs = samples.points.shape[-1], len(grids.AROUND) ** 2 * _MIXED

    def random(rows: int, columns: int, gain: float) -> np.ndarray:
        return rng.normal(0, gain / rows**0.5, (rows, columns)).astype(np.float32)

    network = Network(
        random(channels, _MIXED, 0.5),
        random(inputs, _HIDDEN, 0.7),
        np.zeros(_HIDDEN, np.float32),
        random(_HIDDEN, 5, 0.3),
        np.array([-1, 0, 0, 0, 0], np.float32),
    )
    means, squares = ([np.zeros_like(array) for array in network] for _ in range(2))
    for step in range(1, steps + 1):
        gradients = _gradients(network, samples, rng.choice(rows, _BATCH), rng, mirrored=step % 2 == 0)
        rate = _RATE * min(step / 20, 2 * (1 - step / (steps + 1)), 1)
        for array, gradient, mean, square in zip(network, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array *= 1 - rate * _DECAY * (array.ndim - 1)
            array -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
    return network


def _gradients(
    network: Network, samples: Samples, rows: np.ndarray, rng: np.random.Generator, mirrored: bool
) -> Network:
    """Of the cross-entropy of the fit, plus a robust loss on the move."""
    points, move = samples.points[rows], samples.move[rows]
    if mirrored:
        points, move = points[:, :, ::-1], move * np.array([-1, 1, 1, 1], np.float32)
    kept = rng.random((len(rows), 1, 1, points.shape[-1]), np.float32) > _DROPPED
    x = (points * (kept / np.float32(1 - _DROPPED))).reshape(-1, points.shape[-1])
    mixed = (x @ network.mix).reshape(len(rows), -1)
    hidden = np.maximum(mixed @ network.hidden + network.hidden_bias, 0)
    outputs = hidden @ network.output + network.output_bias

    error = np.empty_like(outputs)
    error[:, 0] = sigmoid(outputs[:, 0]) - samples.fit[rows]
    error[:, 1:] = 0.5 * (outputs[:, 1:] - move).clip(-0.5, 0.5) * samples.movable[rows, None]
    to_hidden = error @ network.output.T * (hidden > 0)
    to_mixed = (to_hidden @ network.hidden.T).reshape(len(x), -1)
    return Network(x.T @ to_mixed, mixed.T @ to_hidden, to_hidden.sum(0), hidden.T @ error, error.sum(0))
