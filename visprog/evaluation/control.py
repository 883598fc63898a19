"""The control for the clues method: the same question and candidates, judged on another photo's clues."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ..batch import Inputs
from ..engine import Engine, Result
from ..engine.inputs import open_inputs
from ..errors import InputError
from ..language import Constant, Ref, format_expression
from .datasets.items import Item, grouped, seeded


class OtherClues:
    def __init__(self, engine: Engine, items: Sequence[Item], seed: int) -> None:
        self.engine, self.seed = engine, seed
        photos = sorted(each for each in {item.images for item in items} if all(map(os.path.isfile, each)))
        self.photos: dict[int, list[tuple[str, ...]]] = grouped(photos, map(len, photos))
        if len(photos) < 2:
            raise InputError("--other-clues needs a data set with at least two different photos.")

    def answer(self, item: Item, inputs: Inputs) -> Result:
        engine, other = self.engine, self._other(item)
        plan = engine.plan(item.question, len(inputs), method="clues")
        name = next(step.name for step in plan.program.steps if step.module == "clues")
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
