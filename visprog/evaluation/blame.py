"""Finds the stage at fault for a wrong answer, after the run, from its trace and the true scene.

The run's program is run again on the true scene. If that is wrong too, the planner is at fault. If not, the
difference between the two runs is followed back from the answer to the step where it began.
"""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine import Engine
from ..explanations.facts.tracing import SPATIAL
from ..language import THE
from ..runtime import Execution
from ..runtime.models.models import NeedsModel
from ..trace import ObjectsValue, PlainValue, StepRecord, Trace
from ..values import Box, Image, Objects, Scene, canonical, to_text
from .datasets.items import Item
from .matching import identify, kept_objects
from .scoring import is_correct

STAGES = ("planner", "detection", "attributes", "relations", "other")

_JUDGING = frozenset({"filter", "same", "query"})
_PLACING = frozenset({*SPATIAL, "related", "leftmost", "rightmost", "side", "on_side"})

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


@dataclass
class _Comparison:
    engine: Engine
    item: Item
    trace: Trace
    scene: Scene
    ideal: Execution

    def cause(self, step: StepRecord, suspects: _Members = frozenset()) -> Verdict:
        """`suspects` are the objects whose place in this step's output made a later step go wrong."""
        inputs = [self.trace.by_name[name] for name in step.refs if name in self.trace.by_name]
        suspects = suspects or self.misplaced(step)
        for source in inputs:
            if (source.module == THE and self.misplaced(source)) or self.wrong_value(source):
                return self.cause(source)
        for source in inputs:
            misplaced = self.misplaced(source)
            if involved := misplaced & suspects if suspects else misplaced:
                return self.cause(source, involved)
        if step.status == "failed" and step.module != THE:
            return "other", step.text
        if step.module == "find":
            return "attributes" if all(map(self.was_seen, suspects)) else "detection", step.text
        if step.module == THE:  # the right objects, of which the program needed one and took its chance
            return "planner", step.text
        stage = (
            "attributes" if step.module in _JUDGING else "relations" if step.module in _PLACING else "other"
        )
        return stage, step.text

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
        return canonical(to_text(step.output.value)) != canonical(to_text(outcome.value.value))

    def was_seen(self, member: int | str) -> bool:
        """Whether it is a true object that the run told from the background, whatever it took it for."""
        return isinstance(member, int) and (member in self.identity.values() or member in self.things)

    @cached_property
    def boxes(self) -> list[Box]:
        return [known.box for known in self.scene.objects]

    @cached_property
    def identity(self) -> dict[str, int]:
        return identify(kept_objects(self.trace), self.boxes)

    @cached_property
    def things(self) -> set[int]:
        """A trace omits the objects that were rejected outright, so they are looked up again."""
        found = self.engine.run('find("thing")', *self.item.images)
        return set(identify(kept_objects(found.trace), self.boxes).values())
