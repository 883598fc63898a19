"""What a reader must know besides the evidence: doubts, fallbacks, corrections and failures."""

from ...trace import ObjectsValue, StepRecord
from ..facts.reader import Reader
from .clauses import Clauses
from .spans import clipped, number, percent, plain, quoted, uncapitalised

_DOUBTFUL = 0.5


def caveats(reader: Reader, clauses: Clauses) -> list[str]:
    trace = reader.trace
    # Later choices inherit the doubt of the first, so that one is the one to name.
    found = [doubt for step in trace.steps if (doubt := _doubtful_choice(step, reader, clauses))][:1]
    if trace.plan and trace.plan.fallback and not trace.program_edited:
        found.append("no valid program was written, so the question went directly to the model")
    if any(step.corrected and isinstance(step.output, ObjectsValue) for step in trace.steps):
        found.append("a person corrected the objects found")
    if trace.program_edited:
        found.append("a person edited the program")
    if trace.status == "unsure" and trace.answer is not None and trace.confidence is not None:
        found.append(f"at {percent(trace.confidence)} confidence, the answer is unsure")
    return found


def _doubtful_choice(step: StepRecord, reader: Reader, clauses: Clauses) -> str | None:
    sets = reader.given_sets(step)
    if step.meaning.kind != "one" or step.corrected or not sets or not isinstance(step.output, ObjectsValue):
        return None
    if not step.output.items or (chosen := step.output.items[0]).score >= _DOUBTFUL:
        return None
    rivals = len(sets[0].objects)
    if chosen.id not in sets[0].objects:
        sought = plain(clauses.indefinite(sets[0], many=False))
        return f"nothing was clearly {sought}, so the likeliest candidate ({percent(chosen.score)}) was used"
    if rivals > 1:
        things = clauses.phrase(sets[0], True).head(True)
        return f"{number(rivals)} {things} fit, and the likeliest was taken to be the one meant"
    return f"the {clauses.phrase(sets[0], False).head(False)} is uncertain ({percent(chosen.score)})"


def failure(reader: Reader) -> str:
    """Why there is no answer."""
    trace = reader.trace
    failed = next((step for step in trace.steps if step.status == "failed"), None)
    cause = ((failed and failed.error) or trace.error or "").strip().partition("\n")[0]
    if failed and failed.meaning.kind == "refusal" and cause:
        return clipped(cause, 300)
    if trace.status == "ok":
        return "the program was planned but not run"
    if trace.status == "unsure":
        lead = "the question cannot be answered"
    else:
        lead = (
            f"the run failed in {quoted(failed.module)}"
            if failed and not failed.operator
            else "the run failed"
        )
    return f"{lead}: {uncapitalised(clipped(cause, 300))}" if cause else lead
