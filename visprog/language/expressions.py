"""Type checking of literals and operators, shared by programs and by classic formulas."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..limits import MAX_LIST_ITEMS, MAX_NESTING, MAX_NUMBER
from ..values import SCALARS, Type, type_of
from .operators import IF, LIST, OPERATORS
from .parser import NUMBER_TOO_LARGE, XOR, ProgramError, Source
from .steps import Constant, Operation

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitOr: "|",
    ast.BitAnd: "&",
    ast.BitXor: "xor",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_REFUSED: dict[type, tuple[str, str]] = {
    ast.Attribute: ("attribute access is not allowed", "Call a module instead, such as count(objects)."),
    ast.Subscript: (
        "indexing is not allowed",
        'Use nth(objects, 2, "left"), largest(objects) or picture(2).',
    ),
    ast.JoinedStr: ("f-strings are not allowed", "Write plain text in quotes."),
    ast.Lambda: ("a lambda can only be the key of max or min", "Add a module with --plugin FILE.py."),
    ast.SetComp: ("a loop goes in square brackets", "For the different values, write distinct(...)."),
    ast.DictComp: ("a record's names are written out", "To count each value, write tally(...)."),
}
_FORMS = "Use module calls, literals, lists, records, operators, x if c else y, and [f(x) for x in objects]."


class Typed(NamedTuple):
    value: Any  # a Ref or a Constant; inside a formula, also an Operation
    type: Type
    node: ast.expr


class ExpressionChecker(ABC):
    def __init__(self, source: Source) -> None:
        self.source = source

    @abstractmethod
    def leaf(self, node: ast.expr) -> Typed | None:
        """Check a name, a call or a slot; None for any other node."""

    @abstractmethod
    def apply(self, symbol: str, operands: Sequence[Typed], kind: Type, node: ast.expr) -> Typed:
        """Record an operator whose operands have been checked."""

    def suggest(self, given: Typed, wanted: frozenset[Type]) -> str:
        return ""

    def check(self, node: ast.expr) -> Typed:
        if (leaf := self.leaf(node)) is not None:
            return leaf
        match node:
            case ast.Constant():
                return self.constant(node.value, node)
            case ast.List() | ast.Tuple():
                return self.list(node)
            case ast.UnaryOp():
                operand = self.check(node.operand)
                literal = isinstance(operand.value, Constant) and operand.type is Type.NUMBER
                if literal and isinstance(node.op, ast.USub):
                    return self.constant(-operand.value.value, node)
                return self.operate(node.op, [operand], node)
            case ast.BinOp():
                return self.operate(node.op, [self.check(node.left), self.check(node.right)], node)
            case ast.BoolOp():
                return self.connect(node)
            case ast.Compare():
                return self.compare(node)
            case ast.IfExp():
                return self.choose(node)
        raise self.refuse(node)

    def refuse(self, node: ast.expr) -> ProgramError:
        default = (f"{self.source.quote(node)} is not part of the language", _FORMS)
        return self.source.error(node, *_REFUSED.get(type(node), default))

    def expect(self, given: Typed, wanted: frozenset[Type], who: str) -> None:
        if given.type not in wanted:
            nouns = " or ".join(kind.noun for kind in Type if kind in wanted)
            problem = f"{who} needs {nouns}, but {self.source.quote(given.node)} is {given.type.noun}"
            raise self.source.error(given.node, problem, self.suggest(given, wanted))

    def constant(self, value: Any, node: ast.expr) -> Typed:
        kind = type_of(value)
        if kind is None:
            raise self.refuse(node)
        if kind is Type.NUMBER and not abs(value) <= MAX_NUMBER:
            raise self.source.error(node, NUMBER_TOO_LARGE)
        if kind is Type.TEXT and re.search("[\ud800-\udfff]", value):
            raise self.source.error(node, "the text holds half of a character", "Write the character itself.")
        return Typed(Constant(value), kind, node)

    def list(self, node: ast.List | ast.Tuple) -> Typed:
        if len(node.elts) > MAX_LIST_ITEMS:
            raise self.source.error(node, f"the list is too long: the limit is {MAX_LIST_ITEMS:,} items")
        items = [self.check(item) for item in node.elts]
        if items and all(item.type is Type.IMAGE for item in items):
            return self.apply(LIST, items, Type.IMAGES, node)
        for item in items:
            self.expect(item, SCALARS, "a list")
        if all(isinstance(item.value, Constant) for item in items):
            return Typed(Constant(tuple(item.value.value for item in items)), Type.LIST, node)
        return self.apply(LIST, items, Type.LIST, node)

    def operate(self, op: ast.AST, operands: Sequence[Typed], node: ast.expr) -> Typed:
        symbol = _SYMBOLS.get(type(op))
        if symbol is None:
            raise self.refuse(node)
        shown = "-" if symbol == "negative" else symbol
        if symbol == "-" and operands[0].type is Type.OBJECTS:
            symbol = "without"
        entry = OPERATORS[symbol]
        for position, (operand, wanted) in enumerate(zip(operands, entry.operands, strict=True)):
            if wanted == SCALARS and operand.type not in SCALARS:
                logical = entry.precedence <= OPERATORS["not"].precedence
                wanted = frozenset({Type.TRUTH if logical else Type.NUMBER})
                if symbol in ("==", "!=", "in", "not in") and operands[1 - position].type is not Type.NUMBER:
                    wanted = SCALARS
            self.expect(operand, wanted, f"'{shown}'")
        return self.apply(symbol, operands, entry.returns, node)

    def connect(self, node: ast.BoolOp) -> Typed:
        result, op = self.check(node.values[0]), ast.AST()
        for value in node.values[1:]:
            if isinstance(value, ast.Name) and value.id == XOR and value is not node.values[-1]:
                op = ast.BitXor()
                continue
            op = op if isinstance(op, ast.BitXor) else node.op
            result, op = self.operate(op, [result, self.check(value)], node), node.op
        return result

    def compare(self, node: ast.Compare) -> Typed:
        operands = [self.check(operand) for operand in (node.left, *node.comparators)]
        result = self.operate(node.ops[0], operands[:2], node)
        for n, op in enumerate(node.ops[1:], 1):
            result = self.operate(ast.And(), [result, self.operate(op, operands[n : n + 2], node)], node)
        return result

    def choose(self, node: ast.IfExp) -> Typed:
        condition, then, otherwise = map(self.check, (node.test, node.body, node.orelse))
        if condition.type not in SCALARS:
            self.expect(condition, frozenset({Type.TRUTH}), "'if'")
        if not {then.type, otherwise.type} <= SCALARS:
            self.expect(otherwise, frozenset({then.type}), "'else', like the other branch,")
        kind = then.type if then.type is otherwise.type else Type.TEXT
        return self.apply(IF, [then, condition, otherwise], kind, node)


class FormulaChecker(ExpressionChecker):
    """The expression of a classic EVAL step: operators over {NAME} slots, and no calls."""

    def __init__(self, source: Source, lookup: Callable[[str], tuple[Any, Type]]) -> None:
        super().__init__(source)
        self.lookup = lookup

    def leaf(self, node: ast.expr) -> Typed | None:
        match node:
            case ast.Set(elts=[ast.Name(id=name)]):
                return Typed(*self.lookup(name), node)
            case ast.Constant(value=str(text)) if text[:1] + text[-1:] == "{}" and text[1:-1].isidentifier():
                return Typed(*self.lookup(text[1:-1]), node)
            case ast.Name(id=name):
                raise self.source.error(node, f"{name} is not a slot", f"Write {{{name}}} or '{name}'.")
            case ast.Call():
                raise self.source.error(node, "calls are not allowed", "Make the call a step of its own.")
        return None

    def apply(self, symbol: str, operands: Sequence[Typed], kind: Type, node: ast.expr) -> Typed:
        operation = Operation(symbol, tuple(operand.value for operand in operands))
        depth, size = _measure(operation)
        if depth > MAX_NESTING // 2 or size > MAX_LIST_ITEMS:
            raise self.source.error(node, "it has too many operators", "Split it into several steps.")
        return Typed(operation, kind, node)


def _measure(tree: Any) -> tuple[int, int]:
    """The depth and the size of a formula. A chain such as a < b < c repeats its middle operands."""
    children = [_measure(child) for child in tree.arguments] if isinstance(tree, Operation) else []
    return 1 + max((depth for depth, _ in children), default=0), 1 + sum(size for _, size in children)
