"""Finds the stage at fault for a wrong answer, after the run, from its trace and the true scene.

The run's program is run again on the true scene. If that is wrong too, the planner is at fault. If not, the
difference between the two runs is followed back from the answer to the step where it began.
"""

from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..engine import Engine
from ..runtime import Execution
from ..runtime.models import NeedsModel
from ..trace import ObjectsValue, PlainValue, StepRecord, Trace
from ..values import Box, Image, Objects, Scene, Type, canonical, to_text
from .datasets.items import Item
from .scoring import is_correct
from .truth import identify, kept_objects

STAGES = ("planner", "detection", "attributes", "relations", "other")

_STAGE_OF_KIND = {
    **dict.fromkeys(("match", "likeness", "attribute"), "attributes"),
    **dict.fromkeys(("relation", "place", "extreme"), "relations"),
    "one": "planner",  # the objects were right, and the program took one of several that fit
}

Verdict = tuple[str, str | None]  # a stage, and the line of the step where the fault began
_Members = Set[int | str]  # true objects by position, and the ids of boxes that are none of them


def blame(engine: Engine, item: Item, trace: Trace, scene: Scene) -> Verdict:
    if not trace.program or len(trace.inputs) != 1:
        return "other", None
    if trace.plan and trace.plan.fallback:
        return "planner", None
    _, _, width, height = map(int, trace.inputs["image"].box)
    blank = Image(np.zeros((height, width, 3), np.uint8))
    try:
        ideal = engine.interpreter.execute(
            engine.check(trace.program), {"image": blank}, scene=scene, frozen=True
        )
    except NeedsModel:  # the program asks a model what the scene graph could have told it
        return "planner", None
    if not is_correct(ideal.answer, item.answer):
        return "planner", None
    last = next((step for step in trace.steps if step.status == "failed"), None)
    if last is None and trace.result not in trace.by_name:
        return "other", None
    return _Comparison(engine, item, trace, scene, ideal).cause(last or trace.by_name[trace.result or ""])


def _comparable(value: object) -> list[str]:
    """Whatever a list's order, since the true scene has its objects in an order of its own."""
    return sorted(
        canonical(to_text(item)) for item in (value if isinstance(value, list | tuple) else [value])
    )


@dataclass
class _Comparison:
    engine: Engine
    item: Item
    trace: Trace
    scene: Scene
    ideal: Execution
    found: dict[str, set[int]] = field(default_factory=dict)

    def cause(self, step: StepRecord, suspects: _Members = frozenset()) -> Verdict:
        """`suspects` are the objects whose place in this step's output made a later step go wrong."""
        inputs = [self.trace.by_name[name] for name in step.refs if name in self.trace.by_name]
        suspects = suspects or self.misplaced(step)
        for source in inputs:
            if (source.meaning.kind == "one" and self.misplaced(source)) or self.wrong_value(source):
                return self.cause(source)
        for source in inputs:
            misplaced = self.misplaced(source)
            if involved := misplaced & suspects if suspects else misplaced:
                return self.cause(source, involved)
        if step.status == "failed" and step.meaning.kind != "one":
            return "other", step.text
        if step.meaning.kind == "search":
            return "attributes" if all(self.was_seen(m, step) for m in suspects) else "detection", step.text
        # A loop is blamed as a whole, on the one stage that its body uses.
        kinds = {inner.meaning.kind for inner in step.walk() if inner is step or inner.meaning.kind != "one"}
        stages = {_STAGE_OF_KIND[kind] for kind in kinds if kind in _STAGE_OF_KIND}
        return stages.pop() if len(stages) == 1 else "other", step.text

    def misplaced(self, step: StepRecord) -> _Members:
        """What is in only one of the step's output and its output on the true scene."""
        outcome = self.ideal.outcomes.get(step.name)
        if outcome is None or not isinstance(outcome.value, Objects) or step.status == "skipped":
            return set()
        items = step.output.items if isinstance(step.output, ObjectsValue) else []
        found: _Members = {self.identity.get(item.id, item.id) for item in items}
        return found ^ {self.boxes.index(item.box) for item in outcome.value}

    def wrong_value(self, step: StepRecord) -> bool:
        outcome = self.ideal.outcomes.get(step.name)
        if outcome is None or not isinstance(step.output, PlainValue):
            return False
        return _comparable(step.output.value) != _comparable(
            None if outcome.value is None else outcome.value.value
        )

    def was_seen(self, member: int | str, search: StepRecord) -> bool:
        """Whether it is a true object that the run told from the background, whatever it took it for."""
        return isinstance(member, int) and (member in self.identity.values() or member in self.things(search))

    def things(self, search: StepRecord) -> set[int]:
        """What the search finds when asked for anything, as a trace omits what was rejected outright."""
        if search.module not in self.found:
            signature = self.engine.registry.signatures[search.module]
            slots = (p.name for p in signature.parameters if f"{{{p.name}}}" == search.meaning.says)
            arguments = [f'{name}="thing"' for name in slots]
            arguments += [f"{p.name}=image" for p in signature.parameters if p.types == {Type.IMAGE}]
            run = self.engine.run(f"{search.module}({', '.join(arguments)})", *self.item.images)
            self.found[search.module] = set(identify(kept_objects(run.trace), self.boxes).values())
        return self.found[search.module]

    @cached_property
    def boxes(self) -> list[Box]:
        return [known.box for known in self.scene.objects]

    @cached_property
    def identity(self) -> dict[str, int]:
        return identify(kept_objects(self.trace), self.boxes)
