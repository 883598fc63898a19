"""Operators at run time: lazy where a branch may go untaken, and carrying probabilities through."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import Absent, StepError, Unsure
from ..language import Argument, Constant, Formula, Operation, Ref
from ..language.operators import CONSTANT, IF, LIST, OPERATORS, REDUCERS
from ..values import (
    Answers,
    Image,
    Images,
    Item,
    Items,
    Objects,
    Uncertain,
    combine,
    printed,
    to_number,
    to_truth,
)
from ..values.convert import bounded, is_date, rounded, to_day
from ..values.printed import check_units

_Tree = Argument | Operation
_ON_DATES = ("<", "<=", ">", ">=", "==", "!=", "-")


class Evaluator:
    """Evaluates one step's arguments and operators. `fetch` gives an input or an earlier step's value."""

    def __init__(self, fetch: Callable[[str], Any]) -> None:
        self.fetch = fetch
        self.assumed = 1.0  # the probability of what was taken as true on the way
        self.absent: str | None = None  # what was not found, and so made something false

    def value(self, tree: _Tree) -> Any:
        if isinstance(tree, Ref):
            return self.fetch(tree.name)
        if isinstance(tree, Constant):
            return Uncertain.of(tree.value)
        if isinstance(tree, Formula):
            return self.value(tree.tree)
        assert isinstance(tree, Operation)
        return self.operate(tree.operator, tree.arguments)

    def truth(self, tree: _Tree) -> Uncertain[bool]:
        try:
            return self.value(tree).map(to_truth)
        except Absent as absence:
            return self.deny(absence)

    def deny(self, absence: Absent) -> Uncertain[bool]:
        """What is said of something that is not there is false. If it was only missed, the odds are even."""
        self.absent = str(absence)
        return Uncertain.truth(absence.missed / 2, False)

    def operate(self, symbol: str, operands: Sequence[_Tree]) -> Any:
        if symbol == IF:
            return self._choose(*operands)
        if symbol in ("and", "or"):
            first = self.truth(operands[0])
            if first.value == (symbol == "or"):
                # The other operand is never looked at, so it is as likely true as false.
                return combine(OPERATORS[symbol].function, first, Uncertain.truth(0.5))
            return combine(OPERATORS[symbol].function, first, self.truth(operands[1]))
        values = [self.value(operand) for operand in operands]
        if symbol == CONSTANT:
            return values[0]
        if symbol == LIST:
            return Images(tuple(values)) if isinstance(values[0], Image) else Items.gather(values)
        if symbol in REDUCERS:
            return _reduce(symbol, values[0])
        function = OPERATORS[symbol].function
        if isinstance(values[-1], Items):
            return _holds(function, *values)
        if isinstance(values[0], Objects):
            return function(*values)
        if symbol in (*_ON_DATES, "+"):
            check_units(value.value for value in values)
        if symbol in _ON_DATES and any(is_date(value.value) for value in values):
            return combine(function, *map(_days, values))
        return combine(lambda *plain: rounded(function(*plain)), *values)

    def _choose(self, then: _Tree, condition: _Tree, otherwise: _Tree) -> Any:
        test = self.value(condition).map(to_truth)
        taken, untaken = (then, otherwise) if test.value else (otherwise, then)
        value = self.value(taken)
        if not isinstance(untaken, Constant):
            self.assumed *= test.probability
            return value
        return combine(lambda holds, a: a if holds == test.value else untaken.value, test, value)


def _days(dates: Uncertain[Any]) -> Uncertain[int]:
    """A date whose day and month could be swapped is as likely the one as the other."""
    chances: dict[int, float] = defaultdict(float)
    for value, p in dates.distribution.items():
        with contextlib.suppress(StepError):
            day = to_day(value)
            chances[day] += p / 2
            chances[to_day(getattr(printed(value), "or_means", None) or value)] += p / 2
    return Uncertain(to_day(dates.value), chances)


def _reduce(name: str, value: Any) -> Uncertain[Any]:
    if name == "len":
        return _length(value)
    if not isinstance(value, Items):  # a plain list is right or wrong as a whole
        return _reduce(name, Items.gather(value.value)).scaled(value.probability)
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


def _holds(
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
