"""The program with its values filled in, and its weakest step."""

from dataclasses import dataclass

from ..trace import ImageValue, Node, ObjectsValue, PlainValue, Trace
from ..values import to_text
from .english.noun_phrases import NounPhrases
from .english.spans import clipped, percent, quoted
from .facts.reader import Reader

_SIGNS = {"without": "-", "negative": "-"}


@dataclass(frozen=True)
class Line:
    step: str
    call: str  # with each argument's value in place of its name
    value: str
    weakest: bool


def filled_in(trace: Trace) -> list[Line]:
    reader, nouns = Reader(trace), NounPhrases(trace)

    def value(name: str) -> str:
        if name in reader.sets:
            count = len(reader.sets[name].objects)
            return f"{count} {clipped(nouns.phrase(reader.sets[name], count != 1).head(count != 1), 60)}"
        return name if name in trace.inputs else value_text(trace.value_of(name))

    def argument(node: Node, nested: bool = False) -> str:
        if node.operator:
            inner = _operation(node.operator, [argument(operand, True) for operand in node.operands])
            return f"({inner})" if nested else inner
        if not node.ref:
            return value_text(node.value)
        if trace.value_of(node.ref) is None:
            return node.ref
        return f"[{value(node.ref)}]" if node.ref in reader.sets else value(node.ref)

    lines = []
    for step in trace.steps:
        arguments = [argument(node) for node in step.inputs.values()]
        call = (
            _operation(step.module, arguments) if step.operator else f"{step.module}({', '.join(arguments)})"
        )
        weakest = trace.weakest is not None and trace.weakest.step == step.name
        lines.append(Line(step.name, call, value(step.name) if step.output else step.status, weakest))
    return lines


def value_text(value: ImageValue | ObjectsValue | PlainValue | None) -> str:
    """A value in a few characters."""
    if isinstance(value, ImageValue):
        x0, y0, x1, y1 = value.box
        return f"image {x1 - x0:.0f}\N{MULTIPLICATION SIGN}{y1 - y0:.0f}"
    if isinstance(value, ObjectsValue):
        return f"{len(value.items)} {'object' if len(value.items) == 1 else 'objects'}"
    if value is None or value.value is None:
        return "None"
    words = clipped(to_text(value.value), 120)
    return f'"{words}"' if isinstance(value.value, str) else f"[{words}]" if value.type == "list" else words


def weakest_link(trace: Trace) -> str | None:
    """The likeliest single reversal that changes the answer, and what the answer would then be."""
    weakest = trace.weakest
    if weakest is None:
        return None
    thing = clipped(weakest.object.label, 60) if weakest.object else "object"
    change = {
        "keep": f"had also kept one more {thing}",
        "drop": f"had dropped one {thing}",
        "choose": f"had chosen another {thing}",
        "value": f"had given {quoted(weakest.value)}",
    }[weakest.change]
    outcome = (
        "there would be no answer"
        if weakest.answer is None
        else f"the answer would be {quoted(weakest.answer)}"
    )
    chance = f"The chance that it should have is {percent(weakest.probability)}."
    return f"If {weakest.step} {change}, {outcome}. {chance}"


def _operation(symbol: str, operands: list[str]) -> str:
    sign = _SIGNS.get(symbol, symbol)
    match symbol, operands:
        case "if", [then, condition, otherwise]:
            return f"{then} if {condition} else {otherwise}"
        case "list", _:
            return f"[{', '.join(operands)}]"
        case "constant", [only]:
            return only
        case _, [only]:
            return f"{sign} {only}"
    return f" {sign} ".join(operands)
