"""The program with its values filled in, and its weakest step."""

from dataclasses import dataclass

from ..trace import AnyValue, ImagesValue, ImageValue, Node, ObjectsValue, RecordValue, StepRecord, Trace
from ..values import to_text, with_article
from .lookup import Lookup, numbered
from .noun_phrases import NounPhrases
from .reader import Reader
from .words import clipped, percent, quoted

_WRITTEN_AS_CALLS = ("record", "all", "any", "sum", "len", "max", "min")
_SIGNS = {"without": "-", "negative": "-"}


@dataclass(frozen=True)
class Line:
    step: str
    call: str  # with each argument's value in place of its name
    value: str
    weakest: bool
    body: tuple["Line", ...] = ()  # a loop's steps, round after round


def filled_in(trace: Trace) -> list[Line]:
    reader, nouns = Reader(trace), NounPhrases(trace)

    def value(name: str) -> str:
        if name in reader.sets:
            count = len(reader.sets[name].objects)
            return f"{count} {clipped(nouns.phrase(reader.sets[name], count != 1).head(count != 1), 60)}"
        return name if name in trace.inputs or name == "images" else value_text(trace.value_of(name))

    def argument(node: Node, nested: bool = False) -> str:
        if node.operator:
            inner = _operation(node.operator, [argument(operand, True) for operand in node.operands])
            return f"({inner})" if nested else inner
        if not node.ref:
            return value_text(node.value)
        if trace.value_of(node.ref) is None:
            return node.ref
        return f"[{value(node.ref)}]" if node.ref in reader.sets else value(node.ref)

    def line(step: StepRecord) -> Line:
        arguments = [argument(node) for node in step.inputs.values()]
        infix = step.operator and not step.loop and step.module not in _WRITTEN_AS_CALLS
        call = _operation(step.module, arguments) if infix else f"{step.module}({', '.join(arguments)})"
        weakest = any(trace.weakest and trace.weakest.step == inner.name for inner in step.walk())
        body = tuple(line(inner) for each in step.rounds if each.kept for inner in each.steps)
        return Line(step.name, call, value(step.name) if step.output else step.status, weakest, body)

    return [line(step) for step in trace.steps]


def value_text(value: AnyValue | None) -> str:
    """A value in a few characters."""
    if isinstance(value, ImageValue):
        x0, y0, x1, y1 = value.box
        return f"image {x1 - x0:.0f}\N{MULTIPLICATION SIGN}{y1 - y0:.0f}"
    if isinstance(value, ObjectsValue | ImagesValue):
        return f"{len(value.items)} {value.type[:-1] if len(value.items) == 1 else value.type}"
    if isinstance(value, RecordValue):
        return clipped(", ".join(f"{name}: {value_text(e.value)}" for name, e in value.entries.items()), 120)
    if value is None or value.value is None:
        return "None"
    words = clipped(to_text(value.value), 120)
    return f'"{words}"' if isinstance(value.value, str) else f"[{words}]" if value.type == "list" else words


def weakest_link(trace: Trace) -> str | None:
    """The likeliest single reversal that changes the answer, and what the answer would then be."""
    weakest = trace.weakest
    if weakest is None:
        return None
    step, answer = Lookup(trace).number(weakest.step), weakest.answer
    thing = clipped(weakest.object.label, 60) if weakest.object else "object"
    box = f" (box {n})" if (n := weakest.object and numbered(trace).get(weakest.object.id)) else ""
    outcome = "there would be no answer" if answer is None else f"the answer would be {quoted(answer)}"
    if weakest.change == "value":
        other = f"{quoted(weakest.value)} ({percent(weakest.probability)})"
        if weakest.value == answer:
            return f"The next likeliest answer is {other}."
        return f"The next likeliest result in step {step} is {other}. With that, {outcome}."
    sought = weakest.step in trace.by_name and trace.by_name[weakest.step].meaning.kind == "search"
    maybe = "possible " * sought
    lead = "The closest call was"
    return {
        "keep": f"{lead} {with_article(maybe + thing)}{box} that step {step} left out. With it, {outcome}.",
        "drop": f"{lead} {with_article(thing)}{box} that step {step} kept. Without it, {outcome}.",
        "choose": f"Another {thing}{box} may be the one meant in step {step}. With that one, {outcome}.",
    }[weakest.change]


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
