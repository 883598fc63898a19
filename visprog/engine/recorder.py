"""From a run in memory to its trace."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import Absent
from ..language import Argument, Body, Constant, Formula, Operation, Ref, Step, format_step
from ..language.steps import references
from ..registry import Registry
from ..runtime import Execution, Outcome
from ..runtime.execution import Weakest, Word
from ..trace.meaning import Meaning
from ..trace.pictures import record_mask, record_picture
from ..trace.schema import (
    AnyValue,
    DoubtRecord,
    EntryRecord,
    ImagesValue,
    ImageValue,
    ItemRecord,
    LoopRecord,
    MaskRecord,
    Node,
    ObjectRecord,
    ObjectsValue,
    Picture,
    PlainValue,
    RecordValue,
    Round,
    StepRecord,
    WeakestRecord,
    WordRecord,
    Xyxy,
)
from ..values import (
    Answers,
    Box,
    Image,
    Images,
    Item,
    Object,
    Objects,
    Printed,
    Type,
    Uncertain,
    Video,
    to_text,
    type_of,
)

_NEAR_MISS = 0.03
_NEAR_MISSES = 12
_ALTERNATIVES = 8


class Recorder:
    """Turns values into records, and gathers the pictures and masks that those refer to."""

    def __init__(self, registry: Registry, picture_size: int) -> None:
        self.registry, self.picture_size = registry, picture_size
        self.pictures: dict[str, Picture] = {}
        self.masks: dict[str, MaskRecord] = {}
        self.tracked: dict[str, Object] = {}  # by id, each with the longest track that it had
        self.shown: dict[str, Image] = {}  # by the name of its picture

    def step(self, step: Step, execution: Execution, written: Step | None = None) -> StepRecord:
        """`written` is the step as the program has it, for one in a round."""
        outcome = execution.outcomes.get(step.name)
        record = StepRecord(
            name=step.name,
            module=step.module,
            operator=step.operator,
            text=format_step(written or step),
            summary="" if step.operator else self.registry.signatures[step.module].summary,
            meaning=Meaning() if step.operator else self.registry.modules[step.module].meaning,
            inputs={name: self.node(value) for name, value in step.arguments if not isinstance(value, Body)},
            status="skipped" if outcome is None else "failed" if outcome.error else "done",
        )
        if outcome:
            self._add_outcome(record, outcome)
        if step.body:
            self._add_rounds(record, step, (written or step).body or step.body, execution)
        return record

    def _add_outcome(self, record: StepRecord, outcome: Outcome) -> None:
        told, override = outcome.record, outcome.override
        record.seconds, record.cached = round(outcome.seconds, 4), outcome.cached
        record.roles, record.caveats = list(told.roles), list(told.caveats)
        record.corrected, record.absent = override is not None, outcome.absent
        record.notes = told.notes + ([override.note] if override else [])
        record.facts, record.tables = list(told.facts), list(told.tables)
        record.words = [self.word(word) for word in told.words]
        record.doubts = [
            DoubtRecord(object=self.object(d.item), reason=d.reason, hidden=d.hidden) for d in told.doubts
        ]
        if outcome.error:
            record.error = str(outcome.error)
            record.absent = record.error if isinstance(outcome.error, Absent) else None
            return
        record.output = self.value(outcome.value, math.prod(outcome.premises.values()))
        record.probability = round(outcome.probability, 4)
        value, own = outcome.value, outcome.own.value
        if override and isinstance(record.output, ObjectsValue):
            record.removed = [self.object(item) for item in override.removed]
            # The near misses that the person left stay on show, so that they can still be restored.
            left = override.dismissed - {item.id for item in (*value.candidates, *override.removed)}
            found = () if own is None else own.candidates
            record.output.rejected += self._near_misses([item for item in found if item.id in left])
        elif isinstance(value, Objects) and own is not value:
            verdicts = {item.id: item.kept for item in own.candidates}
            record.reversed = [self.object(c) for c in value.candidates if verdicts.get(c.id) != c.kept]

    def _add_rounds(self, record: StepRecord, step: Step, body: Body, execution: Execution) -> None:
        rounds = [
            Round(
                name=each.name,
                member=self.value(each.member),
                kept=each.item.kept,
                steps=[self.step(s, execution, w) for s, w in zip(each.steps, body.steps, strict=True)],
                value=self.node(each.value),
                test=self.node(each.test) if each.test else None,
            )
            for each in execution.rounds.get(step.name, ())
        ]
        needs = list(dict.fromkeys(references(step.body or body)))
        record.loop = LoopRecord(variable=body.variable, needs=needs, rounds=rounds)
        inner = [each for one in rounds for each in one.steps]
        record.seconds = round(record.seconds + sum(each.seconds for each in inner), 4)
        record.roles = list(dict.fromkeys(role for each in inner for role in each.roles))
        if (execution.failed or "").startswith(f"{step.name}[") and record.status == "skipped":
            record.status, record.error = "failed", str(execution.error)

    def node(self, tree: Argument | Operation) -> Node:
        if isinstance(tree, Ref):
            return Node(ref=tree.name)
        if isinstance(tree, Constant):
            return Node(value=self._plain(Uncertain.of(tree.value)))
        if isinstance(tree, Formula):
            return self.node(tree.tree)
        assert isinstance(tree, Operation)
        return Node(operator=tree.operator, operands=[self.node(child) for child in tree.arguments])

    def value(self, value: Any, premise: float = 1.0) -> AnyValue:
        """`premise` is the probability of what the step took as true, which a record's entries each bear."""
        if isinstance(value, Image):
            return self.image(value)
        if isinstance(value, Images):
            return ImagesValue(items=[self.image(image) for image in value])
        if isinstance(value, Answers):
            return RecordValue(entries={name: self._entry(v, premise) for name, v in value.entries.items()})
        if isinstance(value, Uncertain):
            return self._plain(value)
        return ObjectsValue(
            image=self.image(value.image),
            description=value.description,
            items=[self.object(item) for item in value],
            rejected=self._near_misses(value.rejected),
            incomplete=value.incomplete,
        )

    def _near_misses(self, rejected: Sequence[Object]) -> list[ObjectRecord]:
        best = enumerate(rejected[:_NEAR_MISSES])
        return [self.object(item) for rank, item in best if item.score >= _NEAR_MISS or not rank]

    def _entry(self, value: Uncertain[Any] | None, premise: float) -> EntryRecord:
        if value is None:
            return EntryRecord(value=None, probability=None)
        return EntryRecord(value=self._plain(value), probability=round(value.probability * premise, 4))

    def _plain(self, value: Uncertain[Any]) -> PlainValue:
        kind = type_of(value) or Type.NONE
        doubtful = value.probability < 1 and kind is not Type.LIST
        outcomes = list(value.distribution.items())[:_ALTERNATIVES] if doubtful else []
        items = [self._item(item) for item in getattr(value, "candidates", ()) if item.kept]
        distribution = [(outcome, round(p, 4)) for outcome, p in outcomes]
        typed = vars(value.value) if isinstance(value.value, Printed) else {}
        return PlainValue.model_validate(
            {"type": kind.value, "value": value.value, "distribution": distribution, "items": items, **typed}
        )

    def _item(self, item: Item) -> ItemRecord:
        return ItemRecord(
            value=None if item.value is None else self._plain(item.value),
            probability=round(item.probability, 4),
            object=self.object(item.about) if isinstance(item.about, Object) else None,
            image=self.image(item.about) if isinstance(item.about, Image) else None,
            problem=item.problem,
        )

    def word(self, word: Word) -> WordRecord:
        picture, probability = self.image(word.image).picture, round(word.probability, 4)
        box, marks = _xyxy(word.box), {"used": word.used, "runner_up": word.runner_up}
        return WordRecord(text=word.text, picture=picture, box=box, probability=probability, **marks)

    def object(self, item: Object) -> ObjectRecord:
        if item.mask and item.id not in self.masks:
            self.masks[item.id] = record_mask(item.mask)
        if item.track and item.track.seconds >= (self.tracked.get(item.id, item).track or item.track).seconds:
            self.tracked[item.id] = replace(item, kept=item.kept or self.tracked.get(item.id, item).kept)
        picture = self.image(item.image).picture
        return ObjectRecord(
            id=item.id,
            picture=picture,
            box=_xyxy(item.box),
            label=item.label,
            score=round(item.score, 4),
            drawn=item.drawn,
            spans=[(round(a, 3), round(b, 3)) for a, b in item.track.spans] if item.track else [],
        )

    def image(self, image: Image) -> ImageValue:
        """A crop refers to the picture that it was cut from; other pixels become a picture of their own."""
        for name, shown in self.shown.items():
            if shown is image or (shown.frame == image.frame and _holds(shown, image)):
                return ImageValue(picture=name, box=_xyxy(image.box))
        name = image.slot if image.slot not in self.shown else f"{image.slot}-{len(self.shown)}"
        self.shown[name], self.pictures[name] = image, record_picture(image, self.picture_size)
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


def _holds(shown: Image, image: Image) -> bool:
    return (shown if isinstance(shown, Video) else shown.crop(image.box)).key == image.key


def _xyxy(box: Box) -> Xyxy:
    return round(box.x0, 1), round(box.y0, 1), round(box.x1, 1), round(box.y1, 1)
