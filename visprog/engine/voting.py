"""Which answer stands: the majority's, if it is confident enough."""

from collections import defaultdict

from ..trace.schema import Vote
from ..values import Objects, canonical
from .result import Result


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
        winner.trace.decide_status(least_confidence)
    return winner


def _side(result: Result) -> str:
    """Edits and objects are compared by themselves, since their answers in words say too little."""
    if result.drafts:
        return " ".join([result.answer or "", *(image.digest for image in result.drafts)])
    if isinstance(result.value, Objects):
        return " ".join(sorted(item.id for item in result.value))
    return canonical(result.answer or "")
