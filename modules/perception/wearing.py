"""Things that people wear, looked for where they are worn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Box, Context, Image, Object, Query

from .calibration import Worn, fitted
from .crops import apart, squared
from .layout import size
from .matching import logit, logits, sigmoid
from .outlines import outlined
from .vocabulary import covers, indefinite, is_colour, rival_values, tidy, zone_of

_BANDS = {"body": (0.1, 0.7), "legs": (0.4, 1.0), "feet": (0.7, 1.0)}
_STANDING = 1.8  # a person's box is at least this many times as high as wide when all of them shows
_HEAD, _HEAD_OF_BUST = 0.28, 0.4  # of a person's size, and of the shorter side of their box
_HEAD_VIEW = 1.5
_BARE = ("the bare head of a person", "a person's hair", "a person's face")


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
    """The VQA model's opinion. Of a head, that of a matcher which has been fitted for it counts too."""
    opinions = asked_if_worn(owners, part, crowd, context)
    fit = fitted(Worn, context)
    if zone_of(part) == "head" and fit != Worn():
        people = [n for n, owner in enumerate(owners) if is_person(owner)]
        preferences = head_preferences([owners[n] for n in people], part, context)
        opinions[people] = fit.bias + fit.slope * preferences + fit.asked * opinions[people]
    return sigmoid(opinions).tolist()


def asked_if_worn(
    owners: Sequence[Object], part: str, crowd: Sequence[Object], context: Context
) -> np.ndarray:
    queries = [
        Query(view_of(owner, part, crowd, context), f"Is the {owner.label} wearing {indefinite(part)}?")
        for owner in owners
    ]
    return logit(np.array([answer["yes"] for answer in context.vqa.choose(queries, ("yes", "no"))]))


def head_preferences(people: Sequence[Object], part: str, context: Context) -> np.ndarray:
    """By how much the matcher prefers each head with the thing to a head without it, or in another colour."""
    first, _, rest = part.partition(" ")
    rivals = (
        [f"a person wearing a {other} {rest}" for other in rival_values(first)]
        if rest and is_colour(first)
        else []
    )
    crops = [squared(replace(person, box=head_box(person, context)), _HEAD_VIEW) for person in people]
    scores = logits(crops, [f"a person wearing {indefinite(part)}", *_BARE, *rivals], context, ("{}",))
    return scores[:, 0] - scores[:, 1:].max(1)


def _head_side(person: Object) -> float:
    return max(_HEAD * size(person), _HEAD_OF_BUST * min(person.box.width, person.box.height))
