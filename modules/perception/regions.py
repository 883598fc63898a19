"""From the segmenter's overlapping masks to whole objects: no parts, no groups, no shadows."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from visprog import Box, Context, Image, Mask, Object

from .layout import tuning

_GRID = 480
_OVERLAP = 0.35  # of the smaller mask: more than this, and two masks cannot both be objects
_SOFT_EDGE = 14.0  # a shadow fades out: where it meets no object, its outline's colour step is below this
_OTHER_HUE = 0.6  # the distance between two unit hue vectors
_CARVED = 0.02  # the quality that a mask loses when another is cut out of it


@dataclass(frozen=True, eq=False)
class _Shape:
    cells: np.ndarray
    quality: float

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.cells))

    @cached_property
    def box(self) -> Box:
        x, y, width, height = cv2.boundingRect(self.cells.astype(np.uint8))
        return Box(x, y, x + width, y + height)

    @cached_property
    def merit(self) -> float:
        """A whole object is cleanly outlined, convex, and larger than its parts."""
        solid = self.cells.astype(np.uint8)
        hull = cv2.fillConvexPoly(np.zeros_like(solid), cv2.convexHull(cv2.findNonZero(solid)), 1)
        return self.quality + 0.5 * self.area / max(int(hull.sum()), 1) + 0.05 * float(np.log(self.area))

    def shared(self, other: "_Shape") -> int:
        return int(np.count_nonzero(self.cells & other.cells)) if (self.box & other.box).area else 0


def wholes(image: Image, context: Context) -> list[Object]:
    """The regions that look like separate objects, scored by their masks' quality. None overlaps another."""
    settings = tuning(context)
    (regions,) = context.segmenter.propose([image])
    picture = np.asarray(image.thumbnail(_GRID))
    colours = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab).astype(np.float32)
    zoom, grid = picture.shape[1] / image.width, Box(0, 0, picture.shape[1], picture.shape[0])

    def fits(shape: _Shape) -> bool:
        return shape.area > 0 and settings.min_area <= shape.area / grid.area <= settings.max_area

    drawn = (
        _Shape(Mask(Box(*np.multiply(r.mask.box, zoom)), r.mask.bitmap).render(grid), r.score)
        for r in regions
    )
    shapes = list(filter(fits, drawn))
    chosen: list[_Shape] = []
    for shape in sorted(filter(fits, (_carved(s, shapes, colours) for s in shapes)), key=lambda s: -s.merit):
        if all(shape.shared(other) <= _OVERLAP * min(shape.area, other.area) for other in chosen):
            chosen.append(shape)
    steps = np.linalg.norm(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, _square(3)), axis=2)
    solid = [shape for shape in chosen if not _is_shadow(shape, chosen, steps)]
    masks = [(Mask.from_bitmap(shape.cells, image.box), shape.quality) for shape in solid]
    return [Object(image, mask.box, "thing", quality, mask=mask) for mask, quality in masks if mask]


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _carved(shape: _Shape, shapes: list[_Shape], colours: np.ndarray) -> _Shape:
    """Without inner masks that have a hue of their own. An object's faces differ only in brightness."""

    def hue(cells: np.ndarray) -> np.ndarray:
        tint = np.median(colours[cells][:, 1:], axis=0) - 128
        return tint / max(float(np.linalg.norm(tint)), 10.0)  # grey has no hue

    for inner in sorted(shapes, key=lambda other: -other.quality):
        if inner.area < 0.9 * shape.area and inner.shared(shape) > 0.7 * inner.area:
            rest = shape.cells & ~inner.cells
            if np.linalg.norm(hue(inner.cells) - hue(rest)) > _OTHER_HUE:
                opened = cv2.morphologyEx(rest.astype(np.uint8), cv2.MORPH_OPEN, _square(5))
                count, pieces, stats, _ = cv2.connectedComponentsWithStats(opened)
                largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else -1
                shape = _Shape(pieces == largest, shape.quality - _CARVED)
    return shape


def _is_shadow(shape: _Shape, shapes: list[_Shape], steps: np.ndarray) -> bool:
    outline = cv2.morphologyEx(shape.cells.astype(np.uint8), cv2.MORPH_GRADIENT, _square(3)) > 0
    others = np.any([other.cells for other in shapes if other is not shape] or [outline & False], axis=0)
    free = outline & (cv2.dilate(others.astype(np.uint8), _square(9)) == 0)
    return bool(np.count_nonzero(free) > 10 and np.median(steps[free]) < _SOFT_EDGE)
