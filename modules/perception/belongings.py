"""Whether each object has a part, or wears or carries a thing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from visprog import Context, Image, Object, Objects, Query, logit

from .crops import apart, with_margin
from .finding import search
from .heads import PLAINLY_SEEN, heads_in, paired
from .judging import DOUBT, chances_of_yes
from .layout import size
from .proposals import new_among
from .senses import Sense
from .taught import find_taught
from .vocabulary import attribute_of, covers, indefinite, place_covered_by, rival_values, tidy
from .weighing import weigh

CANNOT_TELL = 0.5

_WITHIN = 0.3  # of a thing's box: this much must lie in its owner's
_UNFOUND = 0.02
_SMALLEST = 24  # pixels: nothing can be made out on a smaller owner
_CLEAR = 0.8  # the least probability at which a person, or a very small owner, counts as having it


class Possession(NamedTuple):
    chances: np.ndarray  # for each candidate; CANNOT_TELL for one too small or hidden to judge
    strays: Sequence[Object] = ()  # bare heads of people who were not found, as happens in a crowd


@Sense
def possession(objects: Objects, part: str, context: Context) -> Possession:
    owners = objects.candidates
    images = list({item.image.frame: item.image for item in owners}.values()) or [objects.image]
    taught = [found for image in images if (found := find_taught(part, image, context)) is not None]
    if not taught and len(images) == 1 and (worn := _worn_on_heads(objects, images[0], part, context)):
        return worn
    if not owners:
        return Possession(np.zeros(0))
    chances = shared_out(taught, owners) if taught else _found_or_seen(owners, images, part, context)
    too_small = np.array([size(owner) < _SMALLEST for owner in owners])
    return Possession(np.where(too_small & (chances < _CLEAR), CANNOT_TELL, chances))


def _worn_on_heads(objects: Objects, image: Image, part: str, context: Context) -> Possession | None:
    """None unless the thing covers the head, the owners are people, and the open detector gives looks."""
    if not (place := place_covered_by(part)):
        return None
    owners, people = objects.candidates, list(search("person", image, context))
    others = new_among(people, list(objects))
    # A "worker" is found where a person is, and a bottle with a cap is not.
    if len(others) == len(people) and not covers("person", tidy(objects.description)):
        return None
    if (look := context.open_detector.look([image])[0]) is None:
        return None
    heads = heads_in(look, image, part, place, context)
    covered = [float(weigh("covered", head.evidence, context.backend("open_detector"))) for head in heads]
    own = paired([*owners, *others], heads)
    chances = np.array([covered[own[n]] if n in own else CANNOT_TELL for n in range(len(owners))])
    chances[(chances > 0.5) & (chances < _CLEAR)] = CANNOT_TELL
    claimed = [own.get(n) for n, owner in enumerate(owners) if owner.kept]
    bare = [k for k, head in enumerate(heads) if head.seen > PLAINLY_SEEN and covered[k] < 0.5]
    # Where the owners are only some of the people, a head with no owner may be of someone else.
    return Possession(chances, [] if others else [heads[k].item for k in bare if k not in claimed])


def _found_or_seen(
    owners: Sequence[Object], images: Sequence[Image], part: str, context: Context
) -> np.ndarray:
    """A detector often misses what is half hidden by its owner, so the VQA model settles doubts."""
    crowd, model = [owner for owner in owners if owner.kept], context.backend("vqa")

    def about(owner: Object, question: str) -> Query:
        return Query(apart(owner, with_margin(owner), crowd), question)

    # "The man in blue" has no thing to find. Asked for a yes or no, the model agrees to almost any colour.
    if attribute_of(last := part.split()[-1]) == "color":
        queries = [about(owner, f"What color is the {owner.label} wearing?") for owner in owners]
        shares = [answer[part] for answer in context.vqa.choose(queries, (part, *rival_values(last)))]
        return weigh("wears", {"asked": logit(np.array(shares))}, model)
    chances = shared_out([search(part, image, context) for image in images], owners)
    doubtful = np.flatnonzero(chances <= 0.5 + DOUBT[context.effort]).tolist()
    queries = [about(owners[n], f"Does the {owners[n].label} have {indefinite(part)}?") for n in doubtful]
    evidence = {"found": logit(chances[doubtful]), "asked": logit(chances_of_yes(queries, context))}
    chances[doubtful] = weigh("owns", evidence, model)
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
