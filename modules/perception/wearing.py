"""Things that people wear, looked for where they are worn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Box, Context, Image, Object, Query

from .calibration import Helmets, fitted
from .crops import apart
from .layout import size
from .matching import logit, sigmoid
from .outlines import outlined
from .vocabulary import covers, indefinite, is_helmet, tidy, zone_of

_BANDS = {"body": (0.1, 0.7), "legs": (0.4, 1.0), "feet": (0.7, 1.0)}
_STANDING = 1.8  # a person's box is at least this many times as high as wide when all of them shows
_HEAD, _HEAD_OF_BUST = 0.28, 0.4  # of a person's size, and of the shorter side of their box
_HEAD_VIEW = 1.5


def is_person(item: Object) -> bool:
    return covers("person", tidy(item.label))


def zone_box(owner: Object, part: str) -> Box:
    """The part of a person's box in which the thing is worn; all of any other owner's."""
    box, zone = owner.box, zone_of(part) if is_person(owner) else None
    if zone == "head":
        return Box(box.x0, box.y0, box.x1, box.y0 + 1.5 * _head_side(owner)) & box
    if zone not in _BANDS or box.height < _STANDING * box.width:
        return box
    top, bottom = _BANDS[zone]
    return Box(box.x0, box.y0 + top * box.height, box.x1, box.y0 + bottom * box.height)


def head_box(person: Object, context: Context) -> Box:
    """At the top of the person's outline. A narrow box is upright, and needs no outline to tell."""
    side, box = _head_side(person), person.box
    x = box.center[0]
    if box.height < _STANDING * box.width and (mask := outlined([person], context.segmenter)[0].mask):
        rows, columns = mask.bitmap.shape
        _, across = np.nonzero(mask.bitmap[: max(round(rows * side / 2 / mask.box.height), 1)])
        x = mask.box.x0 + (float(np.median(across)) + 0.5) * mask.box.width / columns
    return Box(x - side / 2, box.y0, x + side / 2, box.y0 + 1.1 * side) & person.image.box


def crown_box(person: Object, context: Context) -> Box:
    """Where a hat sits."""
    head = head_box(person, context)
    return Box(head.x0, head.y0, head.x1, head.y0 + 0.7 * head.height)


def view_of(owner: Object, part: str, crowd: Sequence[Object], context: Context) -> Image:
    """The place of the thing on its owner, with the neighbours greyed out."""
    on_head = zone_of(part) == "head" and is_person(owner)
    box = head_box(owner, context).scaled(_HEAD_VIEW) if on_head else zone_box(owner, part).scaled(1.2)
    own = replace(owner, box=owner.box | box.scaled(0.8))
    return apart(own, owner.image.crop(box), [other for other in crowd if other.kept])


def wears(owners: Sequence[Object], part: str, crowd: Sequence[Object], context: Context) -> list[float]:
    """The VQA model's opinion, which is corrected for helmets: it is slow to call a hard hat one."""
    opinions = asked_if_worn(owners, part, crowd, context)
    if is_helmet(part):
        fit = fitted(Helmets, context)
        opinions = fit.bias + fit.slope * opinions
    return sigmoid(opinions).tolist()


def asked_if_worn(
    owners: Sequence[Object], part: str, crowd: Sequence[Object], context: Context
) -> np.ndarray:
    queries = [
        Query(view_of(owner, part, crowd, context), f"Is the {owner.label} wearing {indefinite(part)}?")
        for owner in owners
    ]
    return logit(np.array([answer["yes"] for answer in context.vqa.choose(queries, ("yes", "no"))]))


def _head_side(person: Object) -> float:
    return max(_HEAD * size(person), _HEAD_OF_BUST * min(person.box.width, person.box.height))
