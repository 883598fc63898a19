"""The operators: their operands, their types, and what the strict ones compute."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import StepError
from ..values import SCALARS, Scalar, Type, to_number, to_truth
from ..values.convert import bounded, equal

_OBJECTS = frozenset({Type.OBJECTS})


@dataclass(frozen=True)
class Operator:
    symbol: str
    operands: tuple[frozenset[Type], ...]
    returns: Type
    precedence: int
    function: Callable[..., Any]


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Scalar) -> Any:
        try:
            return bounded(function(*map(to_number, operands)))
        except ZeroDivisionError:
            raise StepError("Cannot divide by zero.") from None

    return apply


def _logic(function: Callable[..., bool]) -> Callable[..., bool]:
    return lambda *operands: function(*map(to_truth, operands))


def _contains(item: Scalar, items: tuple[Scalar, ...]) -> bool:
    return any(equal(str(item), str(other)) for other in items)


_PAIR = (SCALARS, SCALARS)
_MEMBER = (SCALARS, frozenset({Type.LIST}))
COMPARISON = 4
_TABLE = [
    Operator("or", _PAIR, Type.TRUTH, 1, _logic(operator.or_)),
    Operator("xor", _PAIR, Type.TRUTH, 1, _logic(operator.xor)),
    Operator("and", _PAIR, Type.TRUTH, 2, _logic(operator.and_)),
    Operator("not", (SCALARS,), Type.TRUTH, 3, _logic(operator.not_)),
    Operator("==", _PAIR, Type.TRUTH, COMPARISON, equal),
    Operator("!=", _PAIR, Type.TRUTH, COMPARISON, lambda a, b: not equal(a, b)),
    Operator("<", _PAIR, Type.TRUTH, COMPARISON, _arithmetic(operator.lt)),
    Operator("<=", _PAIR, Type.TRUTH, COMPARISON, _arithmetic(operator.le)),
    Operator(">", _PAIR, Type.TRUTH, COMPARISON, _arithmetic(operator.gt)),
    Operator(">=", _PAIR, Type.TRUTH, COMPARISON, _arithmetic(operator.ge)),
    Operator("in", _MEMBER, Type.TRUTH, COMPARISON, _contains),
    Operator("not in", _MEMBER, Type.TRUTH, COMPARISON, lambda a, b: not _contains(a, b)),
    Operator("|", (_OBJECTS, _OBJECTS), Type.OBJECTS, 5, operator.or_),
    Operator("&", (_OBJECTS, _OBJECTS), Type.OBJECTS, 6, operator.and_),
    Operator("without", (_OBJECTS, _OBJECTS), Type.OBJECTS, 7, operator.sub),  # written as -
    Operator("+", _PAIR, Type.NUMBER, 7, _arithmetic(operator.add)),
    Operator("-", _PAIR, Type.NUMBER, 7, _arithmetic(operator.sub)),
    Operator("*", _PAIR, Type.NUMBER, 8, _arithmetic(operator.mul)),
    Operator("/", _PAIR, Type.NUMBER, 8, _arithmetic(operator.truediv)),
    Operator("//", _PAIR, Type.NUMBER, 8, _arithmetic(operator.floordiv)),
    Operator("%", _PAIR, Type.NUMBER, 8, _arithmetic(operator.mod)),
    Operator("negative", (SCALARS,), Type.NUMBER, 9, _arithmetic(operator.neg)),  # written as -
]
OPERATORS = {entry.symbol: entry for entry in _TABLE}

# These forms are steps too, but take operands of any type or number.
IF = "if"  # then, condition, otherwise
LIST = "list"
CONSTANT = "constant"
RECORD = "record"  # its operands go by the record's names

# A loop's operands are `over` and `body`.
EACH = "each"  # a value for each member: a list, images, or all the objects together
SELECT = "select"  # the objects, or images, that pass a test
MAX_BY = "max by"  # the member with the highest key
MIN_BY = "min by"
LOOPS = (EACH, SELECT, MAX_BY, MIN_BY)

# Each is written as a call, and makes one value of a list. `len` also takes objects, images or a record.
REDUCERS = {
    "all": Type.TRUTH,
    "any": Type.TRUTH,
    "sum": Type.NUMBER,
    "len": Type.NUMBER,
    "max": Type.NUMBER,
    "min": Type.NUMBER,
}


def operand_names(symbol: str, count: int) -> tuple[str, ...]:
    if symbol == IF:
        return ("then", "condition", "otherwise")
    if symbol == LIST:
        return tuple(f"item{n}" for n in range(count))
    return ("a", "b") if count == 2 else ("value",)
