"""The engine: one set of settings, with its plug-ins and models, that plans and runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..errors import BackendError, InputError, Unsure
from ..explanations import WHY, asked_why, explained, numbered
from ..language import Program, compile_program, input_names
from ..limits import MAX_IMAGES, MAX_VOTES
from ..planner import Library, Plan, Planner, checked_question, load_domain
from ..planner.library import EVIDENCE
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
from ..runtime.corrections import drop_corrections
from ..settings import Settings
from ..trace import StepRecord, Trace
from ..trace.pictures import PICTURE_SIZE
from ..trace.schema import Exchange, Original
from ..values import Image, ImageSource, Scene, Video
from ..values.video.footage import is_video
from ..values.zones import Zones, checked_zones
from .follow_ups import earlier_exchange, last_edit, last_edit_corrections
from .history import Turn, implied_turn, inherited_turn, stored_turns
from .recorder import Recorder
from .recording import Clock, plan_from_record, write_trace
from .result import Result, elect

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
        self.models = Models(self.settings, self.registry, self.domain, backends)
        self.library = Library(self.registry, self.domain, self.settings.examples, self.models.concepts)
        self.interpreter = Interpreter(self.registry, self.models, self.domain, self.settings.step_timeout)

    @cached_property
    def planner(self) -> Planner:
        models, role = self.models, self.models.planning_role
        cache = models.disk if models.caching and role not in models.given else None
        llm: Any = getattr(StepContext(models, self.domain, None), role)
        return Planner(self.registry, self.library, llm, cache, models.key(role), role, models.unavailable)

    def prepare(self) -> None:
        """Load the planner's model, and have it encode now what it would otherwise encode on first use."""
        self.planner.prepare(self.models.backend(self.models.planning_role))

    def open(self, sources: Sequence[ImageSource | Image]) -> dict[str, Image]:
        """The inputs of `execute`. Files are opened through the index, so their looks are kept."""
        check_image_count(len(sources))
        return open_inputs([each if is_video(each) else self.models.open(each) for each in sources])

    def check(self, program: str, images: int | None = None) -> Program:
        """Compile a program's text, or raise ProgramError. No model loads."""
        if not isinstance(program, str):
            raise InputError(f"A program is text, not {type(program).__name__}. Read the file first.")
        return compile_program(program, self.registry.signatures, images)

    def needs_video(self, program: Program) -> bool:
        """Whether it makes more sense of a whole video than of each frame: it edits, or is about time."""
        modules = self.interpreter.modules_in(program.steps)
        return any(each.video == "tracks" or each.meaning.kind == "edit" for each in modules)

    def plan(
        self,
        question: str,
        images: int = 1,
        *,
        method: str = "program",
        candidates: Sequence[str] = (),
        sample: int = 0,
        after: Result | None = None,
        still: bool = False,
    ) -> Plan:
        """`still` says that no input is a video."""
        check_image_count(images)
        if method != "program" or candidates:
            return self.planner.fixed(method, question, images, candidates)
        loading = self.models.load_seconds
        earlier = earlier_exchange(after, self.registry.signatures) if after else None
        plan = self.planner.plan(question, images, sample, earlier, still)
        return replace(plan, seconds=plan.seconds - (self.models.load_seconds - loading))

    def ask(
        self,
        question: str,
        *images: ImageSource | Image,
        method: str = "program",
        candidates: Sequence[str] = (),
        votes: int = 1,
        scene: Scene | None = None,
        zones: Zones | None = None,
        after: Result | None = None,
        on_plan: Callable[[Plan], None] | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """Plan and run. With `after`, follow up on that result, its images and its corrections.

        `zones` replace those of the settings, or of the result that is followed up.
        """
        question = checked_question(question)
        if not 1 <= votes <= MAX_VOTES:
            raise InputError(f"The number of votes must be from 1 to {MAX_VOTES}, not {votes}.")
        earlier = after.execution if after else None
        if after and not earlier:
            raise InputError("The earlier question has no program to follow up on. Ask it again.")
        if earlier and images:
            raise InputError("A follow-up is about the earlier images. Give no others.")
        inputs, scene = (earlier.images, earlier.scene) if earlier else (self.open(images), scene)
        _check_scene(scene, inputs)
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
                        still=not any(isinstance(each, Video) for each in inputs.values()),
                    )
                except BackendError as error:
                    return self._unplanned(question, inputs, error)
                if after and plan.program.result == EVIDENCE:
                    return replace(after, trace=asked_why(after.trace, question))
                if on_plan:
                    on_plan(plan)
                results.append(
                    self.execute(plan, inputs, scene=scene, zones=zones, earlier=earlier, on_step=on_step)
                )
        result = elect(results, self.settings.min_confidence) if len(results) > 1 else results[0]
        result.trace.seconds = clock.read(sum(each.trace.seconds["plan"] for each in results))
        if after:
            result.trace.inherited = inherited_turn(result.execution).records(0)
            result.trace.last_edit = last_edit(after, self.registry.signatures)
            result.trace.last_edit_corrections = last_edit_corrections(after)
            result.trace.earlier = [
                *after.trace.earlier,
                Exchange(question=after.trace.question, answer=after.answer),
            ]
        return result

    def run(
        self,
        program: str,
        *images: ImageSource | Image,
        scene: Scene | None = None,
        zones: Zones | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """Run a program's text, with no planner."""
        check_image_count(len(images))
        plan = Plan(self.check(program, len(images)))
        return self.execute(plan, self.open(images), scene=scene, zones=zones, on_step=on_step)

    def rerun(
        self,
        result: Result,
        overrides: Mapping[str, Any] | None = None,
        program: str | None = None,
        *,
        zones: Zones | None = None,
        on_step: OnStep | None = None,
    ) -> Result:
        """`overrides` gives steps, by name, a new value or a Correction. Earlier corrections still hold.

        `zones` replace the run's own. That is no correction, so `undo` leaves them.
        """
        earlier, trace = result.execution, explained(result.trace)
        if earlier is None:
            raise InputError("That run has no program to correct. Ask again, or run a program.")
        compiled = earlier.program if program is None else self.check(program, len(earlier.images))
        edited = compiled != earlier.program
        record = None if edited or trace.program_edited else trace.plan
        plan = plan_from_record(compiled, trace.question, record, trace.method)
        new = self.execute(
            plan,
            earlier.images,
            scene=earlier.scene,
            zones=zones,
            earlier=earlier,
            overrides=overrides,
            on_step=on_step,
        )
        notes = drop_corrections(earlier, new.execution) if edited and new.execution else trace.notes
        _inherit(new.trace, trace, notes)
        new.trace.program_edited = trace.program_edited or edited
        new.origin, new.turns = result.origin, result.turns
        new.trace.corrections, new.trace.original = trace.corrections, trace.original
        if overrides or edited:
            turn = Turn(dict(overrides or {}), compiled.source if edited else None)
            new.origin, new.turns = result.origin or result, (*result.turns, turn)
            new.trace.corrections = [*trace.corrections, *turn.records(len(result.turns))]
            new.trace.original = trace.original or Original.model_validate(trace, from_attributes=True)
        return new

    def undo(self, result: Result) -> Result:
        """The run as it was before its last correction."""
        if result.origin is None:
            raise InputError("That run has no correction to undo.")
        undone, zones = result.origin, result.trace.zones
        if undone.trace.zones != zones:
            undone = self.rerun(undone, zones=zones)
        for turn in result.turns[:-1]:
            undone = self.rerun(undone, turn.changes, turn.program)
        return undone

    def restore(self, trace: Trace, *images: ImageSource | Image, scene: Scene | None = None) -> Result:
        """A stored run as a live one: its first program run again, and then each of its corrections."""
        if trace.method == WHY and trace.earlier:
            about = self.restore(explained(trace), *images, scene=scene)
            return replace(about, trace=asked_why(about.trace, trace.question or ""))
        text = trace.original.program if trace.original else trace.program
        if not text:
            raise InputError("That run has no program to correct. Ask again, or run a program.")
        inputs, turns = self.open(images), stored_turns(trace.corrections)
        edits = any(turn.program is not None for turn in turns)
        edited_before = trace.program_edited and not edits  # by a release that kept no history
        record = None if edited_before else trace.plan
        plan = plan_from_record(self.check(text, len(inputs)), trace.question, record, trace.method)
        with self.models.remembering():
            result = self.execute(plan, inputs, scene=scene, zones=trace.zones or None)
            _inherit(result.trace, trace, [] if turns else trace.notes)
            result.trace.program_edited = edited_before
            for turn in stored_turns(trace.inherited):  # they hold here, but are not this run's to undo
                result = replace(self._replay(result, turn), origin=None, turns=())
                result.trace.corrections, result.trace.original = [], None
            for turn in stored_turns(trace.last_edit_corrections):  # for a later edit, which goes on from it
                edit = self.run(turn.program or "", *inputs.values(), scene=scene, zones=trace.zones or None)
                edit = self._replay(edit, Turn(turn.changes))
                assert result.execution and edit.execution
                result.execution.overrides = {**edit.execution.overrides, **result.execution.overrides}
            for step in () if turns or trace.inherited else trace.steps:  # a release kept only the outcome
                if step.corrected and result.execution:
                    result = self.rerun(result, implied_turn(step, result.execution, trace).changes)
            for turn in turns:
                result = self._replay(result, turn)
        result.trace.original = trace.original or result.trace.original
        result.trace.notes = list(dict.fromkeys([*trace.notes, *result.trace.notes]))
        return result

    def _replay(self, result: Result, turn: Turn) -> Result:
        """Other models may find other objects. What no longer applies is said, and the rest is kept."""
        assert result.execution
        turn, notes = turn.fitted(result.execution)
        try:
            result = self.rerun(result, turn.changes, turn.program)
        except InputError as error:
            notes.append(f"A person's correction could not be made again. {error}")
        result.trace.notes = [*result.trace.notes, *notes]
        return result

    def execute(
        self,
        plan: Plan,
        inputs: Mapping[str, Image],
        *,
        scene: Scene | None = None,
        zones: Zones | None = None,
        earlier: Execution | None = None,
        overrides: Mapping[str, Any] | None = None,
        on_step: OnStep | None = None,
        draw: bool = True,
    ) -> Result:
        """Run a plan on images from `open`. This is how one plan serves many images.

        Without `draw`, the trace's pictures stay blank until `Result.draw`, so no pixel need be read.
        """
        program = plan.program
        if not program.accepts(len(inputs)):
            needed = "one image" if program.accepts(1) else "two images"
            raise InputError(f"The program is for {needed}, but it was given {len(inputs)}.")
        _check_scene(scene, inputs)
        usual = earlier.zones if earlier else checked_zones(self.settings.zones)
        marked = usual if zones is None else checked_zones(zones)
        clock = Clock(self.models, spent=plan.seconds)
        recorder = Recorder(self.registry, self.picture_size if draw else 0)
        for image in inputs.values():
            recorder.image(image)

        def tell(outcome: Outcome, execution: Execution) -> None:
            if on_step:
                on_step(recorder.step(outcome.step, execution))

        changes, notes = (
            plan_overrides(earlier, program, overrides or {}, self.registry) if earlier else ({}, [])
        )
        if plan.misfits and program.edit:  # half an edit may pass for a whole one
            execution = Execution(
                program, inputs, scene, changes, zones=marked, error=Unsure(" ".join(plan.misfits))
            )
        else:
            with self.models.remembering():
                execution = self.interpreter.execute(
                    program,
                    inputs,
                    scene=scene,
                    zones=marked,
                    overrides=changes,
                    earlier=earlier,
                    on_step=tell,
                )
                execution = settle(self.interpreter, execution)
                execution.weakest = find_weakest(self.interpreter, execution)
        trace = write_trace(plan, execution, recorder, self.models)
        trace.notes += notes
        trace.decide_status(self.settings.min_confidence)
        trace.seconds = clock.read(plan.seconds)
        return Result(trace, self, execution, execution.error, shown=recorder.shown)

    def _unplanned(self, question: str, inputs: Mapping[str, Image], error: BackendError) -> Result:
        recorder = Recorder(self.registry, self.picture_size)
        trace = Trace(
            question=question,
            status="error",
            error=str(error),
            inputs={name: recorder.image(image) for name, image in inputs.items()},
            pictures=recorder.pictures,
            models=model_records(self.models, [self.models.planning_role]),
        )
        return Result(trace, self, None, error)


def _inherit(new: Trace, old: Trace, notes: Sequence[str]) -> None:
    """What a run keeps of the one that it repeats."""
    new.plan, new.earlier, new.models = old.plan, old.earlier, old.models | new.models
    new.inherited, new.numbers = old.inherited, numbered(old)
    new.last_edit, new.last_edit_corrections = old.last_edit, old.last_edit_corrections
    new.notes = list(dict.fromkeys([*notes, *new.notes]))


def open_inputs(sources: Sequence[ImageSource | Image]) -> dict[str, Image]:
    """One image as `image`, two as `left` and `right`, or more by number, each its own original."""
    check_image_count(len(sources))
    if len(sources) > 1 and any(map(is_video, sources)):
        raise InputError("A video must be the only input. For several, use `visprog batch`.")
    images = (Video.open(each) if is_video(each) else Image.open(each) for each in sources)
    return {name: image.as_input(name) for name, image in zip(input_names(len(sources)), images, strict=True)}


def check_image_count(count: int) -> None:
    if not 1 <= count <= MAX_IMAGES:
        raise InputError(f"Give from 1 to {MAX_IMAGES} images, not {count}. For more, use `visprog batch`.")


def _check_scene(scene: Scene | None, inputs: Mapping[str, Image]) -> None:
    if scene and (len(inputs) > 1 or any(map(is_video, inputs.values()))):
        raise InputError("A scene graph describes one image. Give one image, or no scene graph.")
