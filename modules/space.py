"""Where objects are, from the viewer's position. An anchor is never in its own result."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from visprog import Context, Object, Objects, Uncertain, module

from .perception import oracle
from .perception.tuning import perspective, tuning

_BLUR = 0.008  # of the image's diagonal: how exactly a box's position is known
_NEAR = 0.5  # of the larger object's size: the widest gap between near objects
_INSIDE = 0.7  # of an object's box

Margin = Callable[[Object], float]  # by how many pixels an object satisfies a relation


@module(replay=True)
def left_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those left of the anchor."""
    return _where(
        objects, "left of", anchor, context, lambda o: _across(anchor, context) - _across(o, context)
    )


@module(replay=True)
def right_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those right of the anchor."""
    return _where(
        objects, "right of", anchor, context, lambda o: _across(o, context) - _across(anchor, context)
    )


@module(replay=True, says="above")
def above(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those higher than the anchor."""
    return _where(objects, "above", anchor, context, lambda o: anchor.box.center[1] - o.box.center[1])


@module(replay=True, says="below")
def below(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those lower than the anchor."""
    return _where(objects, "below", anchor, context, lambda o: o.box.center[1] - anchor.box.center[1])


@module(replay=True, says="in front of")
def in_front_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those nearer the camera than the anchor.

    With no depth model, the nearer of two objects is the one that stands lower in the picture.
    """
    return _where(objects, "in front of", anchor, context, lambda o: _nearer(o, anchor, context))


@module(replay=True, says="behind")
def behind(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those farther from the camera than the anchor."""
    return _where(objects, "behind", anchor, context, lambda o: _nearer(anchor, o, context))


@module(replay=True, says="inside")
def inside(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those within the anchor's box."""

    def margin(item: Object) -> float:
        return (item.box.share_inside(anchor.box) - _INSIDE) * _blur(anchor) * 20

    return _where(objects, "inside", anchor, context, margin)


@module(replay=True, says="near")
def near(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those close to the anchor.

    The gap between the two boxes is less than half the size of the larger.
    """

    def margin(item: Object) -> float:
        return (_NEAR * math.sqrt(max(item.box.area, anchor.box.area)) - item.box.gap(anchor.box)) / 3

    return _where(objects, "near", anchor, context, margin)


@module(replay=True, says="leftmost")
def leftmost(objects: Objects) -> Objects:
    """The one farthest left."""
    return objects.top(1, by=[-item.box.center[0] for item in objects])


@module(replay=True, says="rightmost")
def rightmost(objects: Objects) -> Objects:
    """The one farthest right."""
    return objects.top(1, by=[item.box.center[0] for item in objects])


@module(
    replay=True, kind="place", says="in the {value} half of the picture", step="see which side {target} is on"
)
def side(target: Object, axis: Literal["horizontal", "vertical"] = "horizontal") -> Uncertain[str]:
    """Which side of the picture it is on: left or right, or else top or bottom."""
    first, second = ("left", "right") if axis == "horizontal" else ("top", "bottom")
    p = _in_half(target, first)
    return Uncertain.best({first: p, second: 1 - p})


@module(replay=True, kind="place", says="in the {half} half")
def on_side(objects: Objects, half: Literal["left", "right", "top", "bottom"]) -> Objects:
    """Those in that half of the picture."""
    return objects.judged(
        (_in_half(item, half) for item in objects.candidates), f"{objects.description} at the {half}"
    )


def _where(objects: Objects, relation: str, anchor: Object, context: Context, margin: Margin) -> Objects:
    def probability(item: Object) -> float:
        if item.is_same(anchor) or item.image.frame != anchor.image.frame:
            return 0.0
        known = oracle.holds(context.scene, item, relation, anchor) if context.scene else None
        p = _likelihood(margin(item) / _blur(anchor)) if known is None else known
        if p > 0.5 and item.kept:
            context.relate(item, relation, anchor, p)
        return p

    return objects.judged(
        map(probability, objects.candidates), f"{objects.description} {relation} the {anchor.label}"
    )


def _likelihood(margin: float) -> float:
    """Never quite 0, so that `the` can still choose the candidate that comes closest."""
    return max(0.5 + math.tanh(margin / 2) / 2, 0.01 / (1 + abs(margin)))


def _blur(item: Object) -> float:
    original = item.image.original
    return _BLUR * math.hypot(original.width, original.height)


def _in_half(item: Object, half: str) -> float:
    axis = 0 if half in ("left", "right") else 1
    margin = item.image.box.center[axis] - item.box.center[axis]
    return _likelihood((margin if half in ("left", "top") else -margin) / _blur(item))


def _across(item: Object, context: Context) -> float:
    """How far right an object is: its box centre, or its place on the floor if the domain gives a horizon."""
    return (item.box.center[0] - item.image.original.width / 2) * perspective(item, context)


def _nearer(item: Object, other: Object, context: Context) -> float:
    if not context.has("depth"):
        if not context.domain:
            context.note("No depth model is configured, so the object that stands lower counts as nearer.")
        footprint = tuning(context).footprint
        return (item.box.y1 - footprint * item.box.height) - (other.box.y1 - footprint * other.box.height)
    original = item.image.original
    (nearness,) = context.depth.nearness([original])
    rows, columns = nearness.shape

    def at(thing: Object) -> float:
        x0, y0, x1, y1 = thing.box.scaled(0.5) & original.box
        top, start = (
            min(int(y0 * rows / original.height), rows - 1),
            min(int(x0 * columns / original.width), columns - 1),
        )
        patch = nearness[
            top : int(y1 * rows / original.height) + 1, start : int(x1 * columns / original.width) + 1
        ]
        return float(np.median(patch))

    return (at(item) - at(other)) / (float(np.ptp(nearness)) or 1.0) * original.height
