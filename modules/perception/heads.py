"""Who wears what covers the head. Each head in a look is judged, and given to one person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from visprog import Box, Context, Image, Look, Object, logit, overlaps, suppress

from .layout import size
from .vocabulary import signs_of_bare
from .weighing import Evidence

# In log odds, less those of a look's threshold.
_NOTHING, _UNSEEN, PLAINLY_SEEN = -5.0, -1.8, -0.8
_SAME_IOU, _WITHIN = 0.3, 0.6
_TOP = 0.6  # of a person's size: how far down their box the head may reach
_OFF_CENTRE = 2.0  # in log odds: what a head's claim loses at a person's size from the top of their box


class Head(NamedTuple):
    item: Object
    seen: float  # how plainly it shows, covered or bare
    evidence: Evidence  # for the table `covered`


def heads_in(look: Look, image: Image, worn: str, place: str, context: Context) -> list[Head]:
    vectors = context.open_detector.embed_phrases([worn, place, *signs_of_bare(place)])
    covering, *bare = (np.maximum(look.logits(each) - logit(look.threshold), _NOTHING) for each in vectors)
    seen = np.maximum(covering, bare[0])
    rows = np.flatnonzero(seen > _UNSEEN)
    iou, inside = overlaps(look.xyxy, look.xyxy[rows])
    heads: list[Head] = []
    for n in suppress(look.xyxy[rows], seen[rows], _SAME_IOU):
        box = Box(*look.xyxy[rows[n]]).shifted(*image.offset)
        if any(box.share_inside(other.item.box) > _SAME_IOU for other in heads):
            continue  # the face below a hat is not a second head
        near = (iou[:, n] > _SAME_IOU) | (inside[:, n] > _WITHIN)
        evidence = {"covering": covering[near].max(), "bare": np.mean([sign[near].max() for sign in bare])}
        heads.append(Head(Object(image, box, place), float(seen[rows[n]]), evidence))
    return heads


def paired(people: Sequence[Object], heads: Sequence[Head]) -> dict[int, int]:
    """Each person's head, both by their positions. Those who were kept choose first."""
    claims = []
    for n, person in enumerate(people):
        box = person.box
        top = (box._replace(y1=box.y0 + _TOP * size(person)) & box).scaled(1.2)
        for k, (head, seen, _) in enumerate(heads):
            if head.box.share_inside(top) > _WITHIN:
                away = math.dist((box.center[0], box.y0), (head.box.center[0], head.box.y0))
                claims.append((person.kept, seen - _OFF_CENTRE * away / size(person), n, k))
    pairs: dict[int, int] = {}
    for *_, n, k in sorted(claims, reverse=True):
        if n not in pairs and k not in pairs.values():
            pairs[n] = k
    return pairs
