"""Objects' masks, and what two masks say about contact and about hiding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Box, Context, Mask, Object, Segmenter

from ..painting.shapes import bitmap_of, oval, without_holes, working_size
from .senses import Sense
from .vocabulary import covers, is_holder, tidy

_GRID, _COARSE = 192, 64
_SLACK = 1.1  # a detector's box often cuts off what sticks out, such as a cup's handle
_HOLLOW = 0.2  # how much more of its box's border than of its middle a mask covers when it is the background


def outlined(items: Sequence[Object], segmenter: Segmenter) -> list[Object]:
    """Each with its mask, where the segmenter finds one. A holder's includes what it holds."""
    done = list(items)
    bare = [n for n, item in enumerate(items) if item.mask is None]
    for image in {id(items[n].image.original): items[n].image.original for n in bare}.values():
        own = [n for n in bare if items[n].image.original is image]
        regions = segmenter.segment([items[n].box.scaled(_SLACK) for n in own], image)
        for n, region in zip(own, regions, strict=True):
            if region:
                done[n] = replace(items[n], mask=_mended(region.mask, items[n]))
    return done


def _mended(mask: Mask, item: Object) -> Mask:
    if is_holder(item.label):
        return without_holes(mask)
    if any(covers(kind, tidy(item.label)) for kind in ("animal", "person")):
        return _turned_inside_out(mask, item.box) or mask
    return mask


def _turned_inside_out(mask: Mask, box: Box) -> Mask | None:
    """The rest of the box, if the mask is the background: it lines the border and misses the middle.

    A sofa round a cat may look like that, but no animal does.
    """
    import cv2

    bitmap = bitmap_of([mask], box, (_COARSE, _COARSE))
    edge, quarter = _COARSE // 16, _COARSE // 4
    border = np.ones_like(bitmap)
    border[edge:-edge, edge:-edge] = False
    if bitmap[border].mean() < bitmap[quarter:-quarter, quarter:-quarter].mean() + _HOLLOW:
        return None
    rest = (~bitmap_of([mask], box, working_size(box))).astype(np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(rest, cv2.MORPH_OPEN, None))
    return Mask.from_bitmap(pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax(), box) if count > 1 else None


def masks_of(items: Sequence[Object], context: Context) -> list[Mask]:
    """The oval within its box stands in for an object of a scene graph, or one with no outline."""
    return [item.mask or oval(item.box) for item in with_outlines(items, context)]


@Sense
def with_outlines(items: Sequence[Object], context: Context) -> list[Object]:
    items = outlined(items, context.segmenter)
    for item in (item for item in items if item.mask is None):
        context.note(f"The segmenter found no outline for the {item.label}, so its box stands in.")
    return items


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
