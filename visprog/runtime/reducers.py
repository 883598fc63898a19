"""all, any, sum, len, max and min, with probabilities."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..errors import Absent, StepError, Unsure
from ..values import Answers, Images, Item, Items, Objects, Uncertain, combine, to_number, to_truth
from ..values.convert import bounded, is_date, rounded, to_day
from ..values.printed import check_units


def reduce(name: str, value: Any) -> Uncertain[Any]:
    if name == "len":
        return _length(value)
    if not isinstance(value, Items):  # a plain list is right or wrong as a whole
        return reduce(name, Items.gather(value.value)).scaled(value.probability)
    if name in ("all", "any"):
        return _quantify(value, decisive=name == "any")
    check_units(value.value)
    if name == "sum":
        return _fold(value, 0, lambda a, b: bounded(rounded(a + b)))
    if not len(value):
        raise Absent(_nothing(value))
    extreme = max if name == "max" else min
    if any(map(is_date, value.value)):
        return _fold(value, None, lambda a, b: extreme(filter(None, (a, b)), key=to_day, default=None), _date)
    return _fold(value, None, lambda a, b: b if a is None else a if b is None else extreme(a, b))


def chance(truth: Uncertain[bool] | None, wanted: bool = True) -> float:
    """The probability of an outcome. What is not known is as likely true as false."""
    known = truth.distribution if truth else {}
    return known.get(wanted, 0.0) + max(1 - sum(known.values()), 0.0) / 2


def holds(
    test: Callable[[Any, tuple[Any, ...]], bool], item: Uncertain[Any], items: Items
) -> Uncertain[bool]:
    """`in` or `not in`, over what the list may really be."""
    chances: dict[bool, float] = defaultdict(float)
    for reading, p in items.readings():
        for value, q in item.distribution.items():
            chances[test(value, reading)] += p * q
    return Uncertain(test(item.value, items.value), chances)


def _quantify(items: Items, decisive: bool) -> Uncertain[bool]:
    """One item with the `decisive` value settles it: a true one for `any`, a false one for `all`.

    Items that were found to be decisive support each other. The others are all doubted by the same judge, so
    only the most doubtful counts: twelve slight doubts are not an accusation.
    """
    found: list[float] = []
    doubts = [items.missed / 2]
    for item in items.candidates:
        truth = _converted(item, to_truth)
        p = item.score * chance(truth, decisive)
        (found if item.kept and truth and truth.value == decisive else doubts).append(p)
    if not found:
        for item in items.candidates:
            if item.kept and item.problem:
                raise Unsure(item.problem)
        if not decisive and not len(items):
            raise Unsure(f"{_nothing(items)} That leaves nothing to check.")
    p = 1 - math.prod(1 - each for each in found) * (1 - max(doubts))
    return Uncertain.truth(p if decisive else 1 - p, bool(found) == decisive)


def _fold(
    items: Items, start: Any, join: Callable[[Any, Any], Any], convert: Callable[[Any], Any] = to_number
) -> Uncertain[Any]:
    """An item that does not belong in the list counts as `start`."""
    total = Uncertain.of(start)
    for item in items.candidates:
        if number := _converted(item, convert):
            chances = defaultdict(float, number.scaled(item.score).distribution)
            chances[start] += 1 - item.score
            total = combine(join, total, Uncertain(number.value if item.kept else start, chances))
    return Uncertain(total.value, {n: p for n, p in total.distribution.items() if n is not None and p})


def _date(value: Any) -> Any:
    to_day(value)
    return value


def _converted(item: Item, convert: Callable[[Any], Any]) -> Uncertain[Any] | None:
    try:
        return item.value and item.value.map(convert)
    except StepError:
        if item.kept:
            raise
        return None


def _length(value: Any) -> Uncertain[int]:
    if isinstance(value, Answers):
        return Uncertain.of(len(value.entries)).scaled(value.probability)
    if isinstance(value, Images):
        return Uncertain.successes(value.scores, len(value))
    if isinstance(value, Items) and value.sizes:
        return value.sizes
    if isinstance(value, Items):
        there = (item.score for item in value.candidates if not item.problem)
        return Uncertain.successes([value.missed, *there], len(value))
    if isinstance(value, Objects):
        return Uncertain.successes([value.missed, *(item.score for item in value.candidates)], len(value))
    return value.map(len)


def _nothing(items: Items) -> str:
    return f"No {items.description} was found." if items.description else "The list is empty."
