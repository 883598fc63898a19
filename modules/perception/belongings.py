"""Whether each object has a part, or wears or carries a thing."""

from collections.abc import Sequence

import numpy as np

from visprog import Context, Object, Objects, Query, StepError

from . import oracle
from .finding import search
from .matching import logit, sigmoid
from .relations import read_relation
from .taught import find_taught
from .vocabulary import indefinite, is_colour, read_noun, zone_of
from .wearing import view_of, wears, zone_box

_OWNING = ("having", "wearing", "holding")
_OWNED = ("part of", "worn by", "held by", "on")
_WITHIN = 0.3  # of a thing's box: this much must lie in its owner's, or in the zone where it is worn
_UNDETECTED = -1.5  # in log odds: what the model's yes loses when the detector knows the thing and saw none


def possession(owners: Sequence[Object], part: str, context: Context) -> list[float]:
    if not owners:
        return []
    if context.scene:
        return _recorded(owners, part, context)
    images = {owner.image.frame: owner.image for owner in owners}.values()
    taught = [find_taught(part, image, context) for image in images]
    if all(found is not None for found in taught):
        return _shared_out([found for found in taught if found is not None], owners, part).tolist()
    classes = context.detector.vocabulary()
    if is_colour(part) or (classes is not None and not read_noun(part, classes)):
        return _looked_for(owners, part, context)
    chances = _shared_out([search(part, image, context) for image in images], owners, part)
    empty_handed = np.flatnonzero(chances < 0.5)  # a detector often misses what is half hidden by its owner
    opinions = np.array(_looked_for(owners, part, context, empty_handed.tolist()))
    chances[empty_handed] = np.maximum(chances[empty_handed], sigmoid(logit(opinions) + _UNDETECTED))
    return chances.tolist()


def _looked_for(
    owners: Sequence[Object], part: str, context: Context, among: Sequence[int] | None = None
) -> list[float]:
    items = owners if among is None else [owners[n] for n in among]
    if zone_of(part):
        return wears(items, part, owners, context)
    queries = [
        Query(view_of(item, part, owners, context), f"Does the {item.label} have {indefinite(part)}?")
        for item in items
    ]
    return [answer["yes"] for answer in context.vqa.choose(queries, ("yes", "no"))]


def _shared_out(found: Sequence[Objects], owners: Sequence[Object], part: str) -> np.ndarray:
    """The score of each owner's best find. A thing has one owner: the one on whom it sits best."""
    chances = np.full(len(owners), 0.01)
    zones = [zone_box(owner, part).scaled(1.2) for owner in owners]
    for thing in (thing for things in found for thing in things.candidates):
        claims = [
            (owner.kept, thing.box.share_inside(zone) + thing.box.iou(zone), n)
            for n, (owner, zone) in enumerate(zip(owners, zones, strict=True))
            if owner.image.frame == thing.image.frame
            and not owner.is_same(thing)
            and thing.box.share_inside(zone) > _WITHIN
        ]
        if claims:
            winner = max(claims)[2]
            chances[winner] = max(chances[winner], thing.score)
    return chances


def _recorded(owners: Sequence[Object], part: str, context: Context) -> list[float]:
    """By the owner's attributes, by edges to the thing, or else by where the thing lies."""
    scene = context.scene
    assert scene
    things = search(part, owners[0].image, context)
    stated = [oracle.has_attribute_for(scene, owner, part) for owner in owners]
    if (
        not len(things)
        and stated == [None] * len(owners)
        and not oracle.knows(scene, part.split()[-1], context)
    ):
        raise StepError(
            f"The scene graph says nothing of any {part}. Add it as an object or as an attribute, "
            "or run without the scene graph."
        )
    meanings = {name: read_relation(name).name for _, name, _ in scene.relations}
    owning, owned = ([name for name in meanings if meanings[name] in names] for names in (_OWNING, _OWNED))
    linked = [
        any(
            oracle.joined(scene, owner, owning, thing) or oracle.joined(scene, thing, owned, owner)
            for thing in things
        )
        for owner in owners
    ]
    if not owning and not any(linked):
        linked = (_shared_out([things], owners, part) > 0.5).tolist()
    return [float(link if said is None else said) for said, link in zip(stated, linked, strict=True)]
