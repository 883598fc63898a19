"""Counting and choosing among objects."""

import math
from dataclasses import replace

from visprog import Objects, Uncertain, Unsure, module

_SUREST = 0.98  # two candidates above this are equally good


@module(replay=True, kind="count")
def count(objects: Objects) -> Uncertain[int]:
    """How many there are."""
    return Uncertain.successes(_chances(objects), len(objects))


@module(replay=True, kind="existence")
def exists(objects: Objects) -> Uncertain[bool]:
    """Whether there is at least one."""
    return Uncertain.truth(1 - math.prod(1 - p for p in _chances(objects)), len(objects) > 0)


@module(replay=True, kind="one")
def the(objects: Objects) -> Objects:
    """The one object that the question presupposes.

    It is the most probable candidate, even below the threshold. Its score falls when a rival is nearly as
    probable. With no candidate at all the run is unsure. The compiler inserts it where one object is needed.
    """
    if not objects.candidates:
        raise Unsure(f"No {objects.description} was found.")
    best = objects.candidates[0]
    odds = [(p := min(item.score, _SUREST)) / (1 - p) for item in objects.candidates]
    share = odds[0] / sum(odds) if any(odds) else 1.0
    return objects.with_candidates([replace(best, score=best.score * share, kept=True)])


@module(replay=True, says="largest")
def largest(objects: Objects) -> Objects:
    """The one that covers the most pixels."""
    return objects.top(1, by=objects.area)


@module(replay=True, says="smallest")
def smallest(objects: Objects) -> Objects:
    """The one that covers the fewest pixels."""
    return objects.top(1, by=-objects.area)


def _chances(objects: Objects) -> list[float]:
    return [objects.missed, *(item.score for item in objects.candidates)]
