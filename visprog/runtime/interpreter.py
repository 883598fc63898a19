"""Runs a program's steps on demand, from the result backwards."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import StepError, StepTimeout, Unsure, VisprogError
from ..language import Program, Step
from ..registry import Module, Registry
from ..values import Domain, Image, Scene, Zone
from .execution import Execution, Outcome, Override, Reversal
from .gathering import Deferred
from .models import Models
from .steps import Pending, StepRunner, TooMuchWork

OnOutcome = Callable[[Outcome, Execution], None]


@dataclass
class Interpreter:
    registry: Registry
    models: Models
    domain: Domain | None = None
    step_timeout: float | None = None  # seconds

    def execute(
        self,
        program: Program,
        images: Mapping[str, Image],
        *,
        scene: Scene | None = None,
        zones: Mapping[str, Zone] | None = None,
        overrides: Mapping[str, Override] | None = None,
        reversals: Sequence[Reversal] = (),
        earlier: Execution | None = None,
        frozen: bool = False,
        on_step: OnOutcome | None = None,
    ) -> Execution:
        """Run `program`. A failure is recorded in the result, not raised.

        A step that `earlier` already computed from the same values is not run again, and its zones hold
        unless others are given. A `frozen` run is a what-if: it raises NeedsModel rather than call a model
        or a module that is not safe to replay.
        """
        hiding = any(each.meaning.hides for each in self.modules_in(program.steps))
        execution = Execution(program, images, scene, overrides or {}, tuple(reversals), hiding)
        execution.zones = earlier.zones if zones is None and earlier else zones or {}
        execution.zoned = frozenset(name for name, each in self.registry.modules.items() if not each.cache)
        earlier = earlier if earlier and earlier.hiding == hiding else None  # searches differ when hiding
        timeout = None if frozen else self.step_timeout
        runner = StepRunner(execution, earlier, self.models, timeout, frozen)
        _Run(runner, on_step).finish()
        return execution

    def modules_in(self, steps: Sequence[Step]) -> Iterator[Module]:
        """Those that the steps call, in loops too."""
        for step in steps:
            if step.body:
                yield from self.modules_in(step.body.steps)
            elif not step.operator:
                yield self.registry.modules[step.module]


def _is_fatal(error: VisprogError | None) -> bool:
    """Whether it ends the run at once. Any other error goes to the steps that need the failed one."""
    return isinstance(error, StepTimeout | TooMuchWork) or not isinstance(error, Unsure | StepError | None)


class _Run:
    """Decides which step is next, and whether a step runs, is reused, or gives way to a person's value."""

    def __init__(self, runner: StepRunner, on_step: OnOutcome | None) -> None:
        earlier = runner.earlier
        self.runner, self.execution, self.keys, self.on_step = runner, runner.execution, runner.keys, on_step
        before = [*earlier.outcomes.values(), *earlier.unreached.values()] if earlier else []
        self.seen = {outcome.identity for outcome in before if not _is_fatal(outcome.own.error)}
        self.reusable = {
            own.key: own
            for own in (outcome.own for outcome in (earlier.outcomes.values() if earlier else ()))
            if not own.step.operator and not own.override and isinstance(own.error, Unsure | None)
        }

    def finish(self) -> None:
        execution = self.execution
        for goal in (execution.program.result, execution.program.picture):
            if goal in execution.steps and goal:
                self.reach(goal)
        failed = (name for name, outcome in execution.outcomes.items() if outcome.error is execution.error)
        execution.failed = next(failed, None) if execution.error else None

    def reach(self, goal: str) -> None:
        execution, gatherer = self.execution, self.runner.gatherer
        while not self.runner.has(goal) and not execution.error:
            self.advance(goal)
            if gatherer.waiting and not execution.error:
                step = execution.steps[next(iter(gatherer.waiting))]
                try:
                    gatherer.flush(self.runner.limited)
                except StepTimeout as error:
                    self.keep(Outcome(step, self.keys.key[step.name], None, error=error))
        if not execution.error:
            execution.error = (execution.outcomes.get(goal) or execution.unreached[goal]).error

    def advance(self, goal: str) -> None:
        """Run all that can be run without waiting for a batch. With no recursion, no chain is too long."""
        gatherer, pending = self.runner.gatherer, [goal]
        stopped: set[str] = set()
        while pending and not self.execution.error and not gatherer.full:
            name = pending[-1]
            if name not in stopped and not self.runner.has(name):
                try:
                    self.keep(self.perform(self.execution.steps[name]))
                except Pending as need:
                    if startable := [each for each in reversed(need.names) if each not in stopped]:
                        pending += startable
                        continue
                    stopped.add(name)
                except Deferred as call:
                    gatherer.waiting[name] = call
                    stopped.add(name)
            pending.pop()

    def keep(self, outcome: Outcome) -> None:
        execution, name = self.execution, outcome.step.name
        outcome = replace(outcome, identity=self.keys.identity[name])
        if outcome.error and self.runner.is_inherited(outcome.error):
            execution.unreached[name] = outcome
            return
        execution.outcomes[name] = outcome
        if _is_fatal(outcome.error):
            execution.error = outcome.error
        if self.on_step and name in execution.program.by_name:
            self.on_step(outcome, execution)

    def perform(self, step: Step) -> Outcome:
        key, override = self.keys.key[step.name], self.execution.overrides.get(self.keys.identity[step.name])
        if override and override.value is not None:
            self.show_needs(step)
            return Outcome(step, key, override.value, override=override)
        if key in self.reusable:
            self.show_needs(step)
            own = replace(self.reusable[key], step=step, seconds=0.0, cached=True)
        else:
            own = self.runner.compute(step)
        if override and override.blank is not None:
            value = override.amend(override.blank if own.error else own.value, self.execution.hiding)
            return replace(own, value=value, override=override, error=None, premises={}, unchanged=own)
        # Reversals apply to what the step has just given, so none can go stale.
        value = own.value
        for reversal in self.execution.reversals:
            if reversal.step == step.name and not own.error:
                value = reversal.apply(value)
        return own if value is own.value else replace(own, value=value, unchanged=own)

    def show_needs(self, step: Step) -> None:
        """Its value is known without them, but the trace should still hold those that ran before."""
        for name in step.needs:
            if self.keys.identity[name] in self.seen:
                with contextlib.suppress(Unsure, StepError):
                    self.runner.fetch(name)
