"""Which answer stands: the majority's, if it is confident enough."""

from collections import defaultdict

from ..trace import Trace
from ..trace.schema import Vote
from ..values import Objects, canonical
from .result import Result


def require_confidence(trace: Trace, least: float) -> None:
    """Make a run `unsure` below the confidence `least`, or if it hangs on what a step could not judge."""
    weakest = trace.weakest
    if trace.status == "ok" and weakest and weakest.object and not trace.hides:
        for doubt in trace.by_name[weakest.step].doubts:
            if doubt.object.id == weakest.object.id:
                trace.status, trace.error = "unsure", doubt.reason
    if trace.status == "ok" and trace.confidence is not None and trace.confidence < least:
        trace.status = "unsure"
        trace.error = f"The confidence, {trace.confidence:.2f}, is below the minimum of {least:.2f}."


def elect(results: list[Result], least_confidence: float) -> Result:
    """The majority's answer. A tie goes to the more confident side; a run with no answer abstains."""
    sides: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.answer is not None:
            sides[_side(result)].append(result)
    majority = max(
        sides.values(),
        key=lambda side: (len(side), sum(r.confidence or 0 for r in side)),
        default=results,
    )
    winner = majority[0]
    winner.trace.votes = [
        Vote(
            program=r.program,
            status=r.trace.status,
            answer=r.answer,
            confidence=r.confidence,
            chosen=r is winner,
        )
        for r in results
    ]
    if winner.answer is not None:
        winner.trace.confidence = round(sum(r.confidence or 0 for r in majority) / len(results), 4)
        winner.trace.status, winner.trace.error = "ok", None
        require_confidence(winner.trace, least_confidence)
    return winner


def _side(result: Result) -> str:
    """Edits and objects are compared by themselves, since their answers in words say too little."""
    if result.images:
        return " ".join([result.answer or "", *(image.digest for image in result.images)])
    if isinstance(result.value, Objects):
        return " ".join(sorted(item.id for item in result.value))
    return canonical(result.answer or "")
