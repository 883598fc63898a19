"""What a reader must know besides the evidence: doubts, fallbacks, corrections and failures."""

import re
from collections.abc import Iterator

from ...trace import ObjectsValue, StepRecord, Trace
from ..facts.reader import Reader
from .clauses import Clauses
from .spans import clipped, number, percent, plain, quoted, uncapitalised

_DOUBTFUL = 0.5
_MOST_OF_A_KIND = 3


def caveats(reader: Reader, clauses: Clauses) -> list[str]:
    trace, steps = reader.trace, reader.trace.by_name.values()
    found = [] if trace.program_edited else list(_about_the_plan(trace))
    # Later choices inherit the doubt of the first, so that one is the one to name.
    found += [doubt for step in trace.steps if (doubt := _doubtful_choice(step, reader, clauses))][:1]
    if reader.incomplete:
        found.append("the search may have missed some")
    told = dict.fromkeys(_as_clause(caveat) for step in steps for caveat in step.caveats)
    found += list(told)[:_MOST_OF_A_KIND]
    if changed := [step for step in steps if step.corrected and isinstance(step.output, ObjectsValue)]:
        found.append(f"a person {_boxes_changed(changed, trace)}")
    if trace.program_edited:
        found.append("a person edited the program")
    if trace.held:
        found.append("the result may still show what was to be hidden")
    elif trace.status == "unsure" and trace.answer is not None and trace.confidence is not None:
        found.append(f"at {percent(trace.confidence)} confidence, the answer is unsure")
    return found


def _as_clause(caveat: str) -> str:
    return re.sub(
        r"^\d{1,2}(?= )", lambda digits: number(int(digits[0])), uncapitalised(clipped(caveat, 200))
    )


def _about_the_plan(trace: Trace) -> Iterator[str]:
    if (plan := trace.plan) is None:
        return
    if plan.fallback:
        yield "no valid program was written, so the question went directly to the model"
    yield from (uncapitalised(clipped(misfit, 200)) for misfit in plan.misfits[:_MOST_OF_A_KIND])
    if plan.confidence < _DOUBTFUL and not plan.fallback:
        yield f"the planner is only {percent(plan.confidence)} sure that it understood the question"
    if plan.source:
        yield f"the program was taken from the taught example {quoted(plan.source)}"


def _boxes_changed(steps: list[StepRecord], trace: Trace) -> str:
    sets = (step.output.items for step in steps if isinstance(step.output, ObjectsValue))
    drawn = {item.id for items in sets for item in items if item.drawn}
    removed = {item.id for step in steps for item in step.removed}
    done = [
        f"{verb} {number(len(ids))} {'box' if len(ids) == 1 else 'boxes'}"
        for verb, ids in (("drew", drawn), ("removed", removed))
        if ids
    ]
    done += ["merged some tracks"] * any(each.merge for each in trace.corrections)
    return " and ".join(done) or "corrected the objects found"


def _doubtful_choice(step: StepRecord, reader: Reader, clauses: Clauses) -> str | None:
    sets = reader.given_sets(step)
    if step.meaning.kind != "one" or step.corrected or not sets or not isinstance(step.output, ObjectsValue):
        return None
    if not step.output.items or (chosen := step.output.items[0]).score >= _DOUBTFUL:
        return None
    rivals = len(sets[0].objects)
    if chosen.id not in sets[0].objects:
        sought = plain(clauses.indefinite(sets[0], many=False))
        return f"nothing was clearly {sought}, so the likeliest candidate was used"
    if rivals > 1:
        things = clauses.phrase(sets[0], True).head(True)
        return f"{number(rivals)} {things} could be meant, and the likeliest was used"
    return f"the {clauses.phrase(sets[0], False).head(False)} is uncertain"


def failure(reader: Reader) -> str:
    """Why there is no answer."""
    trace = reader.trace
    failed = next((step for step in trace.steps if step.status == "failed" and not step.absent), None)
    cause = ((failed and failed.error) or trace.error or "").strip().partition("\n")[0]
    if failed and failed.meaning.kind == "refusal" and cause:
        return clipped(cause, 300)
    if trace.status == "ok":
        return "the program was planned but not run"
    unrun = all(step.status == "skipped" for step in trace.steps)
    if trace.status == "unsure" and unrun and trace.plan and trace.plan.misfits:
        return "nothing was done, because the request was not fully understood"
    if trace.status == "unsure":
        lead = "the question cannot be answered"
    else:
        lead = (
            f"the run failed in {quoted(failed.module)}"
            if failed and not failed.operator
            else "the run failed"
        )
    return f"{lead}: {uncapitalised(clipped(cause, 300))}" if cause else lead
