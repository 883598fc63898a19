"""Steps to text that compiles back to the same steps."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..limits import MAX_PROGRAM_CHARS
from ..values import Type
from .chains import canvas_of, is_optional
from .operators import COMPARISON, CONSTANT, EACH, IF, LIST, MAX_BY, MIN_BY, OPERATORS, RECORD, REDUCERS
from .parser import ProgramError
from .signature import ALL_INPUTS, INPUT, Signature, settling_module
from .steps import INPUTS, Argument, Body, Constant, Formula, Operation, Program, Ref, Step

_ATOM = 10


class _Text(NamedTuple):
    text: str
    precedence: int = _ATOM  # of its outermost operator
    loop: bool = False  # a loop that gives values, which drops its brackets as a call's only argument

    def tight(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def format_constant(value: Any, quote: str = '"') -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(format_constant(item, quote) for item in value)}]"
    if isinstance(value, str) and quote == '"' and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return repr(value)


def format_step(step: Step) -> str:
    return f"{step.name} = {_Printer().step(step).text}"


def format_steps(program: Program) -> str:
    """The step program, a line a step."""
    lines = [format_step(step) for step in program.steps]
    if program.picture:
        lines += [program.picture, program.result]
    elif not program.steps or program.steps[-1].name != program.result:
        lines.append(program.result)
    return "\n".join(lines)


def format_expression(program: Program, signatures: Mapping[str, Signature]) -> str:
    """The program on one line, as the planner writes it. It gives the same answer and the same edit."""
    printer = _Compact(signatures)
    printer.learn(program.steps)
    lines = [] if program.edit == program.result else [printer.name(program.result).text]
    if program.edit:
        lines += printer.edits(program.edit) if program.accepts(1) else [printer.name(program.edit).text]
    return "; ".join(lines)


class _Printer:
    """Writes a step with its arguments by name. Only a loop's own steps are written inside it."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[Step, _Text]] = {}

    def learn(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self.known[step.name] = step, self.step(step)
            if len(self.name(step.name).text) > MAX_PROGRAM_CHARS:
                raise ProgramError("The program is too long to write as one expression.")

    def name(self, name: str) -> _Text:
        return self.known[name][1] if name in self.known else _Text(name)

    def tree(self, tree: Argument) -> _Text:
        return _tree(tree, self.name)

    def step(self, step: Step) -> _Text:
        if step.body:
            return self.loop(step, step.body)
        if not step.operator:
            return self.call(step)
        operands = [self.tree(argument) for _, argument in step.arguments]
        if step.module == RECORD:
            entries = zip(dict(step.arguments), operands, strict=True)
            return _Text("{" + ", ".join(f"{format_constant(k)}: {v.text}" for k, v in entries) + "}")
        return _operator(step.module, operands)

    def call(self, step: Step) -> _Text:
        def show(argument: Argument) -> str:
            if isinstance(argument, Formula):
                return format_constant(_tree(argument.tree, lambda name: _Text(f"{{{name}}}"), "'").text)
            text = self.tree(argument).text
            return text.upper() if step.module.isupper() and text in INPUTS else text

        return _Text(f"{step.module}({', '.join(f'{k}={show(v)}' for k, v in step.arguments)})")

    def loop(self, step: Step, body: Body) -> _Text:
        symbol, over, outer = step.module, self.tree(step.arguments[0][1]), self.known
        self.known = dict(outer)
        self.learn(body.steps)
        value, test = self.tree(body.value), body.test and self.tree(body.test)
        self.known = outer
        if symbol in (MAX_BY, MIN_BY):
            plain = len(body.steps) == 1 and value.text == f"{body.steps[0].module}({body.variable})"
            key = body.steps[0].module if plain else f"lambda {body.variable}: {value.text}"
            return _Text(f"{symbol.split()[0]}({over.text}, key={key})")
        condition = f" if {test.tight(1)}" if test else ""
        text = f"[{value.text} for {body.variable} in {over.tight(1)}{condition}]"
        return _Text(text, loop=symbol == EACH and step.type is not Type.OBJECTS)


class _Compact(_Printer):
    """Writes calls as the planner does: no defaults, no `the`, and keywords only after a gap."""

    def __init__(self, signatures: Mapping[str, Signature]) -> None:
        super().__init__()
        self.signatures, self.the = signatures, settling_module(signatures)

    def edits(self, name: str) -> list[str]:
        """The edits that made a picture, first to last."""
        step = self.known[name][0] if name in self.known else None
        canvas = canvas_of(self.signatures.get(step.module)) if step and not step.operator else None
        if step and canvas and is_optional(canvas):
            rest = dict(step.arguments)
            before = rest.pop(canvas.name, None)
            if isinstance(before, Ref) and before.name in self.known:
                return [*self.edits(before.name), self.call(replace(step, arguments=(*rest.items(),))).text]
        return [self.name(name).text]

    def call(self, step: Step) -> _Text:
        signature, given = self.signatures[step.module], dict(step.arguments)
        if signature.returns is None and len(given) == 1 and step.module.isupper():  # it only hands it on
            return self.tree(step.arguments[0][1])
        parts, positional = [], True
        for parameter in signature.parameters:
            argument = given.get(parameter.name)
            implied = parameter.default in (INPUT, ALL_INPUTS) and argument == Ref(repr(parameter.default))
            if argument is None or implied:
                positional = False
                continue
            inner = self.known.get(argument.name) if isinstance(argument, Ref) else None
            if parameter.single and inner and self.signatures.get(inner[0].module) is self.the:
                argument = inner[0].arguments[0][1]
            text = self.tree(argument)
            parts.append(text if positional else _Text(f"{parameter.name}={text.text}"))
        return _call(step.module, parts)


def _call(name: str, arguments: Sequence[_Text]) -> _Text:
    if len(arguments) == 1 and arguments[0].loop:
        return _Text(f"{name}({arguments[0].text[1:-1]})")
    return _Text(f"{name}({', '.join(argument.text for argument in arguments)})")


def _tree(tree: Argument | Operation, name: Callable[[str], _Text], quote: str = '"') -> _Text:
    if isinstance(tree, Ref):
        return name(tree.name)
    if isinstance(tree, Constant):
        return _Text(format_constant(tree.value, quote))
    if isinstance(tree, Formula):
        return _tree(tree.tree, name, quote)
    assert isinstance(tree, Operation)
    return _operator(tree.operator, [_tree(child, name, quote) for child in tree.arguments])


def _operator(symbol: str, operands: Sequence[_Text]) -> _Text:
    if symbol == CONSTANT:
        return operands[0]
    if symbol == LIST:
        return _Text(f"[{', '.join(operand.text for operand in operands)}]")
    if symbol in REDUCERS:
        return _call(symbol, operands)
    first, last = operands[0], operands[-1]
    if symbol == IF:
        return _Text(f"{first.tight(1)} if {operands[1].tight(1)} else {last.text}", 0)
    if symbol == "xor":  # the word is known only in formulas; the sign works everywhere
        return _Text(f"{first.tight(_ATOM)} ^ {last.tight(_ATOM)}", COMPARISON + 1)
    precedence = OPERATORS[symbol].precedence
    if symbol == "not":
        return _Text(f"not {first.tight(precedence)}", precedence)
    if symbol == "negative":
        return _Text(f"-{first.tight(precedence)}", precedence)
    sign = "-" if symbol == "without" else symbol
    left = first.tight(precedence + (precedence == COMPARISON))
    return _Text(f"{left} {sign} {last.tight(precedence + 1)}", precedence)
