"""The one object that comes first, or n-th, in some order.

A close call, or a doubtful object that would come before it, lowers its probability.
"""

import math
from dataclasses import replace
from typing import Literal

from visprog import Context, Object, Objects, StepError, Uncertain, module

from .perception.layout import blur, offset, separation
from .perception.ranking import Before, by_least, from_side, ranked

Start = Literal[
    "left", "right", "top", "bottom", "front", "back", "largest", "smallest", "tallest", "shortest"
]
_SUPERLATIVES = ("largest", "smallest", "tallest", "shortest")
_WORTH_RANKING = 0.05
_HEIGHT_BLUR = 0.03  # how exactly the logarithm of a height is known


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
    says={"*": "{n:th} {noun} from the {start}", **{word: f"{{n:th}} {word}" for word in _SUPERLATIVES}},
)
def nth(objects: Objects, n: int, start: Start, context: Context) -> Objects:
    """The n-th from that side, or by size.

    The first is 1. With fewer than n objects the result is empty.
    """
    if n < 1:
        raise StepError(
            f"nth() counts from 1, so n cannot be {n}. To count from the end, name the other side."
        )
    return ranked(objects, _order(start, objects, context), n) if objects.candidates else objects


@module(
    replay=True,
    kind="test",
    says={"*": "among the first {n} from the {start}", **{w: f"among the {{n}} {w}" for w in _SUPERLATIVES}},
)
def first(objects: Objects, n: int, start: Start, context: Context) -> Objects:
    """The first n from that side, or by size.

    With fewer than n objects the result is all of them.
    """
    if n < 1:
        raise StepError(f"first() takes at least one object, so n cannot be {n}.")
    before, rivals = _order(start, objects, context), objects.plausible(_WORTH_RANKING).candidates
    order = sorted(objects, key=lambda item: sum(before(other, item) > 0.5 for other in objects))

    def placed(item: Object) -> Object:
        ahead = (other.score * before(other, item) for other in rivals if other is not item)
        counts = Uncertain.successes([p for p in ahead if p > 1e-3], 0).distribution
        chance = sum(p for count, p in counts.items() if count < n)
        return replace(item, score=item.score * chance, kept=item in order[:n])

    return Objects(objects.image, tuple(map(placed, rivals)), objects.description)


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


def _order(start: Start, objects: Objects, context: Context) -> Before:
    if start not in ("tallest", "shortest"):
        return from_side(start, objects, context)
    sign = -1 if start == "tallest" else 1
    return by_least(lambda item: sign * math.log(max(item.box.height, 1)), _HEIGHT_BLUR)


def _beside(objects: Objects, anchor: Object) -> Objects:
    """The others in the anchor's picture."""
    return objects.with_candidates(
        item
        for item in objects.candidates
        if item.image.frame == anchor.image.frame and not item.is_same(anchor)
    )
