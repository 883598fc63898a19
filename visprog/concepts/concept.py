"""What was taught: objects to find, and properties of found objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..values import Box, Image, Object, Objects
from . import grids
from .heads import Classifier, Layout, Network, search, sigmoid

_FEWEST_CELLS = 6
_CROP_CELLS, _CROP_GROWTH = 8, 1.15
_ITSELF, _OVERLAPPING = 0.999, 0.3  # IoUs
NEAR_MISS = 0.03  # a less probable candidate is dropped


class Patches(Protocol):
    """The features role, as far as concepts need it."""

    def patches(self, images: Sequence[Image], cells: int) -> list[np.ndarray]: ...


@dataclass(frozen=True, eq=False)
class Finder:
    """Finds objects of about one size, and tells which of its kinds each is."""

    cells: int  # along a photo's longer side
    layout: Layout
    centre: np.ndarray  # the features, less this, times `axes`, are what the networks read
    axes: np.ndarray
    networks: tuple[Network, ...]
    odds: np.ndarray  # a slope and an offset, from the networks' log odds to true ones
    kinds: Classifier

    def __call__(self, image: Image, features: Patches) -> tuple[list[Box], np.ndarray]:
        """Boxes in the original, and boxes x kinds as probabilities. A crop keeps its photo's scale."""
        share = max(image.width, image.height) / max(image.original.width, image.original.height)
        (raw,) = features.patches([image], max(round(self.cells * share), _FEWEST_CELLS))
        grid = (raw.astype(np.float32) - self.centre) @ self.axes
        boxes, log_odds = search(self.networks, grid, self.layout)
        real = sigmoid(log_odds * self.odds[0] + self.odds[1])
        chances = real[:, None] * self.kinds(grids.appearance(grid, boxes))
        pixels = boxes / grids.extent(grid) * ([image.width, image.height] * 2)
        return [Box(*box).shifted(*image.offset) for box in pixels.tolist()], chances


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


def find(concepts: Sequence[Concept], image: Image, features: Patches) -> Objects:
    """The objects that are any of `concepts`, which share a finder."""
    finder, kinds = concepts[0].finder, {concept.kind: concept for concept in concepts}
    assert finder
    boxes, chances = finder(image, features)
    scores, kept = verdicts(chances, list(kinds), min(concept.threshold for concept in concepts))
    names = [kinds[max(kinds, key=row.__getitem__)].name for row in chances]
    items = (Object(image, *fields) for fields in zip(boxes, names, scores, kept, strict=True))
    missed = 1 - (1 - min(concept.unseen for concept in concepts)) ** max(int(kept.sum()), 1)
    return Objects(image, tuple(items), concepts[0].name, min(missed, 0.9)).plausible(NEAR_MISS)


def coincide(concepts: Sequence[Concept], items: Sequence[Object], features: Patches) -> list[float]:
    """The probability that each object, however it was found, is any of `concepts`."""
    finder, kinds = concepts[0].finder, [concept.kind for concept in concepts]
    assert finder
    found = {image: finder(image, features) for image in dict.fromkeys(item.image for item in items)}
    fits = []
    for item in items:
        boxes, chances = found[item.image]
        ious = np.array([item.box.iou(box) for box in boxes])
        if ious.max(initial=0) > _ITSELF:  # so its own score has the doubt that it is real
            own = chances[ious.argmax()]
            fits.append(float(own[kinds].sum() / max(own.sum(), 1e-9)))
        else:
            fits.append(float(chances[ious > _OVERLAPPING][:, kinds].sum(1).max(initial=0)))
    return fits


def verdicts(chances: np.ndarray, kinds: Sequence[int], threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Each box's probability of being one of `kinds`, and whether it is kept. No box is kept as two kinds."""
    scores = chances[:, kinds].sum(1)
    return scores, (scores >= threshold) & np.isin(chances.argmax(1), kinds)


def looks(items: Sequence[Object], features: Patches) -> np.ndarray:
    """A row for each object, from its own crop, so that it does not depend on the object's size."""
    crops = features.patches([item.crop(_CROP_GROWTH) for item in items], _CROP_CELLS)
    wholes = (grids.extent(crop)[None] * np.array([0, 0, 1, 1], np.float32) for crop in crops)
    return np.vstack([grids.appearance(c.astype(np.float32), w) for c, w in zip(crops, wholes, strict=True)])
