"""The engine: one set of settings, with its plug-ins and models, that plans and runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..errors import BackendError, InputError
from ..language import Program, compile_program
from ..limits import MAX_VOTES
from ..planner import Library, Plan, Planner, checked_question, load_domain
from ..registry import Backend, Module, Registry
from ..runtime import (
    Execution,
    Interpreter,
    Models,
    Outcome,
    find_weakest,
    model_records,
    plan_overrides,
    settle,
)
from ..runtime.context import StepContext
from ..runtime.models.clock import Clock
from ..settings import Settings
from ..trace import StepRecord, Trace
from ..trace.pictures import PICTURE_SIZE
from ..values import Image, ImageSource, Scene
from .follow_ups import earlier_exchange
from .inputs import check_image_count, check_scene, open_inputs
from .recorder import Recorder
from .recording import write_trace
from .result import Result
from .voting import elect, require_confidence

OnStep = Callable[[StepRecord], None]


class Engine:
    """Keep one for many questions: its models stay loaded.

    Bad input raises InputError; a failed run is a Result.
    """

    picture_size = PICTURE_SIZE  # the longer side of the pictures in its traces

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        modules: Iterable[Module | Backend] = (),
        backends: Mapping[str, Any] | None = None,
        **given: Any,
    ) -> None:
        """`given` goes to `Settings.load`. `modules` adds declarations; `backends`, ready models by role."""
        if settings and given:
            raise InputError(f"Give either settings or {', '.join(given)}, not both.")
        self.settings = settings or Settings.load(**given)
        self.registry = Registry.load(self.settings.plugins)
        for item in modules:
            self.registry.add(item)
        self.domain = load_domain(self.settings.domain) if self.settings.domain else None
        self.library = Library(self.registry, self.domain, self.settings.examples)
        self.models = Models(self.settings, self.registry, self.domain, backends)
        self.interpreter = Interpreter(self.registry, self.models, self.domain)

    @cached_property
    def planner(self) -> Planner:
        models, role = self.models, self.models.planning_role
        cache = models.disk if models.caching and role not in models.given else None
        llm: Any = getattr(StepContext(models, self.domain, None), role)
        return Planner(self.registry, self.library, llm, cache, models.key(role), role, models.unavailable)

    def prepare(self) -> None:
        """Load the planner's model, and have it encode now what it would otherwise encode on first use."""
        self.planner.prepare(self.models.backend(self.models.planning_role))

    def check(self, program: str, images: int | None = None) -> Program:
        """Compile a program's text, or raise ProgramError. No model loads."""
        if not isinstance(program, str):
            raise InputError(f"A program is text, not {type(program).__name__}. Read the file first.")
        return compile_program(program, self.registry.signatures, images)

    def plan(
        self,
        question: str,
        images: int = 1,
        *,
        method: str = "program",
        candidates: Sequence[str] = (),
        sample: int = 0,
        after: Result | None = None,
    ) -> Plan:
        check_image_count(images)
        if method != "program" or candidates:
            return self.planner.fixed(method, question, images, candidates)
        loading = self.models.load_seconds
        earlier = earlier_exchange(after, self.registry.signatures) if after else None
        plan = self.planner.plan(question, images, sample, earlier)
        return replace(plan, seconds=plan.seconds - (self.models.load_seconds - loading))

    def ask(
        self,
        question: str,
        *images: ImageSource | Image,
        method: str = "program",
        candidates: Sequence[str] = (),
        votes: int = 1,
        scene: Scene | None = None,
        after: Result | None = None,
        on_plan: Callable[[Plan], None] | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """Plan and run. With `after`, follow up on that result, its images and its corrections."""
        question = checked_question(question)
        if not 1 <= votes <= MAX_VOTES:
            raise InputError(f"The number of votes must be from 1 to {MAX_VOTES}, not {votes}.")
        earlier = after.execution if after else None
        if after and not earlier:
            raise InputError("The earlier question has no program to follow up on. Ask it again.")
        if earlier and images:
            raise InputError("A follow-up is about the earlier images. Give no others.")
        inputs, scene = (earlier.images, earlier.scene) if earlier else (open_inputs(images), scene)
        check_scene(scene, inputs)
        clock, results = Clock(self.models), []
        with self.models.remembering():
            for sample in range(votes if method == "program" else 1):
                try:
                    plan = self.plan(
                        question,
                        len(inputs),
                        method=method,
                        candidates=candidates,
                        sample=sample,
                        after=after,
                    )
                except BackendError as error:
                    return self._unplanned(question, inputs, error)
                if on_plan:
                    on_plan(plan)
                results.append(self.execute(plan, inputs, scene=scene, earlier=earlier, on_step=on_step))
        result = elect(results, self.settings.min_confidence) if len(results) > 1 else results[0]
        result.trace.seconds = clock.read(sum(each.trace.seconds["plan"] for each in results))
        return result

    def run(
        self,
        program: str,
        *images: ImageSource | Image,
        scene: Scene | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """Run a program's text, with no planner."""
        check_image_count(len(images))
        plan = Plan(self.check(program, len(images)))
        return self.execute(plan, open_inputs(images), scene=scene, on_step=on_step)

    def rerun(
        self,
        result: Result,
        overrides: Mapping[str, Any] | None = None,
        program: str | None = None,
        *,
        on_step: OnStep | None = None,
    ) -> Result:
        """`overrides` gives steps, by name, a new value or a Correction. Earlier corrections still hold."""
        earlier, trace = result.execution, result.trace
        if earlier is None:
            raise InputError("That run has no program to correct. Ask again, or run a program.")
        compiled = earlier.program if program is None else self.check(program, len(earlier.images))
        plan = Plan(compiled, trace.question, trace.method)
        new = self.execute(
            plan, earlier.images, scene=earlier.scene, earlier=earlier, overrides=overrides, on_step=on_step
        )
        new.trace.plan, new.trace.models = trace.plan, trace.models | new.trace.models
        new.trace.program_edited = trace.program_edited or compiled != earlier.program
        if not new.trace.program_edited:
            new.trace.notes = trace.notes
        return new

    def execute(
        self,
        plan: Plan,
        inputs: Mapping[str, Image],
        *,
        scene: Scene | None = None,
        earlier: Execution | None = None,
        overrides: Mapping[str, Any] | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """Run a plan on images from `open_inputs`. This is how one plan serves many images."""
        if not plan.program.inputs <= inputs.keys():
            needed = "two images" if len(inputs) == 1 else "one image"
            raise InputError(f"The program is for {needed}, but it was given {len(inputs)}.")
        check_scene(scene, inputs)
        clock, recorder = Clock(self.models), Recorder(self.registry, self.picture_size)
        for image in inputs.values():
            recorder.image(image)

        def tell(outcome: Outcome) -> None:
            if on_step:
                on_step(recorder.step(outcome.step, outcome))

        changes = plan_overrides(earlier, plan.program, overrides or {}) if earlier else {}
        with self.models.remembering():
            execution = self.interpreter.execute(
                plan.program, inputs, scene=scene, overrides=changes, earlier=earlier, on_step=tell
            )
            execution = settle(self.interpreter, execution)
            execution.weakest = find_weakest(self.interpreter, execution)
        trace = write_trace(plan, execution, recorder, self.models, self.domain)
        require_confidence(trace, self.settings.min_confidence)
        trace.seconds = clock.read(0.0)
        trace.seconds |= {
            "plan": round(plan.seconds, 4),
            "total": round(trace.seconds["total"] + plan.seconds, 4),
        }
        return Result(trace, self, execution, execution.error)

    def _unplanned(self, question: str, inputs: Mapping[str, Image], error: BackendError) -> Result:
        recorder = Recorder(self.registry, self.picture_size)
        trace = Trace(
            question=question,
            status="error",
            error=str(error),
            inputs={name: recorder.image(image) for name, image in inputs.items()},
            pictures=recorder.pictures,
            models=model_records(self.models, ["llm"]),
        )
        return Result(trace, self, None, error)
