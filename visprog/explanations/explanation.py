"""The explanation of a run: a sentence of evidence and, when needed, one of caveats."""

from dataclasses import dataclass

from ..trace import ObjectRecord, PlainValue, Trace
from .english.caveats import caveats, failure
from .english.loops import Loops
from .english.noun_phrases import images_of, in_image
from .english.spans import Span, Text, listed, number, quoted, sentence, text
from .facts.claims import Claim, Count, Remark, Statement, claims_in
from .facts.evidence import evidence, missing, sources
from .facts.reader import Reader

WHY = "why"  # the method of a trace that explains the answer before it
_MOST_CLAUSES = 8
_TOTALS = {"+": ": {} in all", "sum": ": {} in all", "-": ": a difference of {}"}


@dataclass(frozen=True)
class Explanation:
    spans: tuple[Span, ...]
    cited: tuple[ObjectRecord, ...] = ()  # the objects that the spans name, each once
    claims: tuple[Claim, ...] = ()  # what the text says that a true scene can confirm or refute

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def explained(trace: Trace) -> Trace:
    """The run that a reply to "Why?" is about. Any other run is its own."""
    if trace.method != WHY or not trace.earlier:
        return trace
    *earlier, asked = trace.earlier
    return trace.model_copy(update={"method": "program", "earlier": earlier, **dict(asked)})


def explain(trace: Trace) -> Explanation:
    """Composed from the trace alone, so it can say nothing that the run did not find."""
    trace = explained(trace)
    reader, clauses = Reader(trace), Loops(trace)
    statements, words = _unanswered(reader, clauses) if trace.answer is None else _answered(reader, clauses)
    spans = sentence(words)
    if doubts := caveats(reader, clauses):
        spans = text(spans, " ", sentence(text("; ".join(doubts))))
    cited = dict.fromkeys(item for span in spans for item in span.objects)
    claims = dict.fromkeys(claim for statement in statements for claim in claims_in(statement))
    return Explanation(spans, tuple(reader.records[item] for item in cited), tuple(claims))


def _answered(reader: Reader, clauses: Loops) -> tuple[list[Statement], Text]:
    statements = list(dict.fromkeys(part for whole in evidence(reader) for part in clauses.unfolded(whole)))
    if not statements and reader.trace.earlier and reader.trace.result == "evidence":  # in trace format 2
        statements = [Remark("this is what the earlier answer rests on")]
    if not statements:
        untouched = reader.trace.result in reader.trace.inputs
        what = "returns the image as it is" if untouched else f"gives {quoted(reader.trace.answer)}"
        statements = [Remark(f"the program {what}, without looking at anything")]
    told, left_out = statements[:_MOST_CLAUSES], len(statements) - _MOST_CLAUSES
    words = clauses.joined(told)
    if left_out > 0:
        more = f"{number(left_out)} more {'finding is' if left_out == 1 else 'findings are'} in the steps"
        words = listed([words, text(more)], comma=True)
    return told, text(words, _arithmetic(reader))


def _arithmetic(reader: Reader) -> str:
    """What the numbers come to, when they all feed one calculation."""
    trace = reader.trace
    sums = [
        step
        for step in trace.steps
        if (step.operator or any(node.operator for node in step.inputs.values()))
        and step.module not in ("if", "constant", "len", "max", "min")
        and isinstance(step.output, PlainValue)
        and step.output.type == "number"
        and not step.corrected
    ]
    used = {ref for step in sums for ref in step.refs}
    last = [step for step in sums if step.name not in used]
    if len(last) != 1 or len(sources(reader, [last[0].name])) < len(sources(reader, [trace.result])):
        return ""
    assert isinstance(last[0].output, PlainValue)
    nodes = [node for step in sums for node in step.inputs.values()]
    operators = {step.module for step in sums if step.operator} | {n.operator for n in nodes if n.operator}
    plain_sum = len(operators) == 1 and all(n.ref for node in nodes for n in node.operands or [node])
    form = _TOTALS.get(operators.pop()) if plain_sum else None
    return (form or ", and the calculation gives {}").format(number(last[0].output.value))


def _unanswered(reader: Reader, clauses: Loops) -> tuple[list[Statement], Text]:
    trace = reader.trace
    failed = [step for step in trace.steps if step.status == "failed"]
    if trace.status == "unsure" and failed and (absent := missing(failed[-1], reader)):
        words = text(clauses.counted(absent, 0), in_image(images_of(absent)))
        return [Count(absent, 0)], text(words, " were found, so the question cannot be answered")
    return [], text(failure(reader))
