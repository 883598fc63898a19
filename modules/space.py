"""How objects stand to one another, from the viewer's position. An anchor is never in its own result."""

import itertools
from dataclasses import replace

import numpy as np

from visprog import Absent, Box, Context, Object, Objects, module

from .perception.finding import as_surroundings
from .perception.judging import WORTH_A_LOOK
from .perception.layout import likelihood, size, standing_point
from .perception.outlines import masks_of, share_covered
from .perception.proposals import things
from .perception.relations import read_relation, relation_holds
from .sets import the

_MOST_ENDS = 12
_CORRIDOR = 0.3  # of the distance between two ends: how far off their line an object between them may be
_COVERED = 0.015  # of an object: less than this under another is only a shared edge


@module(replay=True)
def left_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those left of the anchor."""
    return _placed(objects, "left of", anchor, context)


@module(replay=True)
def right_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those right of the anchor."""
    return _placed(objects, "right of", anchor, context)


@module(replay=True, says="above")
def above(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those higher than the anchor."""
    return _placed(objects, "above", anchor, context)


@module(replay=True, says="below")
def below(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those lower than the anchor."""
    return _placed(objects, "below", anchor, context)


@module(replay=True, says="in front of")
def in_front_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those nearer the camera than the anchor.

    With no depth model, the nearer of two objects is the one that stands lower in the picture.
    """
    return _placed(objects, "in front of", anchor, context)


@module(replay=True, says="behind")
def behind(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those farther from the camera than the anchor."""
    return _placed(objects, "behind", anchor, context)


@module(replay=True, says="inside")
def inside(objects: Objects, anchor: Objects, context: Context) -> Objects:
    """Those within the anchor's box.

    Of several anchors, any will do.
    """
    return _placed_by_any(objects, "inside", anchor, context)


@module(replay=True, says="near")
def near(objects: Objects, anchor: Objects, context: Context) -> Objects:
    """Those close to the anchor.

    The gap between the two boxes is less than half the size of the larger. Of several anchors, any will do.
    """
    return _placed_by_any(objects, "near", anchor, context)


@module(replay=True, says="touching")
def touching(objects: Objects, others: Objects, context: Context) -> Objects:
    """Those that touch any of the others.

    Their outlines must meet, and the vision model is asked whether they only overlap in the picture.
    """
    return related(objects, "touching", others, context)


@module(replay=True, kind="relation", says="{phrase}")
def related(objects: Objects, phrase: str, others: Objects, context: Context) -> Objects:
    """Those that are "on", "under", "holding", "facing", "far from", ... any of the others.

    Boxes and outlines decide a relation of place. The vision model judges any other, on a crop around each
    pair that is close enough. A denial ("not on", "outside", "far from") must hold for all of the others.
    """
    relation = read_relation(phrase)
    if len(objects) and relation.test in ("on", "inside") and not relation.swap and not context.hiding:
        others = as_surroundings(others, context)
    objects, others = objects.plausible(WORTH_A_LOOK), others.plausible(WORTH_A_LOOK)
    description = f"{objects.description} {phrase} the {others.description}"
    pairs = list(itertools.product(objects.candidates, others.candidates))
    chances = np.reshape(
        relation_holds(pairs, relation, context), (len(objects.candidates), len(others.candidates))
    )
    verdicts = []
    for item, row in zip(objects.candidates, chances, strict=True):
        partners = [(b, p) for b, p in zip(others.candidates, row, strict=True) if not item.is_same(b)]
        # A kept partner counts as present, as it does in the answer; its doubt then lowers the score.
        holds = any(b.kept and p > 0.5 for b, p in partners)
        chance = max((b.score * p for b, p in partners), default=0.0)
        if relation.negated:
            holds = not holds and any(b.kept for b, _ in partners)
            chance = max(max((b.score for b, _ in partners), default=0.0) - chance, 0.0)
        # Of the faces inside a child who was nearly found, each is nearly one to hide.
        nearly = any(b.suspect and p > 0.5 for b, p in partners) and not relation.negated
        suspect = (item.suspect and holds) or (nearly and not holds and (item.kept or item.suspect))
        verdicts.append(replace(item.tested(item.score * chance, holds), suspect=suspect))
        for other, p in partners if verdicts[-1].kept else ():
            if other.kept and (p > 0.5) != relation.negated:
                context.relate(item, phrase, other, 1 - p if relation.negated else p)
    found = objects.with_candidates(verdicts, description)
    focus = others[0].box if len(others) and not relation.negated else None
    return replace(found, missed=objects.missed / 2, focus=focus, pooled=True)


@module(replay=True, says="between")
def between(objects: Objects, others: Objects, context: Context) -> Objects:
    """Those between two of the others.

    When the others have different names, the two ends must too.
    """
    ends = (list(others) if len(others) > 1 else list(others.candidates[:2]))[:_MOST_ENDS]
    if len(ends) < 2:
        raise Absent(f"Being between takes two ends, and no second {others.description} was found.")
    pairs = list(itertools.combinations(ends, 2))
    pairs = [(a, b) for a, b in pairs if a.label != b.label] or pairs
    found = objects.judged(
        (
            max(_in_corridor(item, a, b, context) * a.score * b.score for a, b in pairs)
            for item in objects.candidates
        ),
        f"{objects.description} between the {pairs[0][0].label} and the {pairs[0][1].label}",
    )
    middle = Box(*np.mean([end.box for end in pairs[0]], axis=0))
    return replace(found, focus=middle, pooled=True)


@module(replay=True, says="partly hidden")
def hidden(objects: Objects, context: Context) -> Objects:
    """Those partly hidden by another object.

    Something nearer the camera cuts into the outline. What is wholly hidden cannot be found.
    """
    objects = objects.plausible(WORTH_A_LOOK)
    everything = list(Objects(objects.image, tuple(things(objects.image, context))) | objects)
    in_front = read_relation("in front of")

    def chance(item: Object) -> float:
        covers = [
            other
            for other in everything
            if not other.is_same(item)
            and (other.box & item.box).area
            and not (item.box.share_inside(other.box) > 0.95 and not context.domain)  # the table it is on
        ]
        if not covers:
            return 0.0
        own, *masks = masks_of([item, *covers], context)
        nearer = relation_holds([(other, item) for other in covers], in_front, context)
        return max(
            other.score
            * likelihood(4 * (share_covered(own, mask) / _COVERED - 1))
            * (1.0 if other.box.share_inside(item.box) > 0.9 else p)
            for other, mask, p in zip(covers, masks, nearer, strict=True)
        )

    return objects.judged(map(chance, objects.candidates), f"partly hidden {objects.description}")


def _placed_by_any(objects: Objects, relation: str, anchors: Objects, context: Context) -> Objects:
    if len(anchors) > 1:
        return related(objects, relation, anchors, context)
    (one,) = the(anchors, context)
    found = _placed(objects, relation, one, context)
    return found.with_candidates(replace(item, score=item.score * one.score) for item in found.candidates)


def _placed(objects: Objects, relation: str, anchor: Object, context: Context) -> Objects:
    chances = relation_holds(
        [(item, anchor) for item in objects.candidates], read_relation(relation), context
    )
    for item, p in zip(objects.candidates, chances, strict=True):
        if p > 0.5 and item.kept:
            context.relate(item, relation, anchor, p)
    found = objects.judged(chances, f"{objects.description} {relation} the {anchor.label}")
    # A near tie is a doubt about where the anchor is. All share it, so it is not one more chance for each.
    return replace(found, focus=anchor.box, pooled=True)


def _in_corridor(item: Object, first: Object, second: Object, context: Context) -> float:
    if any(item.is_same(end) or item.image.frame != end.image.frame for end in (first, second)):
        return 0.0
    point, start, end = (complex(*standing_point(each, context)) for each in (item, first, second))
    if start == end:
        return 0.0
    along = (point - start) / (end - start)  # 0 at one end and 1 at the other; its imaginary part is sideways
    width = max(_CORRIDOR, (size(first) + size(second) + 2 * size(item)) / 4 / abs(end - start))
    return min(
        likelihood(30 * min(along.real, 1 - along.real) - 1), likelihood(6 * (1 - abs(along.imag) / width))
    )
