"""What was taught: objects to find, and properties of found objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from ..values import Box, Image, Object
from . import grids
from .heads import Classifier, Layout, Network, search, search_look, sigmoid

_FEWEST_CELLS = 6
_CROP_CELLS, _CROP_GROWTH = 8, 1.15
NEAR_MISS = 0.03  # a less probable candidate is dropped


class Seeing(Protocol):
    """The roles that concepts are taught on, as a module's context has them."""

    features: Any
    open_detector: Any


@dataclass(frozen=True, eq=False)
class LookFinder:
    """Scores the boxes of an open-vocabulary detector's look, which needs no pixels once it is stored."""

    role: ClassVar = "open_detector"
    overlap: float  # the IoU up to which two boxes can be neighbours
    odds: np.ndarray  # a slope and an offset, from the head's log odds to true ones
    kinds: Classifier  # a logit for each kind

    def __call__(self, image: Image, models: Seeing) -> tuple[list[Box], np.ndarray]:
        """Boxes in the original, and boxes x kinds as probabilities."""
        boxes, log_odds, kinds = search_look(self.kinds, models.open_detector.look([image])[0], self.overlap)
        chances = sigmoid(log_odds * self.odds[0] + self.odds[1])[:, None] * kinds
        return [Box(*box).shifted(*image.offset) for box in boxes.tolist()], chances


@dataclass(frozen=True, eq=False)
class GridFinder:
    """Searches a grid of features for objects of about one size, and tells which of its kinds each is."""

    role: ClassVar = "features"
    cells: int  # along a photo's longer side
    layout: Layout
    centre: np.ndarray  # the features, less this, times `axes`, are what the networks read
    axes: np.ndarray
    networks: tuple[Network, ...]
    odds: np.ndarray
    kinds: Classifier

    def __call__(self, image: Image, models: Seeing) -> tuple[list[Box], np.ndarray]:
        """As a LookFinder does. A crop keeps its photo's scale."""
        share = max(image.width, image.height) / max(image.original.width, image.original.height)
        (raw,) = models.features.patches([image], max(round(self.cells * share), _FEWEST_CELLS))
        grid = (raw.astype(np.float32) - self.centre) @ self.axes
        boxes, log_odds = search(self.networks, grid, self.layout)
        real = sigmoid(log_odds * self.odds[0] + self.odds[1])
        chances = real[:, None] * self.kinds(grids.appearance(grid, boxes))
        pixels = boxes / grids.extent(grid) * ([image.width, image.height] * 2)
        return [Box(*box).shifted(*image.offset) for box in pixels.tolist()], chances


Finder = LookFinder | GridFinder


@dataclass(frozen=True, eq=False)
class Concept:
    """One taught name. An object has a `finder`, and a property a `judge`."""

    name: str
    examples: int
    photos: int
    features: str  # the model that it was taught on, and works with
    finder: Finder | None = None
    kind: int = 0  # which of the finder's kinds it is
    threshold: float = 0.5  # the probability from which a candidate is kept
    unseen: float = 0.0  # the share of such objects that do not even become a candidate
    judge: Classifier | None = None  # its classes are no and yes

    @property
    def origin(self) -> str:
        photos = f"{self.photos} photo{'s' * (self.photos != 1)}"
        return f'"{self.name}" was taught from {self.examples} examples in {photos}'


def verdicts(chances: np.ndarray, kinds: Sequence[int], threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Each box's probability of being one of `kinds`, and whether it is kept. No box is kept as two kinds."""
    scores = chances[:, kinds].sum(1)
    return scores, (scores >= threshold) & np.isin(chances.argmax(1), kinds)


def appearances(items: Sequence[Object], models: Seeing) -> np.ndarray:
    """A row for each object, from its own crop, so that it does not depend on the object's size."""
    crops = models.features.patches([item.crop(_CROP_GROWTH) for item in items], _CROP_CELLS)
    wholes = (grids.extent(crop)[None] * np.array([0, 0, 1, 1], np.float32) for crop in crops)
    return np.vstack([grids.appearance(c.astype(np.float32), w) for c, w in zip(crops, wholes, strict=True)])
