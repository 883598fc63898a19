"""Sizes and distances in the picture. Pixels are not real sizes: a nearer thing covers more of them."""

import math

from visprog import Context, Image, Object, Objects, StepError, module

from .painting.shapes import bitmap_of, solid, working_size
from .perception.outlines import with_outlines


@module(replay=True, kind="measure", says="area of {target}", unit="pixels")
def area(target: Image | Object, context: Context) -> int:
    """How many pixels it covers.

    An object is measured by its outline, or in a scene graph by its box.
    """
    if isinstance(target, Image):
        return target.width * target.height
    return round(with_outlines([target], context)[0].area)


@module(replay=True, kind="measure", says="width of {target}", unit="pixels")
def width(target: Image | Object) -> int:
    """Its width in pixels."""
    return round(target.box.width)


@module(replay=True, kind="measure", says="height of {target}", unit="pixels")
def height(target: Image | Object) -> int:
    """Its height in pixels."""
    return round(target.box.height)


@module(replay=True, kind="measure", says="share of {objects}", unit="percent of the picture")
def share(objects: Objects, context: Context) -> float:
    """The percentage of the picture that they cover together."""
    frame = objects.image.box
    masks = [item.mask or solid(item.box) for item in with_outlines(list(objects), context)]
    return round(100 * float(bitmap_of(masks, frame, working_size(frame)).mean()), 1)


@module(replay=True, kind="measure", says="distance between {first} and {second}", unit="pixels")
def distance(first: Object, second: Object) -> int:
    """The pixels between their centres."""
    if first.image.frame != second.image.frame:
        raise StepError(
            f"The {first.label} and the {second.label} are in different pictures, so no distance lies "
            "between them. Find both in one picture."
        )
    return round(math.dist(first.box.center, second.box.center))
