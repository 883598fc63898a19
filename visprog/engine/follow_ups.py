"""What a follow-up question can refer to."""

from collections.abc import Mapping
from dataclasses import replace

from ..language import Signature, format_expression
from ..planner import Earlier
from ..values import Objects
from .result import Result


def earlier_exchange(result: Result, signatures: Mapping[str, Signature]) -> Earlier | None:
    """The question and program of `result`, and the object sets nearest to its answer."""
    if result.execution is None:
        return None
    program, outcomes = result.execution.program, result.execution.outcomes
    pending, sets = [program.result], []
    while pending:
        name = pending.pop(0)
        if name in outcomes and isinstance(outcomes[name].value, Objects):
            sets.append(format_expression(replace(program, result=name), signatures))
        elif name in program.by_name:
            pending += [need for need in program.by_name[name].needs if need not in pending]
    if not sets:
        return None
    text = format_expression(program, signatures)
    those = " | ".join(f"({each})" if " if " in each else each for each in dict.fromkeys(sets))
    return Earlier(result.trace.question or "Run this.", text, those)
