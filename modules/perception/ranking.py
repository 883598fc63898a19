"""Putting objects in order, by place or by size, with the chance that the order is right."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from visprog import Context, Object, Objects, Uncertain

from .attributes import appearances
from .layout import blur, likelihood, nearness
from .senses import Sense
from .vocabulary import word_list

Before = Callable[[Object, Object], float]
"""The probability that the first object comes before the second."""

_AREA_BLUR = 0.05  # how exactly the logarithm of an area is known
_WORTH_RANKING = 0.05
_MOST_RIVALS = 8


def ranked(objects: Objects, before: Before, place: int = 1) -> Objects:
    """The kept object at that place in the order. With none kept, the candidates stay as they are.

    Its score falls when it is nearly level with another, or when one before it is doubtful. Those that
    might hold the place instead ride along as rejected candidates.
    """
    kept = list(objects)
    if not kept:  # none is chosen, so taking these from a set must leave that set's doubts standing
        return objects.with_candidates(
            replace(item, score=item.score / 2 if item.doubt else item.score, suspect=False)
            for item in objects.candidates
        )
    items = objects.plausible(_WORTH_RANKING).candidates

    def chance(item: Object) -> float:
        ahead = (other.score * before(other, item) for other in items if other is not item)
        count = Uncertain.successes([p for p in ahead if p > 1e-3], place - 1)
        return item.score * count.probability

    kept.sort(key=lambda item: sum(before(other, item) > 0.5 for other in objects))
    chosen = kept[place - 1 : place]
    rivals = [*kept[max(place - 3, 0) : place - 1], *kept[place : place + 2], *items[len(kept) :]]
    unchosen = [
        replace(item, score=chance(item), kept=False, suspect=False) for item in rivals[:_MOST_RIVALS]
    ]
    candidates = [
        *(replace(item, score=chance(item)) for item in chosen),
        *(item for item in unchosen if item.score > _WORTH_RANKING),
    ]
    return Objects(objects.image, tuple(candidates), objects.description)


def by_least(measure: Callable[[Object], float], error: float) -> Before:
    return lambda a, b: likelihood((measure(b) - measure(a)) / error)


def from_side(start: str, objects: Objects, context: Context) -> Before:
    """From the left, right, top, bottom, front or back, or from the largest or smallest."""
    items = objects.candidates
    if start in ("largest", "smallest"):
        larger = by_size(items, context)
        return larger if start == "largest" else lambda a, b: larger(b, a)
    if start in ("front", "back"):
        values = [-value for value in nearness(items, context)]
    else:
        values = [item.box.center[start in ("top", "bottom")] for item in items]
    sign = 1 if start in ("left", "top", "front") else -1
    places = {item.id: sign * value for item, value in zip(items, values, strict=True)}
    return stated_first(lambda a, b: likelihood((places[b.id] - places[a.id]) / blur(a)), start, context)


@Sense
def stated_first(measured: Before, start: str, context: Context) -> Before:
    """A picture states no order: there is only the one that was measured."""
    return measured


def by_size(items: Sequence[Object], context: Context, level: bool = False) -> Before:
    """Larger first: by the size attribute where there is one, since a near thing covers more pixels.

    Between two of the same size the pixels decide, unless they are to count as `level`.
    """
    sizes = dict(zip((item.id for item in items), size_ranks(items, context), strict=True))

    def before(a: Object, b: Object) -> float:
        pixels = likelihood(math.log(max(a.area, 1) / max(b.area, 1)) / _AREA_BLUR)
        if not sizes[a.id] or not sizes[b.id]:
            return pixels
        tied = 0.0 if level else pixels
        return sum(
            p * q * (tied if first == second else first > second)
            for first, p in sizes[a.id].items()
            for second, q in sizes[b.id].items()
        )

    return before


@Sense
def size_ranks(items: Sequence[Object], context: Context) -> list[dict[int, float]]:
    """The probability of each rank of size for each object; empty where only pixels tell."""
    if not (items and context.domain and (attribute := context.domain.attribute("size"))):
        return [{} for _ in items]
    return [
        {size_order(context).index(value): p for value, p in look.values[attribute.name].items()}
        for look in appearances(items, context.domain, context)
    ]


def size_order(context: Context) -> tuple[str, ...]:
    attribute, order = context.domain and context.domain.attribute("size"), word_list("sizes")
    return tuple(attribute.values) if attribute and not set(attribute.values) <= set(order) else order
