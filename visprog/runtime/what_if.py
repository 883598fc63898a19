"""Runs with some verdicts reversed. They call no model, so they cost next to nothing.

They serve twice: to show the objects behind the most probable answer, and to find the weakest step.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..language.operators import SELECT
from ..values import Answers, Images, Items, Objects, Uncertain
from .execution import Execution, Outcome, Reversal, Weakest
from .interpreter import Interpreter
from .models import NeedsModel

_WEAKEST_TRIES = 12
_SETTLE_TRIES = 80
_STEPS_TO_TRY = 30_000  # in all the what-ifs of one search, so a run with long loops tries fewer
_WORTH_TRYING = 0.002
_CLOSE = 0.15  # a verdict is reversed for good only if the opposite is at least this probable


def settle(interpreter: Interpreter, execution: Execution) -> Execution:
    """The run whose answer is the most probable one.

    Three candidates at 0.4 each are all rejected, yet "at least one" is likelier than not. The verdicts
    nearest to 0.5 are then reversed until the objects shown agree with that answer. Scores never change.
    If no close verdicts give that answer, the run stays as it is.
    """
    result = execution.value
    if not isinstance(result, Uncertain) or not result.runner_up or result.runner_up[1] <= result.probability:
        return execution
    target = result.runner_up[0]

    def reaches(run: Execution | None) -> bool:
        return run is not None and not run.error and run.value.value == target

    settled = next(filter(reaches, _likeliest_runs(interpreter, execution)), None)
    if settled is None:
        return execution
    # The last object was needed; an earlier one may have been idle. Its verdicts all go back at once.
    for idle in [r.item.id for r in settled.reversals[-2::-1] if r.item]:
        fewer = _try(interpreter, settled, [r for r in settled.reversals if r.item and r.item.id != idle])
        settled = fewer if fewer and reaches(fewer) else settled
    for name in settled.outcomes.keys() & execution.outcomes.keys():
        own = execution.outcomes[name]
        settled.outcomes[name] = replace(settled.outcomes[name], seconds=own.seconds, cached=own.cached)
    return settled


def find_weakest(interpreter: Interpreter, execution: Execution) -> Weakest | None:
    if execution.error or not isinstance(execution.value, Uncertain | Objects | Answers | Images):
        return None
    # What a step could not judge comes first: if the answer hangs on that, the run is unsure.
    open_ = {(name, d.item.id) for name, each in execution.outcomes.items() for d in each.record.doubts}
    reversals = sorted(
        _reversals(interpreter, execution), key=lambda r: not (r.item and (r.step, r.item.id) in open_)
    )
    for reversal in reversals[: _tries(execution, _WEAKEST_TRIES)]:
        run = _try(interpreter, execution, [*execution.reversals, reversal])
        if run and run.status != "error" and run.answer != execution.answer:
            return Weakest(reversal, run.answer)
    return None


def _likeliest_runs(interpreter: Interpreter, execution: Execution) -> Iterator[Execution]:
    """Runs with ever less probable sets of close verdicts reversed."""
    queue: list[tuple[float, int, Execution, Reversal]] = []
    seen: set[frozenset[tuple[str, str]]] = set()
    order = itertools.count()

    def extend(run: Execution, cost: float) -> None:
        made = {(r.step, r.item.id): r.change for r in run.reversals if r.item}
        # Only the likeliest of each step and direction, or the search would drown among equal candidates.
        offered = set()
        for reversal in _reversals(interpreter, run):
            if not reversal.item or reversal.change == "choose" or reversal.probability <= _CLOSE:
                continue
            if run.outcomes[reversal.step].value.pooled:  # its doubts are one doubt, which never adds up
                continue
            undoes = any(id_ == reversal.item.id and c != reversal.change for (_, id_), c in made.items())
            state = frozenset([*made, (reversal.step, reversal.item.id)])
            if not undoes and (reversal.step, reversal.change) not in offered:
                offered.add((reversal.step, reversal.change))
                if state not in seen:
                    seen.add(state)
                    surprise = -math.log(reversal.probability)
                    heapq.heappush(queue, (cost + surprise, next(order), run, reversal))

    extend(execution, 0.0)
    for _ in range(_tries(execution, _SETTLE_TRIES)):
        if not queue:
            return
        cost, _, before, reversal = heapq.heappop(queue)
        if run := _try(interpreter, before, [*before.reversals, reversal]):
            yield run
            extend(run, cost)


def _try(interpreter: Interpreter, execution: Execution, reversals: Sequence[Reversal]) -> Execution | None:
    try:
        return interpreter.execute(
            execution.program,
            execution.images,
            scene=execution.scene,
            overrides=execution.overrides,
            reversals=reversals,
            earlier=execution,
            frozen=True,
        )
    except NeedsModel:
        return None


def _tries(execution: Execution, most: int) -> int:
    return min(most, max(_STEPS_TO_TRY // max(len(execution.steps), 1), 2))


def _reversals(interpreter: Interpreter, execution: Execution) -> list[Reversal]:
    found = [
        reversal
        for outcome in execution.outcomes.values()
        if (not outcome.step.operator or outcome.step.module == SELECT)
        and not outcome.override
        and not outcome.absent
        for reversal in _own_verdicts(interpreter, execution, outcome)
        if reversal.probability > _WORTH_TRYING
    ]
    return sorted(found, key=lambda reversal: -reversal.probability)


def _own_verdicts(interpreter: Interpreter, execution: Execution, outcome: Outcome) -> Iterator[Reversal]:
    """What this step decided itself, as opposed to what it passed on."""
    name, value = outcome.step.name, outcome.value
    inputs = [execution.outcomes[need].value for need in outcome.step.needs if need in execution.outcomes]
    module = None if outcome.step.operator else interpreter.registry.modules[outcome.step.module]
    sets = [item for item in inputs if isinstance(item, Objects)]
    if isinstance(value, Uncertain):
        derived = any(isinstance(item, Objects | Uncertain) for item in inputs) and not outcome.record.roles
        if value.runner_up and not derived and not isinstance(value, Items):
            yield Reversal(name, "value", None, *value.runner_up)
    elif isinstance(value, Objects) and module and module.meaning.kind == "one" and sets and len(value):
        best = sets[0].twin(value[0]) or value[0]
        for rival in [item for item in sets[0].candidates if item.id != best.id][:2]:
            odds = rival.score * (1.02 - best.score)
            share = odds / (odds + best.score * (1.02 - rival.score) + 1e-9)
            yield Reversal(name, "choose", rival, None, share)
    elif isinstance(value, Objects):
        for item in value.candidates:
            before = sets[0].twin(item) if sets else None
            if before is not None and not before.kept:
                continue
            p = min(item.score / before.score, 1.0) if before and before.score else item.score
            yield Reversal(name, "drop" if item.kept else "keep", item, None, 1 - p if item.kept else p)
