"""What finds a taught object: a linear head on looks, networks on a grid of features, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ..values import Image, sigmoid, softmax
from . import grids

_FEWEST_CELLS = 6
_PROMISING = -2.5  # in log odds: a window below this is not followed up
_MOST_WINDOWS = 4000
_CHUNK = 256  # boxes, whose features then fit in a CPU's cache
_KINSHIP, _KIN = 4.0, 0.6  # log odds for a unit of likeness to a photo's best boxes, and its neutral value
_UNSEEN = -3.5  # the log odds that a model gives an object which only the other one saw
SAME_OBJECT = 0.3  # the IoU from which two boxes are on one object
MOVE_UNIT = 0.25  # of a box's size, so that the network's five outputs are of one magnitude


class Seeing(Protocol):
    """The roles that concepts are taught on, as a module's context has them."""

    features: Any
    open_detector: Any


class Classifier(NamedTuple):
    """A linear model of what a box holds."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, appearances: np.ndarray) -> np.ndarray:
        """Boxes x classes, as probabilities."""
        return softmax(appearances @ self.weights + self.bias)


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


class Candidates(NamedTuple):
    """What a finder sees in one picture, best first."""

    boxes: np.ndarray
    log_odds: np.ndarray  # that the box holds an object of any kind; `side_by_side` gives a column a model
    kinds: np.ndarray  # boxes x kinds: if it does, the probability of each

    @property
    def chances(self) -> np.ndarray:
        """Boxes x kinds, as probabilities."""
        return sigmoid(self.log_odds)[:, None] * self.kinds

    def only(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(part[rows] for part in self))

    def weighed(self, odds: np.ndarray) -> "Candidates":
        """From each model's log odds to true ones. `odds` are a slope for each model, and then an offset."""
        log_odds = self.log_odds @ odds[:-1] + odds[-1]
        return self._replace(log_odds=log_odds).only(np.argsort(-log_odds, kind="stable"))

    def verdicts(self, kinds: Sequence[int], threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Each box's probability of being one of `kinds`, and whether it is kept. None is kept as two."""
        scores = self.chances[:, kinds].sum(1)
        return scores, (scores >= threshold) & np.isin(self.kinds.argmax(1), kinds)


@dataclass(frozen=True, eq=False)
class LookFinder:
    """Scores the boxes of an open-vocabulary detector's look, which needs no pixels once it is stored."""

    role: ClassVar = "open_detector"
    overlap: float  # the IoU up to which two boxes can be neighbours
    kinds: Classifier  # a logit for each kind, from `look_rows`

    def __call__(self, image: Image, models: Seeing) -> Candidates:
        return self.search(models.open_detector.look([image])[0])

    def search(self, look: Any) -> Candidates:
        """Objects are more alike within a photo than between photos, so its surest boxes vouch for others."""
        logits = look_rows(look) @ self.kinds.weights + self.kinds.bias
        for kind, chances in enumerate(sigmoid(logits).T):
            logits[:, kind] += _KINSHIP * (likeness(look.vectors, chances) - _KIN) * chances.max(initial=0)
        kept, boxes = grids.distinct(look.xyxy, logits.max(1), self.overlap)
        return Candidates(boxes, logits[kept].max(1), softmax(logits[kept]))


@dataclass(frozen=True, eq=False)
class GridFinder:
    """Searches a grid of features for objects of about one size, and tells which of its kinds each is."""

    role: ClassVar = "features"
    overlap: float
    kinds: Classifier  # from `grids.appearance`
    cells: int  # along a photo's longer side
    shapes: np.ndarray  # the widths and heights to start from, in cells
    centre: np.ndarray  # the features, less this, times `axes`, are what the networks read
    axes: np.ndarray
    networks: tuple[Network, ...] = ()

    def __call__(self, image: Image, models: Seeing) -> Candidates:
        """A crop keeps its photo's scale."""
        share = max(image.width, image.height) / max(image.original.width, image.original.height)
        (raw,) = models.features.patches([image], max(round(self.cells * share), _FEWEST_CELLS))
        grid = (raw.astype(np.float32) - self.centre) @ self.axes
        return self.search(grid, (image.width, image.height))

    def search(self, grid: np.ndarray, size: Sequence[float] = ()) -> Candidates:
        """Promising windows are moved twice towards their object. Without a `size`, boxes are in cells."""

        def moved(boxes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
            size, move = grids.sizes(boxes), (outputs[:, 1:] * MOVE_UNIT).clip(-1, 1)
            boxes = grids.boxes_at(grids.centres(boxes) + move[:, :2] * size, size * np.exp(move[:, 2:]))
            return boxes.clip(0, grids.extent(grid))

        boxes, scout = grids.windows(grid, self.shapes), self.networks[0]  # one tells where to look
        outputs = scout(grid @ scout.mix, boxes)
        best = np.argsort(-outputs[:, 0], kind="stable")[:_MOST_WINDOWS]
        best = best[: max((outputs[:, 0] > _PROMISING).sum(), 1)]
        boxes = moved(boxes[best], outputs[best])
        outputs = np.mean([network(grid @ network.mix, boxes) for network in self.networks], 0)
        boxes = moved(boxes, outputs)
        solid = grids.sizes(boxes).min(1) > 0.1
        kept, boxes = grids.distinct(boxes[solid], outputs[solid, 0], self.overlap)
        kinds = self.kinds(grids.appearance(grid, boxes))
        scale = np.tile(size, 2) / grids.extent(grid) if size else 1
        return Candidates(boxes * scale, outputs[solid, 0][kept], kinds)


Part = LookFinder | GridFinder


@dataclass(frozen=True, eq=False)
class Finder:
    """The two models make different mistakes, so together they do better than either."""

    parts: tuple[Part, ...]
    odds: np.ndarray  # for `Candidates.weighed`

    def __call__(self, image: Image, models: Seeing) -> Candidates:
        return side_by_side([part(image, models) for part in self.parts]).weighed(self.odds)

    @property
    def roles(self) -> list[str]:
        return [part.role for part in self.parts]

    @property
    def kinds(self) -> range:
        return range(len(self.parts[0].kinds.bias))


def side_by_side(found: Sequence[Candidates]) -> Candidates:
    """What one or two models found. Two boxes on one object become their mean, nearer to the surer one."""
    if len(found) == 1:
        return found[0]._replace(log_odds=found[0].log_odds[:, None])
    first, second = (each.only(each.log_odds > _UNSEEN) for each in found)
    boxes, log_odds, kinds = map(np.concatenate, zip(first, second, strict=True))
    models = np.repeat([0, 1], [len(first.boxes), len(second.boxes)])
    twins = np.append(np.full(len(first.boxes), -1), grids.partners(second.boxes, first.boxes, SAME_OBJECT))
    objects, object_of = np.unique(np.where(twins < 0, np.arange(len(twins)), twins), return_inverse=True)
    both = np.full((len(objects), 2), _UNSEEN)
    both[object_of, models] = log_odds
    shares = (object_of == np.arange(len(objects))[:, None]) * sigmoid(log_odds)
    shares /= shares.sum(1, keepdims=True)
    return Candidates(shares @ boxes, both, shares @ kinds).only(np.argsort(-both.sum(1), kind="stable"))


def look_rows(look: Any) -> np.ndarray:
    """A row for each box of a look, in which the logit of any phrase is linear."""
    return np.column_stack([look.vectors, look.shift]) * look.scale[:, None]


def likeness(vectors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How like each box is to those with a high share, apart from what the other boxes have too."""
    own = vectors - (1 - shares) @ vectors / ((1 - shares).sum() + 1)
    own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-6
    typical = shares**2 @ own
    return own @ typical / (np.linalg.norm(typical) + 1e-9)
