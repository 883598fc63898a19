"""Whether each object has a part, or wears or carries a thing."""

from collections.abc import Sequence

import numpy as np

from visprog import Box, Context, Look, Object, Objects, Query, overlaps, suppress

from .crops import apart, with_margin
from .finding import search
from .judging import DOUBT, chances_of_yes
from .layout import size
from .senses import Sense
from .taught import find_taught
from .vocabulary import covers, indefinite, is_colour, place_covered_by, tidy
from .weighing import Evidence, logit, weigh

CANNOT_TELL = 0.5

_WITHIN = 0.3  # of a thing's box: this much must lie in its owner's
_UNFOUND = 0.02
_SMALLEST = 24  # pixels: nothing can be made out on a smaller owner
_TOP = 0.6  # of a person's size: how far down their box the head may reach
_UNSEEN = -1.3  # in log odds, less those of a look's threshold: no box scores this much for what is hidden
_PLAINLY_SEEN = -0.8
_CLEAR = 0.7  # the least probability at which someone counts as wearing what covers them


@Sense
def possession(owners: Sequence[Object], part: str, context: Context) -> np.ndarray:
    """The probability for each owner. It is CANNOT_TELL for one too small or hidden to judge."""
    images = list({owner.image.frame: owner.image for owner in owners}.values())
    taught = [found for image in images if (found := find_taught(part, image, context)) is not None]
    if taught:
        chances = shared_out(taught, owners)
    elif place := _covered_place(owners, part, context):
        return np.array([_covered(owner, part, place, context) for owner in owners])
    else:
        chances = _found_or_seen(owners, part, context)
    too_small = np.array([size(owner) < _SMALLEST for owner in owners])
    return np.where(too_small & (chances < _CLEAR), CANNOT_TELL, chances)


def _covered_place(owners: Sequence[Object], part: str, context: Context) -> str | None:
    """The part of the body that the thing would cover, if the owners are people and there are looks."""

    def is_person(owner: Object) -> bool:  # a "worker" is, and a bottle with a cap is not
        return any(owner.box.iou(each.box) > 0.5 for each in search("person", owner.image, context))

    place = place_covered_by(part)
    if place and any(covers("person", tidy(owner.label)) or is_person(owner) for owner in owners):
        return place if all(context.open_detector.look([owner.image for owner in owners])) else None
    return None


@Sense
def overlooked(owners: Objects, chances: Sequence[float], part: str, context: Context) -> list[Object]:
    """Bare heads of nobody who was found to lack the thing: a detector misses people in a crowd.

    Only where the owners are all the people that it found, since otherwise a head may be of someone else.
    """
    image, place = owners.image, _covered_place(owners.candidates, part, context)
    if not place or find_taught(part, image, context) or len(owners) < len(search("person", image, context)):
        return []
    (look,) = context.open_detector.look([image])
    assert look
    judged = zip(owners.candidates, chances, strict=True)
    known = [owner.box.scaled(1.2) for owner, p in judged if owner.kept and p <= CANNOT_TELL]
    bare = look.logits(context.open_detector.embed_phrases([place])[0]) - logit(look.threshold)
    likely = np.flatnonzero(bare > _PLAINLY_SEEN)
    heads = []
    for box in look.xyxy[likely[suppress(look.xyxy[likely], bare[likely], 0.3)]]:
        iou, inside = overlaps(look.xyxy, box)
        evidence = _evidence((iou[:, 0] > 0.3) | (inside[:, 0] > 0.6), part, place, look, context)
        head = Object(image, Box(*box).shifted(*image.offset), place, CANNOT_TELL, kept=False)
        if weigh("covered", evidence, context.backend("open_detector")) < 0.5:
            heads += [] if any(head.box.share_inside(other) > 0.6 for other in known) else [head]
    return heads


def _covered(person: Object, part: str, place: str, context: Context) -> float:
    (look,) = context.open_detector.look([person.image])
    assert look
    evidence = covering(person, part, place, look, context)
    chance = float(weigh("covered", evidence, context.backend("open_detector")))
    seen = max(evidence["best"], evidence["bare"]) > _UNSEEN
    return chance if chance > _CLEAR or (seen and chance < 0.5) else CANNOT_TELL


def covering(person: Object, part: str, place: str, look: Look, context: Context) -> Evidence:
    """The evidence at the top of a person: for the thing, and for the bare place that it would cover."""
    box = person.image.local(person.box)
    top = (Box(box.x0, box.y0, box.x1, box.y0 + _TOP * size(person)) & box).scaled(1.2)
    return _evidence(overlaps(look.xyxy, np.array(top))[1][:, 0] > 0.6, part, place, look, context)


def _evidence(within: np.ndarray, part: str, place: str, look: Look, context: Context) -> Evidence:
    thing, bare = (look.logits(vector) for vector in context.open_detector.embed_phrases([part, place]))
    even, nothing = logit(look.threshold), 4 * _UNSEEN
    return {
        "best": (thing[within] - even).max(initial=nothing),
        "rival": min((thing - look.salience)[within][thing[within].argmax()], 0.0) if within.any() else 0.0,
        "bare": (bare[within] - even).max(initial=nothing),
    }


def _found_or_seen(owners: Sequence[Object], part: str, context: Context) -> np.ndarray:
    """A detector often misses what is half hidden by its owner, so the VQA model settles doubts."""
    images = {owner.image.frame: owner.image for owner in owners}.values()
    if is_colour(part):  # as in "the man in blue": there is no thing to find
        chances, question = np.full(len(owners), 0.5), "Is the {} wearing {}?"
    else:
        question = "Does the {} have {}?"
        chances = shared_out([search(part, image, context) for image in images], owners)
    doubtful = np.flatnonzero(chances <= 0.5 + DOUBT[context.effort]).tolist()
    crowd = [owner for owner in owners if owner.kept]
    queries = [
        Query(apart(owner, with_margin(owner), crowd), question.format(owner.label, indefinite(part)))
        for owner in (owners[n] for n in doubtful)
    ]
    evidence = {"found": logit(chances[doubtful]), "asked": logit(chances_of_yes(queries, context))}
    chances[doubtful] = weigh("owns", evidence, context.backend("vqa"))
    return chances


def shared_out(found: Sequence[Objects], owners: Sequence[Object]) -> np.ndarray:
    """The score of each owner's best find. A thing has one owner: the one on whom it sits best."""
    chances = np.full(len(owners), _UNFOUND)
    zones = [owner.box.scaled(1.2) for owner in owners]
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
