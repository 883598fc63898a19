"""The explanation of a run: a sentence of evidence, and one for each caveat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..trace import ObjectRecord, ObjectsValue, StepRecord, Trace
from ..values import plural
from .claims import Claim, Count
from .clauses import Finding, claims_of
from .evidence import Evidence
from .lookup import value_of
from .words import Span, Text, clipped, listed, number, percent, plain, quoted, sentence, text, uncapitalised

WHY = "why"  # the method of a trace that explains the answer before it
_MOST_CLAUSES = 8
_MOST_OF_A_KIND = 3
_DOUBTFUL = 0.5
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
    evidence = Evidence(trace)
    findings, words = _unanswered(evidence) if trace.answer is None else _answered(evidence)
    spans = sentence(words)
    for caveat in _caveats(evidence):
        spans = text(spans, " ", sentence(text(caveat)))
    cited = dict.fromkeys(item for span in spans for item in span.objects)
    return Explanation(spans, tuple(evidence.records[item] for item in cited), claims_of(*findings))


def _answered(evidence: Evidence) -> tuple[list[Finding], Text]:
    trace, findings = evidence.trace, list(dict.fromkeys(evidence.findings()))
    if not findings and trace.earlier and trace.result == "evidence":  # in trace format 2
        return [], text("this is what the earlier answer rests on")
    if not findings:
        what = (
            "returns the image as it is" if trace.result in trace.inputs else f"gives {quoted(trace.answer)}"
        )
        return [], text(f"the program {what}, without looking at anything")
    told, left_out = findings[:_MOST_CLAUSES], len(findings) - _MOST_CLAUSES
    words = evidence.say.joined(told)
    if left_out > 0:
        more = f"{number(left_out)} more {'finding is' if left_out == 1 else 'findings are'} in the steps"
        words = listed([words, text(more)], comma=True)
    of_several_kinds = len(told) > 1 and all(isinstance(finding, Count) for finding in told)
    if of_several_kinds and (step := trace.by_name.get(trace.result or "")) and step.meaning.kind == "count":
        return told, text(words, f": {number(value_of(step))} in all")
    return told, text(words, _arithmetic(evidence, ";" if " and " in plain(words) else ", and"))


def _arithmetic(evidence: Evidence, joint: str) -> str:
    """What the numbers come to, when they all feed one calculation."""
    trace = evidence.trace
    sums = [
        step
        for step in trace.steps
        if (step.operator or any(node.operator for node in step.inputs.values()))
        and step.module not in ("if", "constant", "len", "max", "min")
        and type(value_of(step)) in (int, float)
        and not step.corrected
    ]
    used = {ref for step in sums for ref in step.refs}
    last = [step for step in sums if step.name not in used]
    if len(last) != 1 or len(evidence.sources([last[0].name])) < len(evidence.sources([trace.result])):
        return ""
    if any(type(value_of(trace.by_name.get(each.value.ref or ""))) is bool for each in last[0].rounds):
        return ""  # it counts how often something holds, and not the things that were told
    nodes = [node for step in sums for node in step.inputs.values()]
    operators = {step.module for step in sums if step.operator} | {n.operator for n in nodes if n.operator}
    plain_sum = len(operators) == 1 and all(n.ref for node in nodes for n in node.operands or [node])
    form = _TOTALS.get(operators.pop()) if plain_sum else None
    return (form or joint + " the calculation gives {}").format(number(value_of(last[0])))


def _unanswered(evidence: Evidence) -> tuple[list[Finding], Text]:
    trace = evidence.trace
    failed = [step for step in trace.steps if step.status == "failed"]
    is_edit = any(step.meaning.kind == "edit" for step in trace.by_name.values())
    lead = "the edit cannot be made" if is_edit else "the question cannot be answered"
    if trace.status == "unsure" and failed and (absent := evidence.missing(failed[-1])):
        return [Count(absent, 0)], text(evidence.say.none_found(absent), f", so {lead}")
    first = next((step for step in failed if not step.absent), None)
    cause = clipped(((first and first.error) or trace.error or "").strip().partition("\n")[0], 300)
    if first and first.meaning.kind == "refusal" and cause:
        return [], text(cause)
    if trace.status == "ok":
        return [], text("the program was planned but not run")
    if trace.status != "unsure":
        lead = f"step {evidence.number(first.name)} failed" if first else "the run failed"
    elif trace.plan and trace.plan.misfits and all(step.status == "skipped" for step in trace.steps):
        return [], text("nothing was done, because the request was not fully understood")
    return [], text(f"{lead}: {uncapitalised(cause)}" if cause else lead)


def _caveats(evidence: Evidence) -> Iterator[str]:
    """What a reader must know besides the evidence: doubts, fallbacks and corrections."""
    trace, plan, steps = evidence.trace, evidence.trace.plan, evidence.trace.by_name.values()
    if plan and not trace.program_edited:
        if plan.fallback:
            yield "no usable program was written, so the question went directly to the model"
        yield from map(_spelled, plan.misfits[:_MOST_OF_A_KIND])
        if plan.confidence < _DOUBTFUL and not plan.fallback:
            yield f"the planner is only {percent(plan.confidence)} sure that it understood the question"
        if plan.source:
            yield f"the program was taken from the taught example {quoted(plan.source)}"
    # Later choices inherit the doubt of the first, so that one is the one to name.
    yield from [doubt for step in trace.steps if (doubt := _doubtful_choice(step, evidence))][:1]
    if evidence.incomplete:
        yield "the search may have missed some"
    caveats = (_spelled(each) for step in steps if step.status != "failed" for each in step.caveats)
    yield from [*dict.fromkeys(caveats)][:_MOST_OF_A_KIND]
    if changed := [step for step in steps if step.corrected and isinstance(step.output, ObjectsValue)]:
        yield f"a person {_boxes_changed(changed, trace)}"
    if trace.program_edited:
        yield "a person edited the program"
    if trace.held:
        yield "the result may still show what was to be hidden"
    elif trace.status == "unsure" and trace.answer is not None and trace.confidence is not None:
        yield f"at {percent(trace.confidence)} confidence, the answer is unsure"


def is_told(note: str, explanation: str) -> bool:
    """A sentence spells out a note's leading number."""
    return re.sub(r"^\d+ ", "", note).lower().rstrip(". ") in explanation.lower()


