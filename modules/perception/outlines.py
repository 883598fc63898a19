"""Objects' masks, and what two masks say about contact and about hiding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Box, Context, Mask, Object, Segmenter

from ..painting.shapes import bitmap_of, oval, without_holes, working_size
from .vocabulary import is_holder

_GRID = 192


def outlined(items: Sequence[Object], segmenter: Segmenter) -> list[Object]:
    """Each with its mask, where the segmenter finds one. A holder's includes what it holds."""
    done = list(items)
    bare = [n for n, item in enumerate(items) if item.mask is None]
    for image in {id(items[n].image.original): items[n].image.original for n in bare}.values():
        own = [n for n in bare if items[n].image.original is image]
        for n, region in zip(own, segmenter.segment([items[n].box for n in own], image), strict=True):
            if region:
                mask = without_holes(region.mask) if is_holder(items[n].label) else region.mask
                done[n] = replace(items[n], mask=mask)
    return done


def masks_of(items: Sequence[Object], context: Context) -> list[Mask]:
    """The oval within its box stands in for an object of a scene graph, or one with no outline."""
    items = items if context.scene else outlined(items, context.segmenter)
    return [item.mask or oval(item.box) for item in items]


def gap_between(first: Mask, second: Mask) -> float:
    """The shortest distance between two masks, in pixels."""
    import cv2

    window = Box(*(first.box | second.box).pixels())
    grid = working_size(window, _GRID)
    one, other = (bitmap_of([mask], window, grid) for mask in (first, second))
    if not one.any() or not other.any():
        return first.box.gap(second.box)
    distances = cv2.distanceTransform((~one).astype(np.uint8), cv2.DIST_L2, 3)
    return max(float(distances[other].min()) - 1, 0.0) * window.width / grid[0]


def share_covered(mask: Mask, cover: Mask) -> float:
    """How much of the smallest convex shape round `mask`, and of a thin rim, lies under `cover`."""
    import cv2

    window = Box(*mask.box.scaled(1.1).pixels())
    grid = working_size(window, _GRID)
    own = bitmap_of([mask], window, grid).astype(np.uint8)
    if not own.any():
        return 0.0
    hull = cv2.fillConvexPoly(own, cv2.convexHull(cv2.findNonZero(own)), 1)
    rim = max(min(grid) // 12, 3) | 1  # a straight edge in front leaves no dent in the outline
    hull = cv2.dilate(hull, np.ones((rim, rim), np.uint8)) > 0
    return float(bitmap_of([cover], window, grid)[hull].mean())
