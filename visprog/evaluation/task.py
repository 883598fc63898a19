"""Answers a data set's items for the shared runner, and scores each as it finishes."""

import os
from collections.abc import Sequence
from dataclasses import replace

from .. import batch
from ..batch import Inputs
from ..engine import Engine, Result, open_inputs, plan_record
from ..errors import InputError
from ..language import Constant, Ref, format_expression
from ..planner import Plan
from ..runtime import model_records
from ..trace import Trace
from .blame import Verdict, blame
from .datasets.items import Item, grouped, seeded
from .mode import Mode
from .scoring import score
from .summary.panels import item_panels
from .truth import check_claims

_WHOLE_IMAGE = ("question", "view")  # the kinds of step that find nothing in a picture


class Evaluation(batch.Task):
    engine: Engine

    def __init__(self, engine: Engine, mode: Mode, items: Sequence[Item], seed: int = 0) -> None:
        self.engine, self.mode = engine, mode
        self.items = {item.id: item for item in items}
        self.control = OtherClues(engine, items, seed) if mode.other_clues else None
        self._blamed: dict[str, Verdict] = {}  # from an item's fields to its panels

    def runnable(self, item: Item) -> batch.Item:
        return batch.Item(item.id, () if self.mode.plan_only else item.images, item.question or None)

    def solve(self, item: batch.Item, inputs: batch.Inputs) -> Result | Trace:
        engine, mode, known = self.engine, self.mode, self.items[item.id]
        if mode.plan_only:
            return self._plan(known)
        if self.control:
            return self.control.answer(known, inputs)
        scene = known.true_scene() if mode.true_scenes else None
        if mode.program is not None:
            plan = Plan(engine.check(mode.program, len(inputs)), known.question or None)
            return engine.execute(plan, inputs, scene=scene)
        if mode.gold_programs:
            program = engine.check(known.gold_program() or "", len(inputs))
            plan = Plan(program, known.question, notes=("Oracle: this is the data set's gold program.",))
            return engine.execute(plan, inputs, scene=scene)
        images = inputs.values()
        return engine.ask(known.question, *images, method=mode.method, votes=mode.votes, scene=scene)

    def fields(self, item: batch.Item, trace: Trace) -> batch.Row:
        known, mode = self.items[item.id], self.mode
        row: batch.Row = {"type": known.type, "program": trace.program, "stages": trace.seconds}
        row["roles"] = list(trace.models)
        row["stored"] = bool(trace.plan and trace.plan.cached) or any(step.cached for step in trace.steps)
        row |= {"group": known.group} if known.group else {}
        row |= {"oracle": mode.oracle} if mode.oracle else {}
        if mode.plans:
            row["plan"] = self._kind_of_plan(trace)
            row["fallback"] = row["plan"]["fallback"]  # where the results browser looks for it
        if trace.status == "error" and not trace.program:
            row["unusable"] = True  # its image or its question, so nothing ran
        if mode.plan_only:
            return row
        row |= score(known, trace)
        if known.scene and mode.method == "program" and trace.inputs and (scene := known.true_scene()):
            row["claims"] = check_claims(trace, scene, self.engine.domain)
            if row["correct"] is False:
                self._blamed[item.id] = blame(self.engine, known, trace, scene)
                row["blame"], row["blamed_step"] = self._blamed[item.id]
        return row

    def panels(self, item: batch.Item, trace: Trace, inputs: batch.Inputs) -> Sequence[batch.Panel]:
        return list(item_panels(self.items[item.id], self.mode, trace, self._blamed.pop(item.id, None)))

    def _plan(self, item: Item) -> Trace:
        models = self.engine.models
        loading = models.load_seconds
        plan = self.engine.plan(item.question, len(item.images), still=True)
        load = models.load_seconds - loading
        stages = {"load": load, "plan": plan.seconds, "total": load + plan.seconds}
        return Trace(
            question=plan.question,
            status="ok",
            notes=list(plan.notes),
            program=plan.program.source,
            plan=plan_record(plan),
            models=model_records(models, [plan.role]),
            seconds={stage: round(seconds, 4) for stage, seconds in stages.items()},
        )

    def _kind_of_plan(self, trace: Trace) -> dict[str, bool]:
        plan = trace.plan
        valid = plan is not None and not plan.fallback
        steps = self.engine.check(trace.program).steps if valid else ()
        modules = [self.engine.registry.modules.get(step.module) for step in steps]
        return {
            "valid": valid,
            "first_try": valid and plan is not None and len(plan.attempts) == 1,
            "fallback": plan is not None and plan.fallback,
            "one_step": valid and all(m and m.meaning.kind in _WHOLE_IMAGE for m in modules),
        }


class OtherClues:
    """The control for the clues method: the same question and candidates, judged on another photo's clues."""

    def __init__(self, engine: Engine, items: Sequence[Item], seed: int) -> None:
        self.engine, self.seed = engine, seed
        photos = sorted(each for each in {item.images for item in items} if all(map(os.path.isfile, each)))
        self.photos: dict[int, list[tuple[str, ...]]] = grouped(photos, map(len, photos))
        if len(photos) < 2:
            raise InputError("--other-clues needs a data set with at least two different photos.")

    def answer(self, item: Item, inputs: Inputs) -> Result:
        engine, other = self.engine, self._other(item)
        plan = engine.plan(item.question, len(inputs), method="clues")
        name = plan.program.by_name[plan.program.result].needs[-1]  # the judge's evidence comes last
        donor = engine.execute(replace(plan, program=replace(plan.program, result=name)), open_inputs(other))
        if donor.failure:
            return donor
        borrowed = Constant(tuple(donor.value))
        steps = tuple(
            replace(step, arguments=tuple((k, borrowed if v == Ref(name) else v) for k, v in step.arguments))
            for step in plan.program.steps
        )
        text = format_expression(replace(plan.program, steps=steps), engine.registry.signatures)
        note = f"Control: the clues are about another photo, {', '.join(map(os.path.basename, other))}."
        return engine.execute(replace(plan, program=engine.check(text), notes=(note,)), inputs)

    def _other(self, item: Item) -> tuple[str, ...]:
        """A seeded choice that shares no photo with the item."""
        photos = self.photos.get(len(item.images), [])
        start = seeded(self.seed, item.id)
        for offset in range(len(photos)):
            if set(other := photos[(start + offset) % len(photos)]).isdisjoint(item.images):
                return other
        raise InputError("No other item has different photos to take clues from.")
