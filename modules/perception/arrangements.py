"""The relations that boxes and masks can show. Each gives the probability that it holds from `a` to `b`."""

import math
from collections.abc import Callable

import numpy as np

from visprog import Box, Context, Object

from .layout import across, blur, likelihood, nearness, size
from .outlines import gap_between, masks_of

Arrangement = Callable[[Object, Object, Context], float]

_NEAR = 0.5  # of the larger object's size: the widest gap between near objects
_INSIDE = 0.7  # of an object's box
_CONTACT = 0.04  # of the smaller object's size: the widest gap between masks that touch
_REACH = 0.1  # the same between boxes, for one thing that acts on another


def left_of(a: Object, b: Object, context: Context) -> float:
    return likelihood((across(b, context) - across(a, context)) / blur(b))


def above(a: Object, b: Object, context: Context) -> float:
    return likelihood((b.box.center[1] - a.box.center[1]) / blur(b))


def in_front_of(a: Object, b: Object, context: Context) -> float:
    first, second = nearness([a, b], context)
    return likelihood((first - second) / blur(b))


def inside(a: Object, b: Object, context: Context) -> float:
    return likelihood((a.box.share_inside(b.box) - _INSIDE) * 20)


def near(a: Object, b: Object, context: Context) -> float:
    return likelihood((_NEAR * max(size(a), size(b)) - a.box.gap(b.box)) / 3 / blur(b))


def within_reach(a: Object, b: Object, context: Context) -> float:
    reach = _REACH * min(size(a), size(b)) + 1
    return likelihood(5 * (1 - a.box.gap(b.box) / reach))


def touching(a: Object, b: Object, context: Context) -> float:
    allowed = _CONTACT * min(size(a), size(b)) + 1
    gap = a.box.gap(b.box)
    if gap < 2 * allowed:  # boxes farther apart are not worth outlining
        gap = gap_between(*masks_of([a, b], context))
    return likelihood(3 * (1 - gap / allowed))


def over(a: Object, b: Object, context: Context) -> float:
    """Higher, and in the same upright strip of the picture."""
    shared = min(a.box.x1, b.box.x1) - max(a.box.x0, b.box.x0)
    aligned = likelihood((shared / max(min(a.box.width, b.box.width), 1) - 0.3) * 10)
    return min(aligned, above(a, b, context))


def on(a: Object, b: Object, context: Context) -> float:
    """Resting on top of it or, as on a table or a wall, lying within its outline."""
    supported = min(over(a, b, context), likelihood((b.box.y1 - a.box.y1) / blur(b) + 3))
    within = min(inside(a, b, context), likelihood(8 * math.log(size(b) / size(a))))
    return min(max(supported, within), within_reach(a, b, context))


def under(a: Object, b: Object, context: Context) -> float:
    """Below it, or in the lower part of its outline, as a cat is under a table."""
    return max(over(b, a, context), min(on(b, a, context), 0.9))


def in_middle_of(a: Object, b: Object, context: Context) -> float:
    return likelihood(20 * (0.25 - _off_centre(a.box, b.box)))


def at_edge_of(a: Object, b: Object, context: Context) -> float:
    return min(1 - in_middle_of(a, b, context), within_reach(a, b, context))


def parallel(a: Object, b: Object, context: Context) -> float:
    """Whether their long axes agree. A round object has none, and says nothing."""
    axes = []
    for mask in masks_of([a, b], context):
        rows, columns = np.nonzero(mask.bitmap)
        points = columns * mask.box.width / mask.bitmap.shape[1]
        points = points + 1j * rows * mask.box.height / mask.bitmap.shape[0]
        points -= points.mean()
        axes.append((points**2).sum() / ((abs(points) ** 2).sum() or 1.0))  # its angle is twice the axis's
    return likelihood(6 * float((axes[0] * axes[1].conjugate()).real))


def _off_centre(box: Box, frame: Box) -> float:
    (x, y), (middle_x, middle_y) = box.center, frame.center
    return max(abs(x - middle_x) / max(frame.width, 1), abs(y - middle_y) / max(frame.height, 1))


ARRANGEMENTS: dict[str, Arrangement] = {
    test.__name__: test
    for test in (
        *(left_of, above, in_front_of, inside, near, within_reach, touching),
        *(over, on, under, in_middle_of, at_edge_of, parallel),
    )
}