def _spelled(caveat: str) -> str:
    """A sentence does not start with a digit."""
    return re.sub(r"^\d{1,2}(?= )", lambda digits: number(int(digits[0])), clipped(caveat, 200))


def _boxes_changed(steps: list[StepRecord], trace: Trace) -> str:
    sets = (step.output.items for step in steps if isinstance(step.output, ObjectsValue))
    drawn = {item.id for items in sets for item in items if item.drawn}
    removed = {item.id for step in steps for item in step.removed}
    noun = "track" if trace.tracks else "box"
    done = [
        f"{verb} {number(len(ids))} {plural(noun) if len(ids) > 1 else noun}"
        for verb, ids in (("drew", drawn), ("removed", removed))
        if ids
    ]
    done += ["merged some tracks"] * any(each.merge for each in trace.corrections)
    return " and ".join(done) or "corrected the objects found"


def _doubtful_choice(step: StepRecord, evidence: Evidence) -> str | None:
    if step.meaning.kind != "one" or step.corrected or not isinstance(step.output, ObjectsValue):
        return None
    if not step.output.items or (chosen := step.output.items[0]).score >= _DOUBTFUL:
        return None
    among, say = evidence.target(step), evidence.say
    phrase = say.phrase(among, False)
    if chosen.id not in among.objects:
        return (
            f"nothing was clearly {plain(say.indefinite(among, False))}, so the likeliest candidate was used"
        )
    if len(among.objects) > 1:
        return f"{number(len(among.objects))} {phrase.head(True)} could be meant, and the likeliest was used"
    return f"what was taken for the {phrase.head(False, counted=False)} may be something else"
