"""Which part of the picture objects are in."""

from dataclasses import replace
from typing import Literal

from visprog import Absent, Context, Object, Objects, Uncertain, module

from .perception.layout import blur, likelihood, nearness, offset

Part = Literal[
    "middle",
    "edge",
    "corner",
    "top left",
    "top right",
    "bottom left",
    "bottom right",
    "foreground",
    "background",
]

_THIRD = 1 / 6  # from the centre to the end of the middle third
_MIDDLE_HEIGHT = 0.3  # "in the middle" is mostly said of left and right, so more height is allowed
_BORDER = 0.05  # of the picture: a box that comes this close to its border is at the edge
_SHARPNESS = 80.0  # log odds for each whole picture's width of margin
_ROWS, _COLUMNS = ("top", "", "bottom"), ("left", "", "right")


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
    chances = (_in_half(item, half) for item in objects.candidates)
    return replace(objects.judged(chances, f"{objects.description} at the {half}"), pooled=True)


@module(
    replay=True, kind="place", says={"*": "in the {part}", "edge": "at the edge", "corner": "in a corner"}
)
def in_part(objects: Objects, part: Part, context: Context) -> Objects:
    """Those in that part of the picture.

    The middle and the corners are thirds of the picture, and "top left" and the like are quarters.
    """
    items = objects.candidates
    if part in ("foreground", "background"):
        sign = 1 if part == "foreground" else -1
        margins = zip(items, nearness(items, context), strict=True)
        chances = [likelihood(sign * margin / blur(item) / 2) for item, margin in margins]
    else:
        chances = [_in_part(item, part) for item in items]
    description = f"{objects.description} {'at' if part == 'edge' else 'in'} the {part}"
    return replace(objects.judged(chances, description), pooled=True)


@module(replay=True, kind="place", says="{value}", step="see where {objects} {is}")
def locate(objects: Objects) -> str:
    """Where they are, in words."""
    if not len(objects):
        raise Absent(f"No {objects.description} was found.")
    *places, last = dict.fromkeys(_place(item) for item in sorted(objects, key=lambda item: item.box.center))
    if len(places) > 3:
        return "all over the picture"
    return f"{', '.join(places)} and {last}" if places else last


def _place(item: Object) -> str:
    x, y = (int(shift > -_THIRD) + int(shift > _THIRD) for shift in offset(item, item.image))
    if _ROWS[y]:
        return f"at the {_ROWS[y]} {_COLUMNS[x]}".strip()
    return f"on the {_COLUMNS[x]}" if _COLUMNS[x] else "in the middle"


def _in_half(item: Object, half: str) -> float:
    axis = 0 if half in ("left", "right") else 1
    margin = item.image.box.center[axis] - item.box.center[axis]
    return likelihood((margin if half in ("left", "top") else -margin) / blur(item))


def _in_part(item: Object, part: str) -> float:
    x, y = map(abs, offset(item, item.image))
    if part == "middle":
        margin = min(_THIRD - x, _MIDDLE_HEIGHT - y)
    elif part == "corner":
        margin = min(x, y) - _THIRD
    elif part == "edge":
        reach = max(x + item.box.width / item.image.width / 2, y + item.box.height / item.image.height / 2)
        margin = min(reach - 0.5 + _BORDER, max(x, y) - _THIRD)  # what fills the picture is not at its edge
    else:
        return min(_in_half(item, half) for half in part.split())
    return likelihood(_SHARPNESS * margin)
