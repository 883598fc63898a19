"""Where things stand: across, up and towards the camera, measured in pixels of the picture."""

import math
from collections.abc import Sequence

import numpy as np

from visprog import Context, Image, Object, Perception

from .senses import Sense

_BLUR = 0.008  # of the image's diagonal: how exactly a box's position is known
_FOCAL_LENGTH = 1.1  # of the picture's width, as for an ordinary lens
_MIDDLE_GROUND = 0.65  # of the picture's height: where the foreground begins when no depth is known
_NO_DEPTH = "No depth model is configured, so the object that stands lower counts as nearer."


def tuning(context: Context) -> Perception:
    return context.domain.perception if context.domain else Perception()


def perspective(item: Object, context: Context) -> float:
    """How much larger an object would look in the middle of the picture; 1 when no horizon is known."""
    horizon = tuning(context).horizon
    if horizon is None:
        return 1.0
    return max(0.5 - horizon, 0.05) / max(item.box.center[1] / item.image.original.height - horizon, 0.05)


def likelihood(margin: float) -> float:
    """For a margin in units of its own error. Never quite 0, so that `the` can choose the closest miss."""
    return max(0.5 + math.tanh(margin / 2) / 2, 0.01 / (1 + abs(margin)))


def blur(item: Object) -> float:
    original = item.image.original
    return _BLUR * math.hypot(original.width, original.height)


def size(item: Object) -> float:
    return math.sqrt(max(item.box.area, 1.0))


def across(item: Object, context: Context) -> float:
    """How far right an object is: its box centre, or its place on the floor if the domain gives a horizon."""
    return (item.box.center[0] - item.image.original.width / 2) * perspective(item, context)


@Sense
def nearness(items: Sequence[Object], context: Context) -> list[float]:
    """Larger for an object nearer the camera, and above 0 for one in the foreground."""
    if context.has("depth"):
        originals = {item.image.frame: item.image.original for item in items}
        maps = dict(zip(originals, context.depth.nearness(list(originals.values())), strict=True))
        return [_in_depth_map(item, maps[item.image.frame]) for item in items]
    return by_footing(items, _NO_DEPTH, context)


def by_footing(items: Sequence[Object], note: str, context: Context) -> list[float]:
    """Nearness by how low an object stands in the picture."""
    if not context.domain:
        context.note(note)
    settings = tuning(context)
    middle = _MIDDLE_GROUND if settings.horizon is None else 0.5
    return [
        item.box.y1 - settings.footprint * item.box.height - middle * item.image.original.height
        for item in items
    ]


def separation(item: Object, other: Object, context: Context) -> float:
    """How far apart two objects are: on the floor if the domain gives a horizon, else in the picture.

    In the picture it is the mean of the gap and the distance between centres. The gap alone would call a
    wall nearest to everything, and the centres alone would call a bed far from its own night stand.
    """
    if tuning(context).horizon is not None:
        return math.dist(standing_point(item, context), standing_point(other, context))
    return (item.box.gap(other.box) + math.dist(item.box.center, other.box.center)) / 2


def standing_point(item: Object, context: Context) -> tuple[float, float]:
    """Its place on the floor, seen from above, if the domain gives a horizon; else its box's centre."""
    horizon, original = tuning(context).horizon, item.image.original
    if horizon is None:
        return item.box.center
    depth_scale = math.hypot(_FOCAL_LENGTH * original.width, (0.5 - horizon) * original.height)
    return across(item, context), depth_scale * perspective(item, context)


def offset(item: Object, image: Image) -> tuple[float, float]:
    """From the picture's centre to the object's, in shares of the picture's width and height."""
    (x, y), (middle_x, middle_y) = item.box.center, image.box.center
    return (x - middle_x) / image.width, (y - middle_y) / image.height


def _in_depth_map(item: Object, depths: np.ndarray) -> float:
    original, (rows, columns) = item.image.original, depths.shape
    x0, y0, x1, y1 = np.multiply(
        item.box.scaled(0.5) & original.box, [columns / original.width, rows / original.height] * 2
    ).astype(int)
    patch = depths[min(y0, rows - 1) : y1 + 1, min(x0, columns - 1) : x1 + 1]
    return float(np.median(patch) - np.median(depths)) / (float(np.ptp(depths)) or 1.0) * original.height
