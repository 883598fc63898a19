"""The whole trace of a run: its plan, its steps and the models that it used."""

from ..planner import Plan
from ..runtime import Execution, Models, model_records
from ..trace.schema import Attempt, Message, PlanRecord, Trace
from ..values import Domain
from .recorder import Recorder


def write_trace(
    plan: Plan, execution: Execution, recorder: Recorder, models: Models, domain: Domain | None
) -> Trace:
    inputs = {name: recorder.image(image) for name, image in execution.images.items()}
    steps = recorder.steps(execution)
    weakest = recorder.weakest(execution.weakest) if execution.weakest else None
    roles = (["llm"] if plan.prompt else []) + [role for step in steps for role in step.roles]
    failed = next((step for step in steps if step.error), None)
    error = failed and failed.error
    if failed and execution.status == "error" and failed.meaning.kind != "refusal":
        error = f"{error}\nIn step {failed.text}"
    return Trace(
        question=plan.question,
        method=plan.method,
        status=execution.status,
        answer=execution.answer,
        confidence=None if execution.confidence is None else round(execution.confidence, 4),
        error=error or None,
        notes=list(plan.notes),
        program=execution.program.source,
        result=execution.program.result,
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
    )


def plan_record(plan: Plan) -> PlanRecord | None:
    prompt = plan.prompt
    if prompt is None:
        return None
    return PlanRecord(
        prompt=[Message.model_validate(message) for message in prompt.messages()],
        attempts=[
            Attempt(reply=reply.encode(errors="replace").decode(), error=e) for reply, e in plan.attempts
        ],
        fallback=plan.fallback,
        cached=plan.cached,
        probability=None if plan.probability is None else min(round(plan.probability, 4), 1.0),
    )
