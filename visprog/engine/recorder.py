"""From a run in memory to its trace."""

from typing import Any

from ..language import Argument, Constant, Formula, Operation, Ref, Step, format_step
from ..registry import Registry
from ..runtime import Execution, Outcome
from ..runtime.records import Fact, Weakest
from ..trace.meaning import Meaning
from ..trace.pictures import PICTURE_SIZE, record_mask, record_picture
from ..trace.schema import (
    FactRecord,
    ImageValue,
    MaskRecord,
    Node,
    ObjectRecord,
    ObjectsValue,
    Picture,
    PlainValue,
    StepRecord,
    TableRecord,
    WeakestRecord,
    Xyxy,
)
from ..values import Box, Image, Object, Objects, Type, Uncertain, to_text, type_of

_NEAR_MISS = 0.03
_NEAR_MISSES = 12
_ALTERNATIVES = 8
_REVERSED = (
    "A close verdict was reversed, because all the scores together make this answer the most probable."
)


class Recorder:
    """Turns values into records, and gathers the pictures and masks that those refer to."""

    def __init__(self, registry: Registry, picture_size: int = PICTURE_SIZE) -> None:
        self.registry, self.picture_size = registry, picture_size
        self.pictures: dict[str, Picture] = {}
        self.masks: dict[str, MaskRecord] = {}
        self._shown: dict[str, Image] = {}

    def steps(self, execution: Execution) -> list[StepRecord]:
        return [self.step(step, execution.outcomes.get(step.name)) for step in execution.program.steps]

    def step(self, step: Step, outcome: Outcome | None) -> StepRecord:
        record = StepRecord(
            name=step.name,
            module=step.module,
            operator=step.operator,
            text=format_step(step),
            summary="" if step.operator else self.registry.signatures[step.module].summary,
            meaning=Meaning() if step.operator else self.registry.modules[step.module].meaning,
            inputs={name: self.node(argument) for name, argument in step.arguments},
            status="skipped" if outcome is None else "failed" if outcome.error else "done",
        )
        if outcome is None:
            return record
        told, override = outcome.record, outcome.override
        record.seconds, record.cached, record.roles = (
            round(outcome.seconds, 4),
            outcome.cached,
            list(told.roles),
        )
        record.corrected = override is not None
        record.notes = told.notes + (
            [override.note] if override else [_REVERSED] if outcome.unreversed else []
        )
        record.facts = [_fact(fact) for fact in told.facts]
        record.tables = [TableRecord(title=t.title, rows=[dict(row) for row in t.rows]) for t in told.tables]
        if outcome.error:
            record.error = str(outcome.error)
        else:
            record.output, record.probability = self.value(outcome.value), round(outcome.probability, 4)
        return record

    def node(self, tree: Argument | Operation) -> Node:
        if isinstance(tree, Ref):
            return Node(ref=tree.name)
        if isinstance(tree, Constant):
            return Node(value=_plain(Uncertain.of(tree.value)))
        if isinstance(tree, Formula):
            return self.node(tree.tree)
        return Node(operator=tree.operator, operands=[self.node(child) for child in tree.arguments])

    def value(self, value: Image | Objects | Uncertain[Any]) -> ImageValue | ObjectsValue | PlainValue:
        if isinstance(value, Image):
            return self.image(value)
        if isinstance(value, Uncertain):
            return _plain(value)
        near = [
            item for n, item in enumerate(value.rejected[:_NEAR_MISSES]) if item.score >= _NEAR_MISS or not n
        ]
        return ObjectsValue(
            image=self.image(value.image),
            description=value.description,
            items=[self.object(item) for item in value],
            rejected=[self.object(item) for item in near],
        )

    def object(self, item: Object) -> ObjectRecord:
        if item.mask and item.id not in self.masks:
            self.masks[item.id] = record_mask(item.mask)
        picture = self.image(item.image).picture
        return ObjectRecord(
            id=item.id,
            picture=picture,
            box=_xyxy(item.box),
            label=item.label,
            score=round(item.score, 4),
        )

    def image(self, image: Image) -> ImageValue:
        """A crop refers to the picture that it was cut from; other pixels become a picture of their own."""
        for name, shown in self._shown.items():
            if shown is image or (
                shown.frame == image.frame and shown.crop(image.box).digest == image.digest
            ):
                return ImageValue(picture=name, box=_xyxy(image.box))
        name = image.slot if image.slot not in self._shown else f"{image.slot}-{len(self._shown)}"
        self._shown[name], self.pictures[name] = image, record_picture(image, self.picture_size)
        return ImageValue(picture=name, box=_xyxy(image.box))

    def weakest(self, weakest: Weakest) -> WeakestRecord:
        reversal = weakest.reversal
        return WeakestRecord(
            step=reversal.step,
            change=reversal.change,
            object=self.object(reversal.item) if reversal.item else None,
            value=None if reversal.item else to_text(reversal.value),
            probability=round(reversal.probability, 4),
            answer=weakest.answer,
        )


def _xyxy(box: Box) -> Xyxy:
    return round(box.x0, 1), round(box.y0, 1), round(box.x1, 1), round(box.y1, 1)


def _plain(value: Uncertain[Any]) -> PlainValue:
    kind = type_of(value) or Type.NONE
    doubtful = value.probability < 1 and kind is not Type.LIST
    outcomes = list(value.distribution.items())[:_ALTERNATIVES] if doubtful else []
    return PlainValue.model_validate(
        {"type": kind.value, "value": value.value, "distribution": [(v, round(p, 4)) for v, p in outcomes]}
    )


def _fact(fact: Fact) -> FactRecord:
    return FactRecord(
        subject=fact.subject.id,
        name=fact.name,
        value=fact.value,
        other=fact.other.id if fact.other else None,
        probability=round(fact.probability, 4),
    )
