"""Operators at run time: lazy where a branch may go untaken, and carrying probabilities through."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import Absent, StepError
from ..language import Argument, Constant, Formula, Operation, Ref
from ..language.operators import CONSTANT, IF, LIST, OPERATORS, REDUCERS
from ..values import Image, Images, Items, Objects, Uncertain, combine, printed, to_truth
from ..values.convert import is_date, rounded, to_day
from ..values.printed import check_units
from .reducers import holds, reduce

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
            return reduce(symbol, values[0])
        function = OPERATORS[symbol].function
        if isinstance(values[-1], Items):
            return holds(function, *values)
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
