"""Computing one step from the values that it needs."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import Absent, StepError, Unsure, VisprogError
from ..language import Body, Constant, Ref, Step
from ..language.operators import RECORD
from ..limits import MAX_LOOP_EDITS, MAX_LOOP_STEPS
from ..registry import Module
from ..values import Answers, Image, Images, Items, Objects, Type, Uncertain
from .caching.step_cache import WORTH_STORING, StepCache
from .calls import call_module
from .context import StepContext
from .execution import Execution, Outcome, Record, Round
from .gathering import Gatherer, RoundContext
from .keys import Keys
from .looping import Loop, Tie, unroll
from .models import Models, NeedsModel
from .operations import Evaluator
from .time_limit import within
from .video.call import VideoCall, video_of
from .video.lifting import call_on_video, takes_tracks

_VALUE_OF = "value of "  # before a key, it names the premise that the step's value is right


class Pending(Exception):
    """These steps must run first."""

    def __init__(self, *names: str) -> None:
        self.names = names


class TooMuchWork(StepError):
    """The loops of a run have passed a limit."""


class StepRunner:
    def __init__(
        self, run: Execution, earlier: Execution | None, models: Models, timeout: float | None, frozen: bool
    ) -> None:
        self.registry, self.models, self.timeout = models.registry, models, timeout
        self.execution, self.earlier, self.frozen = run, earlier, frozen
        self.keys, self.gatherer = Keys(run), Gatherer(models)
        self.premises: dict[str, float] = {}  # of the step that is being computed
        self._inherited: VisprogError | None = None
        self._work = self._edits = 0

    def has(self, name: str) -> bool:
        return name in self.execution.outcomes or name in self.execution.unreached

    def fetch(self, name: str) -> Any:
        """A value, or the error that stands in its place."""
        outcome = self._outcome(name)
        self.premises |= outcome.premises if outcome else {}
        return self.execution.value_of(name)

    def is_inherited(self, error: VisprogError) -> bool:
        """Whether the last step failed only because one that it needs had."""
        inherited, self._inherited = error is self._inherited, None
        return inherited

    def limited(self, work: Callable[[], Any], steps: int = 1) -> Any:
        return within(self.timeout and self.timeout * steps, work, self.models)

    def compute(self, step: Step) -> Outcome:
        key, evaluator, record = self.keys.key[step.name], Evaluator(self.fetch), Record()
        started, cached, self.premises = time.perf_counter(), False, {}
        try:
            if step.body:
                value = self._loop(step, step.body, evaluator, record)
            elif step.operator and step.module == RECORD:
                value = self._record(step, record)
            elif step.operator:
                value = evaluator.operate(step.module, [argument for _, argument in step.arguments])
            else:
                values = {name: evaluator.value(argument) for name, argument in step.arguments}
                context = self._context(step)
                record = context.record
                value, cached = self._call(step, values, context)
                record = context.record
                self._assume(step, values, value)
        except VisprogError as error:
            is_answer = step.name == self.execution.program.result
            if isinstance(error, Absent) and step.type is Type.TRUTH:
                value, self.premises = evaluator.deny(error), {}
            elif isinstance(error, Tie) and step.type is Type.TEXT and is_answer:
                value, self._inherited = error.answer, None
                record.notes.append(str(error))
            else:
                return Outcome(step, key, None, time.perf_counter() - started, record=record, error=error)
        if evaluator.absent:
            record.notes.append(f"{evaluator.absent} What is said of it is taken as false.")
        value = value if isinstance(value, Image | Images | Objects | Answers) else Uncertain.of(value)
        doubts = {premise: p for premise, p in (self.premises | {key: evaluator.assumed}).items() if p < 1}
        seconds = time.perf_counter() - started + self.gatherer.seconds.get(step.name, 0.0)
        return Outcome(step, key, value, seconds, doubts, record, cached, absent=evaluator.absent)

    def ready(self, trees: Sequence[Ref | Constant | None]) -> None:
        names = [tree.name for tree in trees if isinstance(tree, Ref) and tree.name in self.execution.steps]
        if missing := [name for name in names if not self.has(name)]:
            raise Pending(*missing)

    def read(self, each: Round, tree: Ref | Constant) -> tuple[Any, float]:
        """What a round takes as true of steps outside it is the whole loop's premise, and counts once."""
        if isinstance(tree, Constant):
            return Uncertain.of(tree.value), 1.0
        outcome, inner = self._outcome(tree.name), 1.0
        own = self._keys_within(each) if outcome and outcome.premises else set()
        for premise, p in outcome.premises.items() if outcome else ():
            if premise.removeprefix(_VALUE_OF) in own:
                inner *= p
            else:
                self.premises[premise] = p
        return self.execution.value_of(tree.name), inner

    def _keys_within(self, each: Round) -> set[str]:
        keys = {self.keys.key[name] for name in (each.name, *(step.name for step in each.steps))}
        inner = (nested for step in each.steps for nested in self.execution.rounds.get(step.name, ()))
        return keys.union(*map(self._keys_within, inner))

    def _outcome(self, name: str) -> Outcome | None:
        """None for an input or a loop's member."""
        if name not in self.execution.steps:
            return None
        if not self.has(name):
            raise Pending(name)
        outcome = self.execution.outcomes.get(name) or self.execution.unreached[name]
        if outcome.error:
            self._inherited = outcome.error
            raise outcome.error.with_traceback(None)
        return outcome

    def _loop(self, step: Step, body: Body, evaluator: Evaluator, record: Record) -> Any:
        execution, over = self.execution, evaluator.value(step.arguments[0][1])
        if step.name not in execution.rounds:
            rounds = unroll(step, body, over)
            self._spend(body, len(rounds))
            execution.rounds[step.name] = rounds
            for each in rounds:
                execution.members[each.name] = each.member
                self.keys.add_member(each.name, each.member)
                for inner in each.steps:
                    execution.steps[inner.name] = inner
                    self.keys.add(inner)
        loop = Loop(step, over, execution.rounds[step.name], self, record)
        value = loop.value()
        evaluator.assumed *= loop.assumed
        return value

    def _spend(self, body: Body, rounds: int) -> None:
        modules = (self.registry.modules[step.module] for step in body.steps if not step.operator)
        self._work += rounds * max(len(body.steps), 1)
        self._edits += rounds * sum(module.meaning.kind == "edit" for module in modules)
        if self._work > MAX_LOOP_STEPS:
            raise TooMuchWork(
                f"The loops would take more than {MAX_LOOP_STEPS:,} steps. Loop over fewer things."
            )
        if self._edits > MAX_LOOP_EDITS:
            raise TooMuchWork(
                f"The loops would make more than {MAX_LOOP_EDITS} edits. Edit all objects at once."
            )

    def _record(self, step: Step, record: Record) -> Answers:
        """Each answer has its own premises, and one about something absent does not spoil the others."""
        entries: dict[str, Uncertain[Any] | None] = {}
        unsure: list[Unsure] = []
        for name, argument in step.arguments:
            try:
                value = Evaluator(self.fetch).value(argument)
                entries[name] = value.scaled(math.prod(self.premises.values()))
            except Unsure as error:
                entries[name] = None
                unsure.append(error)
                record.notes.append(f'"{name}" has no answer. {error}')
            self.premises = {}
        if len(unsure) == len(entries):
            raise unsure[-1]
        return Answers(entries)

    def _context(self, step: Step) -> StepContext:
        execution = self.execution
        looped = step.name not in execution.program.by_name and not video_of(execution.images)
        waits = looped and self.registry.modules[step.module].replay and self.gatherer.may_wait(step.name)
        kind = RoundContext if waits and not self.frozen else StepContext
        context = kind(self.models, self.models.domain, execution.scene, self.frozen, execution.hiding)
        context.zones = execution.zones
        return context

    def _call(self, step: Step, values: Mapping[str, Any], context: StepContext) -> tuple[Any, bool]:
        module = self.registry.modules[step.module]
        try:
            if not self.frozen:
                return self._call_through_cache(module, values, context, step.type)
            if not module.replay or (video_of(values) and not takes_tracks(module)):
                return self._handed_on(step, values), False
            return call_module(module, values, context, step.type), False
        except Unsure as error:
            if not isinstance(error, Absent) and module.meaning.kind != "one":
                raise
            absence = Absent(str(error))
            absence.missed = max((v.missed for v in values.values() if isinstance(v, Objects)), default=0.0)
            raise absence from None

    def _call_through_cache(
        self, module: Module, values: Mapping[str, Any], context: StepContext, returns: Type
    ) -> tuple[Any, bool]:
        cache = StepCache(self.models, module, values, context)
        stored: tuple[Any, Record] | None = cache.get()
        if stored:
            value, context.record = stored
            return value, True
        started = time.perf_counter()
        if video := video_of(values):
            value = call_on_video(
                VideoCall(module, values, context, returns, self.models, video, self.limited)
            )
        else:
            value = self.limited(lambda: call_module(module, values, context, returns))
        if not module.replay or context.record.roles or time.perf_counter() - started > WORTH_STORING:
            cache.put(value, context.record)
        return value, False

    def _handed_on(self, step: Step, values: Mapping[str, Any]) -> Objects:
        """A what-if may not call this module. Having changed no verdict, it is taken to change none."""
        before = self.earlier.outcomes.get(step.name) if self.earlier else None
        if self.earlier and before and len(step.needs) == 1 and isinstance(before.own.value, Objects):
            given, gave = self.earlier.value_of(step.needs[0]), before.own.value
            now = next((value for value in values.values() if isinstance(value, Objects)), None)
            if now is not None and isinstance(given, Objects) and _verdicts(given) == _verdicts(gave):
                return now
        raise NeedsModel

    def _assume(self, step: Step, values: Mapping[str, Any], result: Any) -> None:
        """An argument whose doubt the module could not carry in its result becomes a premise."""
        for parameter in self.registry.signatures[step.module].parameters:
            value = values.get(parameter.name)
            if isinstance(value, Objects):
                carried = not parameter.single and isinstance(result, Objects | Uncertain | Answers)
            elif parameter.grouped:
                carried = isinstance(value, Items | Answers)
            else:
                carried = parameter.uncertain or isinstance(value, Image)
            if value is not None and not carried:
                source = getattr(dict(step.arguments)[parameter.name], "name", step.name)
                self.premises[_VALUE_OF + self.keys.key[source]] = value.probability


def _verdicts(objects: Objects) -> dict[str, tuple[str, float, bool]]:
    return {item.id: (item.label, item.score, item.kept) for item in objects.candidates}
