"""The whole trace of a run: its plan, its steps and the models that it used."""

import time

from ..language import Program
from ..planner import Plan
from ..runtime import Execution, Models, model_records
from ..trace.pictures import record_tracks
from ..trace.schema import Attempt, Message, PlanRecord, Trace
from .confidence import Curve, curve_for
from .recorder import Recorder


class Clock:
    """Splits the time since it was made into loading models, planning and running."""

    def __init__(self, models: Models, spent: float = 0.0) -> None:
        self.models, self.loading, self.started = models, models.load_seconds, time.perf_counter() - spent

    def read(self, planning: float) -> dict[str, float]:
        total, load = time.perf_counter() - self.started, self.models.load_seconds - self.loading
        stages = {"load": load, "plan": planning, "run": max(total - load - planning, 0.0), "total": total}
        return {stage: round(seconds, 4) for stage, seconds in stages.items()}


def write_trace(plan: Plan, execution: Execution, recorder: Recorder, models: Models) -> Trace:
    domain = models.domain
    inputs = {name: recorder.image(image) for name, image in execution.images.items()}
    steps = [recorder.step(step, execution) for step in execution.program.steps]
    weakest = recorder.weakest(execution.weakest) if execution.weakest else None
    roles = ([plan.role] if plan.prompt else []) + [role for step in steps for role in step.roles]
    failed = next((inner for step in steps for inner in step.walk() if inner.name == execution.failed), None)
    error = str(execution.error or "")
    if failed and execution.status == "error" and failed.meaning.kind != "refusal":
        error = f"{error}\nIn step {failed.text}"
    result = execution.outcomes.get(execution.program.result)
    answered = result and result.override and result.override.value is not None  # by a person, not the plan
    confidence = execution.confidence
    curve = curve_for(execution, models, steps) if plan.method == "program" else Curve()
    return Trace(
        question=plan.question,
        method=plan.method,
        status=execution.status,
        answer=execution.answer,
        confidence=confidence and round(curve(confidence, 1.0 if answered else plan.confidence), 4),
        error=error or None,
        notes=list(dict.fromkeys([*plan.notes, *(f"Not understood: {each}" for each in plan.misfits)])),
        program=execution.program.source,
        result=execution.program.result,
        picture=execution.program.picture,
        steps=steps,
        inputs=inputs,
        plan=plan_record(plan),
        weakest=weakest,
        models=model_records(models, roles),
        domain=domain.name if domain else None,
        attributes={a.name: list(a.values) for a in domain.attributes} if domain else {},
        nouns=list(domain.nouns) if domain else [],
        oracle=execution.scene is not None,
        pictures=recorder.pictures,
        masks=recorder.masks,
        tracks=record_tracks(recorder.tracked.values(), strips=not execution.hiding),
        zones={name: list(zone.points) for name, zone in execution.zones.items()},
    )


def plan_record(plan: Plan) -> PlanRecord | None:
    prompt = plan.prompt
    if prompt is None and not (plan.source or plan.misfits or plan.confidence < 1):
        return None
    return PlanRecord(
        prompt=[Message.model_validate(message) for message in prompt.messages()] if prompt else [],
        attempts=[
            Attempt(reply=reply.encode(errors="replace").decode(), error=e) for reply, e in plan.attempts
        ],
        fallback=plan.fallback,
        cached=plan.cached,
        probability=None if plan.probability is None else min(round(plan.probability, 4), 1.0),
        confidence=round(plan.confidence, 4),
        misfits=list(plan.misfits),
        source=plan.source,
    )


def plan_from_record(
    program: Program, question: str | None, record: PlanRecord | None, method: str = "program"
) -> Plan:
    """A stored plan, as far as it bears on a run: how well its program fits the question."""
    if record is None:
        return Plan(program, question, method)
    misfits = tuple(record.misfits)
    return Plan(
        program, question, method, misfits=misfits, source=record.source, confidence=record.confidence
    )
