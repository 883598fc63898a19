"""Runs a program's steps on demand, from the result backwards."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import VisprogError
from ..language import Program, Step
from ..registry import Registry
from ..values import Domain, Image, Objects, Scene, Uncertain
from .caching.codec import fingerprint
from .caching.step_cache import WORTH_STORING, StepCache
from .caching.step_keys import step_keys
from .calls import call_module
from .context import StepContext
from .models.models import Models, NeedsModel
from .operations import Evaluator
from .records import Execution, Outcome, Override, Record, Reversal


@dataclass(frozen=True)
class Interpreter:
    registry: Registry
    models: Models
    domain: Domain | None = None

    def execute(
        self,
        program: Program,
        images: Mapping[str, Image],
        *,
        scene: Scene | None = None,
        overrides: Mapping[str, Override] | None = None,
        reversals: Sequence[Reversal] = (),
        earlier: Execution | None = None,
        frozen: bool = False,
        on_step: Callable[[Outcome], None] | None = None,
    ) -> Execution:
        """Run `program`. A failure is recorded in the result, not raised.

        A step that `earlier` already computed from the same values is not run again. A `frozen` run is
        a what-if: it raises NeedsModel rather than call a model or a module that is not safe to replay.
        """
        execution = Execution(program, images, scene, overrides or {}, tuple(reversals))
        run = _Run(self, execution, earlier, frozen)
        pending = [program.result] if program.result in program.by_name else []
        while pending and not execution.error:
            try:
                outcome = run.reverse(run.perform(program.by_name[pending[-1]]))
            except _Pending as need:  # no recursion, so a long chain of steps cannot overflow the stack
                pending.append(need.name)
                continue
            execution.outcomes[pending.pop()] = outcome
            execution.error = outcome.error
            if on_step:
                on_step(outcome)
        return execution


class _Pending(Exception):
    def __init__(self, name: str) -> None:
        self.name = name


class _Run:
    def __init__(
        self, interpreter: Interpreter, execution: Execution, earlier: Execution | None, frozen: bool
    ) -> None:
        self.interpreter, self.execution, self.frozen = interpreter, execution, frozen
        self.keys = self.step_keys()
        done = [outcome for outcome in earlier.outcomes.values() if not outcome.error] if earlier else []
        self.reusable = {outcome.key: outcome.unreversed or outcome for outcome in done}
        self.used: list[str] = []

    def step_keys(self) -> dict[str, str]:
        execution = self.execution
        changes = {
            name: fingerprint(change.value, placed=True) for name, change in execution.overrides.items()
        }
        for r in execution.reversals:
            changes[r.step] = repr((changes.get(r.step), r.change, r.item and r.item.id, r.value))
        return step_keys(execution.program, execution.images, changes)

    def fetch(self, name: str) -> Any:
        if name in self.execution.program.by_name:
            if name not in self.execution.outcomes:
                raise _Pending(name)
            self.used.append(name)
        return self.execution.value_of(name)

    def perform(self, step: Step) -> Outcome:
        key, override = self.keys[step.name], self.execution.overrides.get(step.name)
        self.used = []
        if override and override.stale:
            fresh = self.compute(step, key)
            value = override.value if fresh.error else override.amend(fresh.value)
            override = replace(override, value=value, stale=False)
            self.execution.overrides = {**self.execution.overrides, step.name: override}
            self.keys = self.step_keys()
            return replace(fresh, value=value, override=override, error=None)
        if not override and key not in self.reusable:
            return self.compute(step, key)
        for name in step.needs:  # they cost nothing, and the trace should still show them
            if self.keys[name] in self.reusable or name in self.execution.overrides:
                self.fetch(name)
        if override:
            return Outcome(step, key, override.value, override=override)
        return replace(self.reusable[key], step=step, seconds=0.0, cached=not step.operator)

    def compute(self, step: Step, key: str) -> Outcome:
        evaluator = Evaluator(self.fetch)
        context = StepContext(
            self.interpreter.models, self.interpreter.domain, self.execution.scene, self.frozen
        )
        started, cached = time.perf_counter(), False
        try:
            if step.operator:
                value = evaluator.operate(step.module, [argument for _, argument in step.arguments])
                assumed = {}
            else:
                values = {name: evaluator.value(argument) for name, argument in step.arguments}
                value, cached = self.call(step, values, context)
                assumed = self.assumptions(step, values, value)
        except VisprogError as error:
            return Outcome(step, key, None, time.perf_counter() - started, record=context.record, error=error)
        premises = self.inherited() | assumed | {key: evaluator.assumed}
        value = value if isinstance(value, Image | Objects) else Uncertain.of(value)
        doubts = {premise: p for premise, p in premises.items() if p < 1}
        return Outcome(step, key, value, time.perf_counter() - started, doubts, context.record, cached)

    def inherited(self) -> dict[str, float]:
        return {k: p for name in self.used for k, p in self.execution.outcomes[name].premises.items()}

    def reverse(self, outcome: Outcome) -> Outcome:
        """With this run's reversals. They apply to what the step has just given, so none can go stale."""
        value = outcome.value
        for reversal in self.execution.reversals:
            if reversal.step == outcome.step.name and not outcome.error:
                value = reversal.apply(value)
        return outcome if value is outcome.value else replace(outcome, value=value, unreversed=outcome)

    def call(self, step: Step, values: Mapping[str, Any], context: StepContext) -> tuple[Any, bool]:
        module = self.interpreter.registry.modules[step.module]
        if self.frozen:
            if not module.replay:
                raise NeedsModel
            return call_module(module, values, context, step.type), False
        cache = StepCache(self.interpreter.models, module, values, context)
        stored: tuple[Any, Record] | None = cache.get()
        if stored:
            value, context.record = stored
            return value, True
        started = time.perf_counter()
        value = call_module(module, values, context, step.type)
        if not module.replay or context.record.roles or time.perf_counter() - started > WORTH_STORING:
            cache.put(value, context.record)
        return value, False

    def assumptions(self, step: Step, values: Mapping[str, Any], result: Any) -> dict[str, float]:
        """The arguments whose doubt the module could not carry in its result, and their probabilities."""
        signature = self.interpreter.registry.signatures[step.module]
        assumed = {}
        for parameter in signature.parameters:
            value = values.get(parameter.name)
            if isinstance(value, Objects):
                carried = not parameter.single and isinstance(result, Objects | Uncertain)
            else:
                carried = parameter.uncertain or not isinstance(value, Uncertain)
            if value is not None and not carried:
                source = getattr(dict(step.arguments)[parameter.name], "name", None)
                assumed[f"value of {self.keys.get(source or step.name)}"] = value.probability
        return assumed
