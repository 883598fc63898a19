"""The small models that are learned on top of frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import grids

_PROMISING = -2.5  # in log odds: a window below this is not followed up
_MOST_WINDOWS = 4000
_CHUNK = 256  # boxes, whose features then fit in a CPU's cache
_KINSHIP, _KIN = 4.0, 0.6  # log odds for a unit of likeness to a photo's best boxes, and its neutral value
MOVE_UNIT = 0.25  # of a box's size, so that the network's five outputs are of one magnitude


class Network(NamedTuple):
    """From the features in and around a box: whether it fits an object, and how to move it to fit better."""

    mix: np.ndarray  # the grid's channels to fewer
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def __call__(self, mixed: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        parts = np.array_split(boxes, len(boxes) // _CHUNK + 1)
        rows = (grids.read(mixed, part).reshape(len(part), len(self.hidden)) for part in parts)
        hidden = np.vstack([row @ self.hidden for row in rows])
        return np.maximum(hidden + self.hidden_bias, 0) @ self.output + self.output_bias


class Layout(NamedTuple):
    """How the examples lie in their photos."""

    shapes: np.ndarray  # the widths and heights to start from, in cells
    overlap: float  # the IoU up to which two boxes can be neighbours


def search(networks: Sequence[Network], grid: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Every candidate object in a grid, best first: its box, and the networks' mean log odds."""
    mixed = [grid @ network.mix for network in networks]

    def judge(boxes: np.ndarray) -> np.ndarray:
        return np.mean([network(each, boxes) for network, each in zip(networks, mixed, strict=True)], 0)

    def moved(boxes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        size, move = grids.sizes(boxes), (outputs[:, 1:] * MOVE_UNIT).clip(-1, 1)
        boxes = grids.boxes_at(grids.centres(boxes) + move[:, :2] * size, size * np.exp(move[:, 2:]))
        return boxes.clip(0, grids.extent(grid))

    boxes = grids.windows(grid, layout.shapes)
    outputs = networks[0](mixed[0], boxes)  # one is enough to tell where to look
    best = np.argsort(-outputs[:, 0], kind="stable")[:_MOST_WINDOWS]
    best = best[: max((outputs[:, 0] > _PROMISING).sum(), 1)]
    boxes = moved(boxes[best], outputs[best])
    outputs = judge(boxes)
    boxes = moved(boxes, outputs)
    solid = grids.sizes(boxes).min(1) > 0.1
    kept, boxes = grids.distinct(boxes[solid], outputs[solid, 0], layout.overlap)
    return boxes, outputs[solid, 0][kept]


@dataclass(frozen=True, eq=False)
class Classifier:
    """A linear model of what a box holds."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, appearances: np.ndarray) -> np.ndarray:
        """Boxes x classes, as probabilities."""
        return softmax(appearances @ self.weights + self.bias)


def look_rows(look: Any) -> np.ndarray:
    """A row for each box of a look, in which the logit of any phrase is linear."""
    return np.column_stack([look.vectors, look.shift]) * look.scale[:, None]


def likeness(vectors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How like each box is to those with a high share, apart from what the other boxes have too."""
    own = vectors - (1 - shares) @ vectors / ((1 - shares).sum() + 1)
    own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-6
    typical = shares**2 @ own
    return own @ typical / (np.linalg.norm(typical) + 1e-9)


def search_look(head: Classifier, look: Any, overlap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every candidate in a look, best first: its box, its log odds, and the probability of each kind.

    Things of a kind are more alike within a photo than between photos, so its surest boxes vouch for others.
    """
    logits = look_rows(look) @ head.weights + head.bias
    for kind, chances in enumerate(sigmoid(logits).T):
        logits[:, kind] += _KINSHIP * (likeness(look.vectors, chances) - _KIN) * chances.max(initial=0)
    kept, boxes = grids.distinct(look.xyxy, logits.max(1), overlap)
    return boxes, logits[kept].max(1), softmax(logits[kept])


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
