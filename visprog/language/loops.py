"""Type checking of loops, of what sums them up, and of records."""

import ast
from collections.abc import Sequence

from ..limits import MAX_LIST_ITEMS, MAX_LOOP_DEPTH
from ..values import SCALARS, Type, type_of
from .expressions import ExpressionChecker, Typed
from .operators import CONSTANT, EACH, LIST, RECORD, REDUCERS, SELECT, operand_names
from .parser import Source
from .steps import IMAGES, INPUTS, Body, Constant, Ref, Step
from .table import Arguments, Scope, StepTable

_MEMBERS = {Type.OBJECTS: Type.OBJECTS, Type.IMAGES: Type.IMAGE}
_ITERABLE = frozenset({*_MEMBERS, Type.LIST})
_EXAMPLES = {
    Type.TRUTH: '(matches(x, "red") for x in find("cup"))',
    Type.NUMBER: '(count(find("dog", i)) for i in images)',
}


class LoopChecker(ExpressionChecker):
    def __init__(self, source: Source, statements: Sequence[ast.stmt]) -> None:
        super().__init__(source)
        self.table = StepTable(source, statements)
        self.variables: dict[str, tuple[Ref, Type]] = {}
        self.loop_image: Ref | None = None  # what `for image in images` makes of a module's default image
        self.item_types: dict[Step | None, Type] = {}

    def apply(self, symbol: str, operands: Sequence[Typed], kind: Type, node: ast.expr) -> Typed:
        names = operand_names(symbol, len(operands))
        arguments = tuple(zip(names, (operand.value for operand in operands), strict=True))
        result = self.emit(symbol, arguments, kind, node, operator=True)
        if symbol == LIST and len({operand.type for operand in operands}) == 1:
            self.item_types[self.table.step(result.value)] = operands[0].type
        elif symbol == CONSTANT and kind is Type.LIST:
            self.item_types[self.table.step(result.value)] = self.item_type(operands[0])
        return result

    def emit(
        self, module: str, arguments: Arguments, kind: Type, node: ast.expr, operator: bool = False
    ) -> Typed:
        return Typed(self.table.add(module, arguments, kind, node, operator), kind, node)

    def item_type(self, items: Typed) -> Type:
        """The type of a list's items. Text, which converts to the others, stands for an unknown one."""
        if not isinstance(items.value, Constant):
            return self.item_types.get(self.table.step(items.value), Type.TEXT)
        values = items.value.value if isinstance(items.value.value, tuple) else ()
        kinds = {type_of(value) or Type.TEXT for value in values}
        return kinds.pop() if len(kinds) == 1 else Type.TEXT

    def record(self, node: ast.Dict) -> Typed:
        example = 'For example: {"cups": count(find("cup"))}'
        if not 0 < len(node.keys) <= MAX_LIST_ITEMS:
            raise self.source.error(node, f"a record has from 1 to {MAX_LIST_ITEMS:,} names", example)
        entries = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if not (isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.strip()):
                raise self.source.error(key or value, "a record's names are text in quotes", example)
            if self.constant(key.value, key).value.value in entries:
                raise self.source.error(key, f"the record has the name {self.source.quote(key)} twice")
            entry = self.check(value)
            self.expect(entry, SCALARS | {Type.LIST}, "a record")
            entries[key.value] = entry.value
        return self.emit(RECORD, tuple(entries.items()), Type.RECORD, node, operator=True)

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Typed:
        first, *more = node.generators
        if more:
            hint = "Put one loop inside another: any(any(... for y in others) for x in objects)."
            raise self.source.error(more[0].target, "a loop has one 'for'", hint)
        if len(first.ifs) > 1:
            raise self.source.error(first.ifs[1], "a loop has one 'if'", "Join the tests with 'and'.")
        if first.is_async or not isinstance(first.target, ast.Name):
            raise self.source.error(first.target, "a loop has one plain variable", "Write for x in ...")
        over = self.check(first.iter)
        self.expect(over, _ITERABLE, "a loop")
        body, value = self.loop_body(first.target.id, over, node.elt, first.ifs[0] if first.ifs else None)
        if over.type in _MEMBERS and body.value == Ref(body.variable):
            return self.loop(SELECT, over, body, over.type, node)
        if value.type is Type.OBJECTS:
            return self.loop(EACH, over, body, Type.OBJECTS, node)
        self.expect(value, SCALARS | {Type.IMAGE}, "a list")
        result = self.loop(EACH, over, body, Type.IMAGES if value.type is Type.IMAGE else Type.LIST, node)
        self.item_types[self.table.step(result.value)] = value.type if value.type in SCALARS else Type.TEXT
        return result

    def reduce(self, name: str, node: ast.Call) -> Typed:
        """all, any, sum, len, max or min."""
        extreme, kind = name in ("max", "min"), REDUCERS[name]
        usage = f"For example: {name}{_EXAMPLES[kind]}"
        for keyword in node.keywords:
            if not (extreme and keyword.arg == "key" and len(node.args) == len(node.keywords) == 1):
                hint = f'For example: {name}(find("car"), key=area)' if extreme else usage
                raise self.source.error(keyword, f"{name}() cannot take {keyword.arg or '**'} here", hint)
            return self.extreme(name, node, keyword.value)
        if extreme and len(node.args) > 1:
            given = self.list(ast.copy_location(ast.List(node.args, ast.Load()), node))
        elif len(node.args) == 1:
            given = self.check(node.args[0])
        else:
            raise self.source.error(node, f"{name}() takes one list", usage)
        if name == "len":
            self.expect(given, _ITERABLE | {Type.RECORD}, "len()")
        elif given.type is not Type.LIST:
            text = self.source.quote(given.node)
            if given.type in _MEMBERS and extreme:
                usage = f"Say by what: {name}({text}, key=area)"
            elif given.type is Type.OBJECTS and name != "all":
                usage = f"Did you mean {'exists' if name == 'any' else 'count'}({text})?"
            raise self.source.error(
                given.node, f"{name}() needs a list, but {text} is {given.type.noun}", usage
            )
        return self.apply(name, [given], kind, node)

    def extreme(self, name: str, node: ast.Call, key: ast.expr) -> Typed:
        over = self.check(node.args[0])
        self.expect(over, frozenset(_MEMBERS), f"{name}() with a key")
        match key:
            case ast.Name():
                variable = "x" if over.type is Type.OBJECTS else "i"
                member = ast.copy_location(ast.Name(variable, ast.Load()), node.args[0])
                measure: ast.expr = ast.copy_location(ast.Call(key, [member], []), key)
            case ast.Lambda(
                args=ast.arguments(
                    posonlyargs=[], args=[only], vararg=None, kwonlyargs=[], kwarg=None, defaults=[]
                )
            ):
                variable, measure = only.arg, key.body
            case _:
                hint = "For example: key=area, or key=lambda x: width(x) / height(x)"
                raise self.source.error(key, "a key is a module's name, or a lambda of one variable", hint)
        body, value = self.loop_body(variable, over, measure, None)
        if value.type not in SCALARS:
            self.expect(value, frozenset({Type.NUMBER}), "a key")
        return self.loop(f"{name} by", over, body, _MEMBERS[over.type], node)

    def loop_body(self, name: str, over: Typed, item: ast.expr, test: ast.expr | None) -> tuple[Body, Typed]:
        kind = _MEMBERS.get(over.type) or self.item_type(over)
        variable = name
        if name.lower() in (*INPUTS, IMAGES):  # steps inside the loop may still need that input
            variable = self.table.unused_name(name.lower() + "_")
            self.table.reserved.add(variable)
        outer = self.variables, self.loop_image
        self.variables = {**self.variables, name: (Ref(variable), kind)}
        if name == "image" and kind is Type.IMAGE:
            self.loop_image = Ref(variable)
        self.table.scopes.append(Scope(variable))
        condition = self.check(test) if test else None
        if condition and condition.type not in SCALARS:
            self.expect(condition, frozenset({Type.TRUTH}), "'if'")
        value = self.check(item)
        steps = tuple(self.table.scopes.pop().steps.values())
        self.variables, self.loop_image = outer
        return Body(variable, steps, value.value, condition.value if condition else None), value

    def loop(self, symbol: str, over: Typed, body: Body, kind: Type, node: ast.expr) -> Typed:
        if _depth(body) > MAX_LOOP_DEPTH:
            raise self.source.error(node, f"loops nest at most {MAX_LOOP_DEPTH} deep")
        return self.emit(symbol, (("over", over.value), ("body", body)), kind, node, operator=True)


def _depth(body: Body) -> int:
    return 1 + max((_depth(step.body) for step in body.steps if step.body), default=0)
