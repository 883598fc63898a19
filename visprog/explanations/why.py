"""The reply to "Why?": what was sought, kept and left out, the closest call, and how sure the answer is."""

import re
from collections.abc import Sequence

from ..trace import ObjectRecord, ObjectsValue, PlainValue, StepRecord, Trace
from ..trace.schema import Exchange
from .explanation import WHY, explain, explained
from .narration import narrate
from .symbolic import weakest_link
from .words import Span, Text, listed, number, percent, plain, sentence, shown, text, uncapitalised

_CERTAIN = 0.995
_MOST_STEPS = 8


def asked_why(trace: Trace, question: str) -> Trace:
    """The same run, with its steps, pictures and confidence, as the answer to a question about itself."""
    trace = explained(trace)
    earlier = [*trace.earlier, Exchange(question=trace.question, answer=trace.answer)]
    answer = " ".join([explain(trace).text, *map(plain, reasons(trace))])
    return trace.model_copy(
        update={"method": WHY, "question": question, "answer": answer, "earlier": earlier}
    )


def reasons(trace: Trace) -> list[Text]:
    """A sentence for each step that judged something, then what would change the answer, then its odds."""
    orders = narrate(trace)
    found = [
        text(f"step {n}: {uncapitalised(orders[step.name])}. ", sentence(outcome))
        for n, step in enumerate(trace.steps, 1)
        if (outcome := _outcome(step, trace))
    ]
    if len(found) > _MOST_STEPS:
        found[_MOST_STEPS:] = [text("the other findings are in the steps")]
    weakest, closest = trace.weakest, weakest_link(trace)
    if weakest and closest and (weakest.object or weakest.value != weakest.answer):  # or its step has said it
        before, box, after = re.split(r"(box \d+|$)", closest, maxsplit=1)
        found.append(text(before, Span(box, (weakest.object.id,) if weakest.object else ()), after))
    return [sentence(words) for words in (*found, text(_odds(trace)))]


def _outcome(step: StepRecord, trace: Trace) -> Text:
    value = step.output
    if step.status == "failed":
        return text(uncapitalised((step.absent or step.error or "it failed").partition("\n")[0]))
    if isinstance(value, ObjectsValue) and step.meaning.kind not in ("one", "naming", "passing"):
        return _verdicts(step, value, trace)
    if isinstance(value, PlainValue) and step.corrected:
        return text(f"a person set it to {shown(value.value)}")
    own = [inner for inner in step.walk() if inner.roles and not inner.loop]
    judged = [s.output for s in own if isinstance(s.output, PlainValue) and s.output.distribution]
    if not judged:  # as in a loop that searches each image
        sets = [s.output for s in own if isinstance(s.output, ObjectsValue) and s.meaning.kind == "search"]
        whole = {name: [i for each in sets for i in getattr(each, name)] for name in ("items", "rejected")}
        return (
            text("over all of them, ", _verdicts(step, sets[0].model_copy(update=whole), trace))
            if sets
            else ()
        )
    least = min(judged, key=chance_of)
    lead = "the model gave" if len(judged) == 1 else f"the least sure of {number(len(judged))} answers was"
    rivals = [f"{shown(other)} at {percent(p)}" for other, p in least.distribution if other != least.value]
    return text(
        f"{lead} {shown(least.value)} at {percent(chance_of(least))}",
        f", against {rivals[0]}" if rivals else "",
    )


def _verdicts(step: StepRecord, value: ObjectsValue, trace: Trace) -> Text:
    """What the step itself decided. One that narrows a set is not blamed for the doubts that came with it."""
    given = [each for name in step.refs if isinstance(each := trace.value_of(name), ObjectsValue)]
    before = {item.id: item for each in given[: 2 if step.module == "|" else 1] for item in each.items}
    gone = {item.id for item in (*value.items, *step.removed)}
    left = [item for item in before.values() if item.id not in gone] if given else value.rejected
    scores = {item.id: item.score for item in (*value.items, *value.rejected)}

    def group(verb: str, items: Sequence[ObjectRecord], which: str = "") -> Text:
        odds = [
            min(scores.get(item.id, 0) / (before[item.id].score or 1), 1) if item.id in before else item.score
            for item in items
        ]
        closest = (min if which == "least sure" else max)(odds, default=0)
        doubt = f" ({f'the {which} at ' * (len(items) > 1)}{percent(closest)})"
        told = which and not step.operator and 1 - _CERTAIN < closest < _CERTAIN
        count = Span(number(len(items)) if items else "none", tuple(item.id for item in items))
        return text(verb, " ", count, doubt if told else "")

    own = [item for item in value.items if not item.drawn]
    drawn = [item for item in value.items if item.drawn and step.corrected]
    others = [
        ("left out", left, "likeliest"),
        ("a person drew", drawn, ""),
        ("a person removed", step.removed, ""),
    ]
    kept = group("it kept" if given else "it found", value.items if given else own, "least sure")
    return listed([kept, *(group(*each) for each in others if each[1])], comma=True)


def _odds(trace: Trace) -> str:
    if trace.answer is None or trace.confidence is None:
        return "so there is no answer" if trace.answer is None else "no confidence was worked out"
    odds = f"in all, the answer is {percent(trace.confidence)} likely to be right"
    if trace.plan and trace.plan.confidence < _CERTAIN and not trace.program_edited:
        return (
            f"{odds}, with the planner {percent(trace.plan.confidence)} sure that it understood the question"
        )
    return odds


def chance_of(value: PlainValue) -> float:
    return next((p for outcome, p in value.distribution if outcome == value.value), 1.0)
