"""Loops. The body is unrolled into ordinary steps, a round for each member, whose values give the loop's."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..errors import Absent, StepError, Unsure
from ..language import Body, Constant, Formula, Operation, Ref, Step
from ..language.operators import EACH, MAX_BY, MIN_BY, SELECT
from ..values import (
    Image,
    Images,
    Item,
    Items,
    Object,
    Objects,
    Type,
    Uncertain,
    combine,
    to_text,
    to_truth,
)
from ..values.convert import to_rank
from ..values.printed import check_units
from .execution import Record, Round
from .operations import chance

_WORTH_A_LOOK = 0.15  # a rejected candidate less probable than this gets no round
_NOTHING = "There is nothing to choose from: it is 0 for each."


def _members(over: Any) -> list[Item]:
    """What a loop goes through, rejected candidates included."""
    if isinstance(over, Objects):
        return [Item(None, item, item.score, item.kept) for item in over.candidates]
    if isinstance(over, Images):
        return [Item(None, *each) for each in zip(over.candidates, over.scores, over.kept, strict=True)]
    items = over if isinstance(over, Items) else Items.gather(over.value)
    return [item for item in items.candidates if item.value is not None]


def _weighs_doubt(step: Step) -> bool:
    """Whether the loop's result has room for a rejected candidate's chance."""
    return step.module not in (MAX_BY, MIN_BY) and not (step.module == EACH and step.type is Type.IMAGES)


def unroll(step: Step, body: Body, over: Any) -> list[Round]:
    rounds: dict[str, Round] = {}
    for position, item in enumerate(_members(over), 1):
        is_place = isinstance(item.about, Object) and item.about.doubt and step.type is Type.OBJECTS
        if item.kept or ((item.score >= _WORTH_A_LOOK or is_place) and _weighs_doubt(step)):
            member: Any = item.about if item.value is None else item.value
            if isinstance(member, Object):  # inside its round, the object is taken to be there
                member = Objects(member.image, (replace(member, score=1.0, kept=True),), over.description)
            name = f"{step.name}[{item.about.id if isinstance(item.about, Object) else position}]"
            name = f"{step.name}[{position}]" if name in rounds else name
            names = {body.variable: name} | {s.name: f"{name}.{n}" for n, s in enumerate(body.steps)}
            steps = tuple(replace(_renamed(inner, names), name=names[inner.name]) for inner in body.steps)
            value, test = _renamed(body.value, names), _renamed(body.test, names)
            rounds[name] = Round(name, item, member, steps, value, test)
    return list(rounds.values())


def _renamed(node: Any, names: Mapping[str, str]) -> Any:
    if isinstance(node, Ref):
        return Ref(names.get(node.name, node.name))
    if isinstance(node, Step):
        return replace(node, arguments=tuple((key, _renamed(value, names)) for key, value in node.arguments))
    if isinstance(node, Formula):
        return Formula(_renamed(node.tree, names))
    if isinstance(node, Operation):
        return Operation(node.operator, tuple(_renamed(child, names) for child in node.arguments))
    if isinstance(node, Body):
        outer = {old: new for old, new in names.items() if old != node.variable and old not in node.by_name}
        steps = tuple(_renamed(inner, outer) for inner in node.steps)
        return Body(node.variable, steps, _renamed(node.value, outer), _renamed(node.test, outer))
    return node


class Tie(Unsure):
    """No one photo comes first. Where the program asks for words about it, that is the answer."""

    def __init__(self, message: str, answer: str, probability: float) -> None:
        super().__init__(message)
        self.answer = Uncertain(answer, {answer: probability})


class Reader(Protocol):
    def ready(self, trees: Sequence[Ref | Constant | None]) -> None:
        """Have them all computed together, so that their model calls can be."""

    def read(self, each: Round, tree: Ref | Constant) -> tuple[Any, float]:
        """A value, and the probability of what it takes as true within its round."""


@dataclass
class Loop:
    step: Step
    over: Any
    rounds: Sequence[Round]
    reader: Reader
    record: Record
    assumed: float = 1.0  # the probability of what its value takes as true
    keys: list[Any] = field(default_factory=list)  # of `max` or `min`, as the rounds gave them

    def value(self) -> Any:
        if isinstance(self.over, Uncertain) and not isinstance(self.over, Items):
            self.assumed *= self.over.probability
        self.reader.ready([each.test for each in self.rounds])
        tested = [self._tested(each) for each in self.rounds]
        if self.step.module == SELECT:
            return self._selection(tested)
        doubted = _weighs_doubt(self.step)
        wanted = [item.kept or (doubted and item.score >= _WORTH_A_LOOK) for item in tested]
        self.reader.ready([each.value for each, want in zip(self.rounds, wanted, strict=True) if want])
        items = [
            self._valued(each, item) if want else replace(item, value=None)
            for each, item, want in zip(self.rounds, tested, wanted, strict=True)
        ]
        self._tell_problems(items)
        if self.step.module in (MAX_BY, MIN_BY):
            check_units(self.keys)
            return self._extreme(items, operator.gt if self.step.module == MAX_BY else operator.lt)
        if self.step.type is Type.LIST:
            return self._list(items)
        return self._images(items) if self.step.type is Type.IMAGES else self._union(items)

    def _tested(self, each: Round) -> Item:
        item = each.item
        if each.test is None:
            return item
        try:
            value, premise = self.reader.read(each, each.test)
            truth = value.map(to_truth).scaled(premise)
        except Absent as absence:
            truth = Uncertain.truth(absence.missed / 2, False)
        except (Unsure, StepError) as error:
            if item.kept and isinstance(error, StepError):
                raise
            if item.kept:
                self.record.note(f"One could not be tested, and was left out. {error}", caveat=True)
            truth = Uncertain.truth(0.5, False)
        return replace(item, score=item.score * chance(truth), kept=item.kept and truth.value)

    def _valued(self, each: Round, item: Item) -> Item:
        """Here an item's value may also be an image or objects."""
        try:
            value, premise = self.reader.read(each, each.value)
            if self.step.module in (MAX_BY, MIN_BY):
                self.keys.append(value.value)
                value = value.map(to_rank)
        except (Unsure, StepError) as error:
            if item.kept and isinstance(error, StepError):
                raise
            return replace(item, value=None, problem=str(error))
        if isinstance(value, Uncertain):
            return replace(item, value=value.scaled(premise))
        self.assumed *= premise if item.kept else 1.0
        return replace(item, value=value)

    def _tell_problems(self, items: Sequence[Item]) -> None:
        kept = [item for item in items if item.kept]
        problems = [item.problem for item in kept if item.problem]
        if problems and len(problems) == len(kept) and self.step.type is not Type.OBJECTS:
            raise Unsure(problems[0])
        if problems:
            lacking = f"Of {len(kept)}, there is no answer for {len(problems)}."
            self.record.note(f"{lacking} {problems[0]}", caveat=True)

    def _selection(self, tested: Sequence[Item]) -> Objects | Images:
        if isinstance(self.over, Images):
            images = tuple(item.about for item in tested if isinstance(item.about, Image))
            return Images(images, tuple(i.score for i in tested), tuple(i.kept for i in tested))
        objects = [
            replace(i.about, score=i.score, kept=i.kept) for i in tested if isinstance(i.about, Object)
        ]
        return replace(self.over.with_candidates(objects), missed=self.over.missed / 2)

    def _list(self, items: Sequence[Item]) -> Items:
        faint = [
            replace(item, value=None)
            for item in _members(self.over)
            if not item.kept and item.score < _WORTH_A_LOOK
        ]
        noun = "photo" if isinstance(self.over, Images) else getattr(self.over, "description", "")
        if noun and self.step.body and self.step.body.test:
            noun = f"such {noun}"
        return Items.gather([*items, *faint], noun, getattr(self.over, "missed", 0.0))

    def _images(self, items: Sequence[Item]) -> Images:
        self.assumed *= math.prod(item.score if item.kept else 1 - item.score for item in items)
        values: list[object] = [item.value for item in items if item.kept]
        return Images(tuple(value for value in values if isinstance(value, Image)))

    def _union(self, items: Sequence[Item]) -> Objects:
        union = None
        for item in items:
            if isinstance(found := item.value, Objects):
                weighed = found.with_candidates(
                    replace(c, score=c.score * item.score, kept=c.kept and item.kept)
                    for c in found.candidates
                )
                union = weighed if union is None else replace(union | weighed, description=union.description)
        if union is None and isinstance(self.over, Objects):
            return self.over.with_candidates(())
        if union is None:
            raise Absent("There is nowhere to look.")
        return union

    def _extreme(self, items: Sequence[Item], beats: Callable[[Any, Any], bool]) -> Objects | Image:
        keyed = [(item, item.value) for item in items if item.value is not None]
        if not keyed and isinstance(self.over, Objects):
            return self.over
        if not keyed:
            raise Absent("No such photo was found.")
        best, key = keyed[0]
        for item, other in keyed:
            best, key = (item, other) if beats(other.value, key.value) else (best, key)
        tied = [(item, other) for item, other in keyed if other.value == key.value]
        overtaken = [
            i.score * chance(combine(beats, other, key)) for i, other in keyed if other.value != key.value
        ]
        standing = 1 - max(overtaken, default=0.0)
        nothing = beats is operator.gt and all(other.value == 0 for _, other in keyed)
        if nothing or len(tied) > 1:
            standing *= min(other.probability for _, other in tied)
        if isinstance(self.over, Objects):
            if nothing or len(tied) > 1:
                tie = f"{len(tied)} are tied, at {to_text(key.value)}."
                self.record.note(_NOTHING if nothing else tie, caveat=True)
                self.assumed *= standing
                standing = 1.0
            about = [(item.about, item.score * standing) for item, _ in tied if not nothing]
            winners = [replace(each, score=score) for each, score in about if isinstance(each, Object)]
            return replace(self.over.with_candidates(winners), incomplete=False)
        if nothing:
            raise Tie(_NOTHING, "none", standing)
        if len(tied) > 1:
            names = " and ".join(item.about.name for item, _ in tied if isinstance(item.about, Image))
            raise Tie(f"The photos {names} are tied, at {to_text(key.value)}.", f"a tie: {names}", standing)
        self.assumed *= best.score * standing
        assert isinstance(best.about, Image)
        return best.about
