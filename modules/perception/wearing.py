"""Things that people wear, looked for where they are worn."""

from collections.abc import Sequence

from visprog import Box, Context, Image, Object, Query

from .crops import apart
from .vocabulary import covers, indefinite, tidy, zone_of

_BANDS = {"head": (0.0, 0.35), "body": (0.1, 0.7), "legs": (0.4, 1.0), "feet": (0.7, 1.0)}
_STANDING = 1.8  # a person's box is at least this many times as high as wide when all of them shows


def zone_box(owner: Object, part: str) -> Box:
    """The part of a person's box in which the thing is worn; all of any other owner's."""
    box, zone = owner.box, zone_of(part)
    if zone not in _BANDS or not covers("person", tidy(owner.label)):
        return box
    top, bottom = _BANDS[zone]
    if zone == "head":
        return Box(
            box.x0, box.y0, box.x1, box.y0 + min(max(bottom * box.height, 0.9 * box.width), box.height)
        )
    if box.height < _STANDING * box.width:
        return box
    return Box(box.x0, box.y0 + top * box.height, box.x1, box.y0 + bottom * box.height)


def zone_view(owner: Object, part: str, crowd: Sequence[Object], context: Context) -> Image:
    return apart(owner, owner.image.crop(zone_box(owner, part).scaled(1.2)), [o for o in crowd if o.kept])


def wears(owners: Sequence[Object], part: str, crowd: Sequence[Object], context: Context) -> list[float]:
    queries = [
        Query(zone_view(owner, part, crowd, context), f"Is the {owner.label} wearing {indefinite(part)}?")
        for owner in owners
    ]
    return [answer["yes"] for answer in context.vqa.choose(queries, ("yes", "no"))]
