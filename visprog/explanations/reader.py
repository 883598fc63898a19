"""Describes each set of objects in a trace by the meaning of the steps that gave it."""

from dataclasses import replace

from ..trace import ObjectsValue, StepRecord, Trace
from .claims import (
    ALL_IMAGES,
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Fitting,
    Given,
    Matching,
    Member,
    Named,
    One,
    Related,
    Sharing,
    Without,
)
from .lookup import Lookup
from .selections import passes, selected
from .words import clipped, quoted

SET_OPERATORS = {"|": Either, "&": Both, "without": Without}
_MOST_PARTS = 24  # of a description; nobody could follow a longer one


class Reader(Lookup):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self.incomplete: set[str] = set()  # the steps whose search may have missed some
        for step in trace.steps:
            self._read(step)

    def members(self, loop: StepRecord) -> Description | None:
        """The objects that a loop went over and that passed its test. None for a loop over anything else."""
        base = next(iter(self.given_sets(loop)), None)
        if base is None:
            return None
        rounds = [self.sets[r.name] for r in loop.rounds if r.name in self.sets and passes(r, self.trace)]
        return replace(selected(loop, base, self), objects=tuple(i for r in rounds for i in r.objects))

    def _read(self, step: StepRecord) -> None:
        over = next(iter(self.given_sets(step)), None)
        for place, each in enumerate(step.rounds, 1):
            if over and isinstance(each.member, ObjectsValue):
                self.records = {item.id: item for item in each.member.items} | self.records
                ids = tuple(item.id for item in each.member.items)
                self.sets[each.name] = Member(over, place if len(over.objects) > 1 else 0, objects=ids)
            for inner in each.steps:
                self._read(inner)
        for fact in step.facts:
            if fact.value is not None:
                self.attributes.setdefault(fact.subject, {})[fact.name] = fact.value
        if isinstance(step.output, ObjectsValue):
            self.records |= {item.id: item for item in step.output.items}
            self.sets[step.name] = self._describe(step, step.output)
            if step.output.incomplete:
                self.incomplete.add(step.name)

    def _describe(self, step: StepRecord, value: ObjectsValue) -> Description:
        ids = tuple(item.id for item in value.items)
        known = self._by_meaning(step, value, ids)
        if known and len(known.tree) <= _MOST_PARTS:
            return replace(known, objects=ids)
        labels = {item.label for item in value.items}
        phrase = clipped(labels.pop(), 80) if len(labels) == 1 else "object"
        worded = known or step.operator or step.meaning.step or step.meaning.kind in ("naming", "passing")
        slots = {self.trace.pictures[item.picture].slot for item in value.items}
        slot = ALL_IMAGES if len(slots) > 1 else next(iter(slots), self.slot(value.image))
        return Given(phrase, slot, "" if worded else _picked_by(step), objects=ids)

    def _by_meaning(self, step: StepRecord, value: ObjectsValue, ids: tuple[str, ...]) -> Description | None:
        words, slot = self.phrase(step), self.slot(value.image)
        match "operator" if step.operator else step.meaning.kind, self.given_sets(step):
            case "search", _ if words.endswith(" half") and step.meaning.cases:
                return Given(words, slot)
            case "search", _ if words:
                return self.placed(Named(words.lower(), slot, objects=ids), self.image_of(step))
            case "naming", [base]:
                return None if base.objects else base
            case "one", [base]:
                return base if isinstance(base, One) else One(base)
            case "operator", _ if step.module == "each":
                found = [self.sets.get(each.value.ref or "") for each in step.rounds]
                phrases = {part.phrase if isinstance(part, Named) else "" for part in found}
                return Named(min(phrases), ALL_IMAGES) if len(phrases) == 1 and all(phrases) else None
            case "operator", [base] if step.loop:
                return selected(step, base, self)
            case "operator", [first, second] if step.module in SET_OPERATORS:
                return SET_OPERATORS[step.module](first, second)
            case "operator" | "passing", [*bases]:
                return next((base for base in bases if base.objects == ids), None)
            case _, [base, *anchors] if not self.says(step):
                # An undeclared module may give other objects than it was given, such as their parts.
                about = [
                    part for n, anchor in enumerate(anchors) for part in (" and " if n else " for ", anchor)
                ]
                return Fitting(base, (_picked_by(step), *about)) if set(ids) <= set(base.objects) else None
            case "match", [base]:
                return Matching(base, words.lower())
            case "question", [base]:
                return Answering(base, words)
            case "relation", [base, others]:
                # Only those that some object was found to be in the relation to are worth pointing at.
                partners = {fact.other for fact in step.facts if fact.subject in ids}
                pointed = tuple(item for item in others.objects if item in partners) or others.objects
                return Related(base, words, replace(others, objects=pointed))
            case "likeness", [base, anchor]:
                return Sharing(base, words, anchor)
            case "extreme", [base, *_]:
                return Extreme(base, *self.superlative(step))
            case _, [base, *_]:
                return Fitting(base, self.said(step))
        return None


def _picked_by(step: StepRecord) -> str:
    return f"picked by {quoted(step.module)}"
