"""The one object that comes first, or n-th, in some order.

A close call, or a doubtful object that would come before it, lowers its probability.
"""

import math
from typing import Literal

from visprog import Context, Object, Objects, StepError, module

from .perception.layout import blur, offset, separation
from .perception.ranking import by_least, from_side, ranked

Start = Literal["left", "right", "top", "bottom", "front", "back", "largest", "smallest"]


@module(replay=True, says="largest")
def largest(objects: Objects, context: Context) -> Objects:
    """The one that covers the most pixels.

    The size attribute of a domain or a scene graph counts before pixels.
    """
    return nth(objects, 1, "largest", context)


@module(replay=True, says="smallest")
def smallest(objects: Objects, context: Context) -> Objects:
    """The one that covers the fewest pixels."""
    return nth(objects, 1, "smallest", context)


@module(replay=True, says="leftmost")
def leftmost(objects: Objects, context: Context) -> Objects:
    """The one farthest left."""
    return nth(objects, 1, "left", context)


@module(replay=True, says="rightmost")
def rightmost(objects: Objects, context: Context) -> Objects:
    """The one farthest right."""
    return nth(objects, 1, "right", context)


@module(replay=True, says="topmost")
def topmost(objects: Objects, context: Context) -> Objects:
    """The one highest in the picture."""
    return nth(objects, 1, "top", context)


@module(replay=True, says="bottommost")
def bottommost(objects: Objects, context: Context) -> Objects:
    """The one lowest in the picture."""
    return nth(objects, 1, "bottom", context)


@module(replay=True, says="frontmost")
def frontmost(objects: Objects, context: Context) -> Objects:
    """The one nearest the camera."""
    return nth(objects, 1, "front", context)


@module(replay=True, says="backmost")
def backmost(objects: Objects, context: Context) -> Objects:
    """The one farthest from the camera."""
    return nth(objects, 1, "back", context)


@module(
    replay=True,
    kind="extreme",
    says={"*": "{n:th} {noun} from the {start}", "largest": "{n:th} largest", "smallest": "{n:th} smallest"},
)
def nth(objects: Objects, n: int, start: Start, context: Context) -> Objects:
    """The n-th from that side, or by size.

    The first is 1. With fewer than n objects the result is empty.
    """
    if n < 1:
        raise StepError(
            f"nth() counts from 1, so n cannot be {n}. To count from the end, name the other side."
        )
    return ranked(objects, from_side(start, objects, context), n) if objects.candidates else objects


@module(replay=True, says="most central")
def central(objects: Objects) -> Objects:
    """The one nearest the middle of the picture.

    Of three or more in a row, it is the one nearest the middle of the row.
    """
    places = {item.id: offset(item, objects.image) for item in objects.candidates}
    middle = (0.0, 0.0)
    if len(objects) > 2:
        xs, ys = (sorted(places[item.id][axis] for item in objects) for axis in (0, 1))
        if ys[-1] - ys[0] < (xs[-1] - xs[0]) / 3:
            middle = ((xs[len(xs) // 2] + xs[(len(xs) - 1) // 2]) / 2, ys[len(ys) // 2])
    return ranked(objects, by_least(lambda item: math.dist(places[item.id], middle), 0.01))


@module(replay=True, kind="extreme", says="{noun} nearest to {anchor}")
def nearest(objects: Objects, anchor: Object, context: Context) -> Objects:
    """The one closest to the anchor."""
    order = by_least(lambda item: separation(item, anchor, context), blur(anchor))
    return ranked(_beside(objects, anchor), order)


@module(replay=True, kind="extreme", says="{noun} farthest from {anchor}")
def farthest(objects: Objects, anchor: Object, context: Context) -> Objects:
    """The one farthest from the anchor."""
    order = by_least(lambda item: -separation(item, anchor, context), blur(anchor))
    return ranked(_beside(objects, anchor), order)


def _beside(objects: Objects, anchor: Object) -> Objects:
    """The others in the anchor's picture."""
    return objects.with_candidates(
        item
        for item in objects.candidates
        if item.image.frame == anchor.image.frame and not item.is_same(anchor)
    )
