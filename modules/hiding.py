"""What an edit that hides must cover, and what it must leave for a person to look at."""

import math
from collections.abc import Sequence
from dataclasses import replace

from visprog import Box, Context, Image, Object, Objects

DOUBTFUL = 0.15  # a rejected candidate that scores this much is hidden too
PLACE = 0.04  # the score of a mere place where one may be: too low to sway a count or a ranking

_LARGE = 0.25  # of the picture: covering so much on a doubt would ruin it
_SAME_IOU = 0.5
_TOUCHED = 0.2  # of a spared object
_COVERED = 0.9
_LIKELY_MISSED = 0.5


def suspected(objects: Objects, context: Context) -> Objects:
    """Marks a search's near misses, which later steps would otherwise dilute with their own doubts."""
    if not context.hiding:
        return objects
    return objects.with_candidates(
        replace(item, suspect=not item.kept and item.score >= DOUBTFUL) for item in objects.candidates
    )


def to_hide(objects: Objects, image: Image, context: Context) -> list[Object]:
    """The objects in the picture and the doubtful candidates. Each doubt is reported, covered or not."""
    taken = [item for item in objects if _shows(image, item)]
    spared = [item for item in objects.spared if not item.doubt and _shows(image, item)]
    rejected = [item for item in objects.rejected if _shows(image, item)]
    for item in rejected:
        if item.doubt or not (item.suspect or item.score >= DOUBTFUL):
            continue
        if any(item.box.iou(other.box) > _SAME_IOU for other in spared):
            continue
        if item.box.area > _LARGE * image.original.box.area:
            context.doubt(item, "A near miss was too large to hide on a doubt.")
        elif any(other.box.share_inside(item.box) > _TOUCHED for other in spared):
            context.doubt(item, "A near miss was not hidden, since it overlaps something that was spared.")
        else:
            context.doubt(item, "It may be one, so it was hidden too.", hidden=True)
            taken.append(item)
    places = [item for item in rejected if item.doubt and item.score >= PLACE * DOUBTFUL]
    for place in unclaimed(places, [item.box for item in taken if item.drawn]):
        if all(place.box.share_inside(item.box) < _COVERED for item in taken):
            context.doubt(place, place.doubt)
    if objects.incomplete or objects.missed >= _LIKELY_MISSED:
        searched = Object(objects.image, objects.image.box, objects.description, objects.missed, kept=False)
        context.doubt(searched, "There may be more than were found.")
    if extra := sum(not item.kept for item in taken):
        context.note(
            f"{extra} doubtful {'find was' if extra == 1 else 'finds were'} hidden too.", caveat=True
        )
    return taken


def unclaimed(places: Sequence[Object], finds: Sequence[Box], depth: float = 1.0) -> list[Object]:
    """The places that hold none of the finds. A find settles one place: that whose top is nearest.

    It must start within the share `depth` of the place's height.
    """
    left = list(places)
    for find in finds:
        near = (place for place in left if find.y0 <= place.box.y0 + depth * place.box.height)
        if holders := [place for place in near if find.share_inside(place.box) >= 0.5]:
            left.remove(min(holders, key=lambda place: math.dist(_top(place.box), _top(find))))
    return left


def _top(box: Box) -> tuple[float, float]:
    return box.center[0], box.y0


def _shows(image: Image, item: Object) -> bool:
    return item.image.frame == image.frame and (item.box & image.box).area > 0
