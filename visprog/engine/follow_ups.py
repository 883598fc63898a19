"""What a follow-up question can refer to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..explanations import explained
from ..language import Program, Ref, Signature, Step, format_expression
from ..language.operators import EACH, SELECT
from ..planner import Earlier
from ..runtime import Execution
from ..trace.schema import CorrectionRecord
from ..values import Objects, Type
from .history import Turn, inherited_turn
from .result import Result


def earlier_exchange(result: Result, signatures: Mapping[str, Signature]) -> Earlier | None:
    """The question, program and edited picture of `result`, and the object sets nearest to its answer."""
    execution = result.execution
    if execution is None:
        return None
    program = execution.program
    sets = dict.fromkeys(format_expression(each, signatures) for each in _subjects(execution))
    those = " | ".join(f"({each})" if " else " in each else each for each in sets)
    question = explained(result.trace).question or "Run this."
    return Earlier(question, format_expression(program, signatures), those, last_edit(result, signatures))


def last_edit(result: Result, signatures: Mapping[str, Signature]) -> str:
    """The program of the conversation's last edited picture, even if questions have come since."""
    edit = _own_edit(result.execution)
    return format_expression(edit, signatures) if edit else result.trace.last_edit


def last_edit_corrections(result: Result) -> list[CorrectionRecord]:
    """For the trace of a follow-up, whose own program may lack the steps that were corrected."""
    if not _own_edit(result.execution):
        return result.trace.last_edit_corrections
    changes = inherited_turn(result.execution).changes
    return Turn(changes, result.program).records(0) if changes else []


def _own_edit(execution: Execution | None) -> Program | None:
    edit = execution and execution.steps.get(execution.program.edit or "")
    if not (execution and edit) or execution.error or execution.chosen_inputs is not None:
        return None
    return Program(execution.program.steps, edit.name, edit.type)


def _subjects(execution: Execution) -> Iterator[Program]:
    """A program for each set of objects that the answer is about."""
    program = replace(execution.program, picture=None)
    pending = [program.result]
    for name in pending:
        step, outcome = program.by_name.get(name), execution.outcomes.get(name)
        if outcome and isinstance(outcome.value, Objects):
            yield replace(program, result=name, type=Type.OBJECTS)
        elif step and name in execution.rounds and (loops := _as_objects(step, execution)):
            for loop in loops:
                steps = tuple(loop if each is step else each for each in program.steps)
                yield replace(program, steps=steps, result=name, type=Type.OBJECTS)
        elif step:
            needs = step.needs[:1] if step.body else step.needs
            if step.type is Type.IMAGE:  # of several edits, "them" means the objects of the last
                needs = (
                    tuple(
                        n for n in needs if n in program.by_name and program.by_name[n].type is not Type.IMAGE
                    )
                    or needs
                )
            pending += [need for need in needs if need not in pending]


def _as_objects(loop: Step, execution: Execution) -> list[Step]:
    """The loop rewritten to give the objects that passed its test, or those that it found in each image."""
    body, (over, source) = loop.body, loop.arguments[0]
    assert body

    def giving(name: str, symbol: str) -> Step:
        arguments = ((over, source), ("body", replace(body, value=Ref(name))))
        return replace(loop, module=symbol, arguments=arguments, type=Type.OBJECTS)

    if any(isinstance(each.member, Objects) for each in execution.rounds[loop.name]):
        return [giving(body.variable, SELECT)] if body.test else []
    pending = [end.name for end in (body.value, body.test) if isinstance(end, Ref)]
    found = []
    for name in pending:
        if step := body.by_name.get(name):
            if step.type is Type.OBJECTS:
                found.append(giving(name, EACH))
            else:
                pending += [need for need in step.needs if need not in pending]
    return found
