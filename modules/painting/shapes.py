"""Masks made from boxes and from other masks."""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw

from visprog import Box, Mask

from .canvas import covered

_WORKING_SIDE = 1024
_FACE_GROWTH = 1.25  # above the fourth root of 2, so that the rounded shape holds the box's corners


def solid(box: Box) -> Mask:
    return Mask(box, np.ones((1, 1), bool))


def oval(box: Box) -> Mask:
    y, x = np.ogrid[-1:1:64j, -1:1:64j]
    return Mask(box, x**2 + y**2 <= 1)


def face_cover(box: Box) -> Mask:
    """A rounded shape that holds the whole of a face's box."""
    y, x = np.ogrid[-1:1:128j, -1:1:128j]
    return Mask(box.scaled(_FACE_GROWTH).padded(1, 1), x**4 + y**4 <= 1)


def polygons(outlines: Sequence[Sequence[np.ndarray]]) -> Mask:
    """All that lies in any of the outlines, each a sequence of points."""
    points = np.concatenate(outlines)
    window = Box(*Box(*points.min(0), *points.max(0)).padded(1, 1).pixels())
    picture = PIL.Image.new("1", working_size(window))
    for outline in outlines:
        moved = (np.array(outline) - window[:2]) * picture.size / (window.width, window.height)
        PIL.ImageDraw.Draw(picture).polygon(moved.ravel().tolist(), fill=1)
    return Mask(window, np.asarray(picture))


def bitmap_of(masks: Sequence[Mask], window: Box, size: tuple[int, int]) -> np.ndarray:
    """The masks' union over `window`, at another resolution."""
    scale = np.array([size[0] / window.width, size[1] / window.height] * 2)
    moved = [Mask(Box(*scale * m.box.shifted(-window.x0, -window.y0)), m.bitmap) for m in masks]
    return covered(moved, Box(0, 0, *size))


def working_size(window: Box, longest: int = _WORKING_SIDE) -> tuple[int, int]:
    zoom = min(1.0, longest / max(window.width, window.height))
    return max(round(window.width * zoom), 1), max(round(window.height * zoom), 1)


def joined(masks: Sequence[Mask]) -> Mask:
    window = Box(*functools.reduce(operator.or_, (mask.box for mask in masks)).pixels())
    return Mask(window, bitmap_of(masks, window, working_size(window)))


def without(mask: Mask, others: Sequence[Mask]) -> Mask:
    size = working_size(mask.box)
    return Mask(mask.box, bitmap_of([mask], mask.box, size) & ~bitmap_of(others, mask.box, size))


def without_holes(mask: Mask, largest: float = math.inf) -> Mask:
    """With every hole filled that is under `largest` times the mask's own area."""
    import cv2

    gaps = np.pad(~mask.bitmap, 1, constant_values=True).astype(np.uint8)
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
    filled = stats[:, cv2.CC_STAT_AREA] < largest * mask.bitmap.sum()
    filled[numbers[0, 0]] = False  # the outside
    return Mask(mask.box, mask.bitmap | filled[numbers[1:-1, 1:-1]])


def with_rim(mask: Mask) -> Mask:
    """The mask and a thin rim. An outline misses an object's edge pixels, which would bleed into a fill."""
    import cv2

    rim = math.ceil(2 + 0.025 * math.sqrt(mask.area))
    window = Box(*mask.box.padded(rim, rim).pixels())
    size = working_size(window)
    outside = ~bitmap_of([mask], window, size)
    distance = cv2.distanceTransform(outside.astype(np.uint8), cv2.DIST_L2, 5)
    return Mask(window, distance <= rim * size[0] / window.width)
