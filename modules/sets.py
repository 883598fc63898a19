"""Counting objects, and settling on one."""

import math
from dataclasses import replace

import numpy as np

from visprog import Absent, Context, Object, Objects, Uncertain, module

from .perception.judging import WORTH_A_LOOK
from .perception.layout import separation, size
from .perception.presence import vqa_denies

_SUREST = 0.98  # two candidates above this are equally good
_ABOUT_EQUAL = 0.75  # of the best candidate's probability


@module(replay=True, kind="count")
def count(objects: Objects) -> Uncertain[int]:
    """How many there are."""
    if not objects.pooled:
        return Uncertain.successes(
            [objects.missed, *(item.score for item in objects.candidates)], len(objects)
        )
    # One judge saw them all in one light, so its errors come together: to be wrong about the second
    # likeliest, it must be wrong about the likeliest too.
    at_least = [
        1.0,
        *sorted([objects.missed, *(item.score for item in objects.candidates)], reverse=True),
        0.0,
    ]
    exactly = -np.diff(at_least)
    return Uncertain(len(objects), {n: p for n, p in enumerate(exactly) if p > 1e-4 or n == len(objects)})


@module(replay=True, kind="existence")
def exists(objects: Objects) -> Uncertain[bool]:
    """Whether there is at least one.

    The small doubts about several objects that one test has cleared do not add up to a yes.
    """
    chances = [objects.missed, *(item.score for item in objects.candidates)]
    chance = max(chances) if objects.pooled and not len(objects) else 1 - math.prod(1 - p for p in chances)
    return Uncertain.truth(chance, len(objects) > 0)


@module(replay=True, kind="one")
def the(objects: Objects, context: Context) -> Objects:
    """The one object that the question presupposes.

    It is the most probable candidate, even below the threshold. After a relation it is the nearest to the
    anchor among those about as probable. Its score falls when it has a rival. With no candidate, or only
    a faint one that the VQA model plainly denies, it is absent. The compiler inserts it where one object is
    needed.
    """
    if not objects.candidates or _is_imagined(objects, context):
        raise Absent(f"No {objects.description} was found.")
    items = objects.candidates
    weights = np.array([(p := min(item.score, _SUREST)) / (1 - p) for item in items])
    best = 0
    if objects.focus:
        anchor = Object(items[0].image, objects.focus)
        distances = np.array([separation(item, anchor, context) + size(anchor) / 10 for item in items])
        least = _ABOUT_EQUAL * items[0].score
        equals = [n for n, item in enumerate(items) if item.kept == items[0].kept and item.score >= least]
        best = min(equals, key=distances.__getitem__)
        weights[equals] = weights[equals].max()
        weights *= np.minimum(distances[best] / distances, 1.0) ** 3
    share = weights[best] / weights.sum() if weights.any() else 1.0
    chosen = replace(items[best], score=items[best].score * share, kept=True)
    if objects.focus:
        chosen = replace(chosen, description=objects.description)
    return Objects(objects.image, (chosen,), objects.description, objects.missed)


def _is_imagined(objects: Objects, context: Context) -> bool:
    """A look has a faint candidate for almost any phrase. The closest miss of a relation is no such thing."""
    best = objects.candidates[0]
    if best.kept or best.score >= WORTH_A_LOOK or objects.focus or best.track:
        return False
    plain = not (context.domain or context.scene or context.hiding)
    return plain and vqa_denies(objects.description, objects.image, context)
