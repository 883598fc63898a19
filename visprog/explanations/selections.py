"""Describes the objects that a loop selects, by what its test or its key says about each."""

import functools
from dataclasses import replace

from ..trace import Node, PlainValue, Round, StepRecord, Trace
from ..values import to_text, with_article
from .claims import Description, Either, Extreme, Fitting, Matching, Named, Narrowed, Related, Without
from .lookup import Lookup, value_at
from .words import inflected, number, split_noun

BOUNDS = {
    "==": "exactly",
    "!=": "other than",
    "<": "less than",
    "<=": "at most",
    ">": "more than",
    ">=": "at least",
}


def passes(each: Round, trace: Trace) -> bool:
    """Whether a round's member is one of the loop's own, and not a rejected candidate or one that failed."""
    if each.test is None:
        return each.kept
    value = value_at(each.test, trace)
    return each.kept and isinstance(value, PlainValue) and value.value not in (False, None, "no")


def fullest_round(loop: StepRecord) -> Round | None:
    """The one that ran the most steps, and so shows the most of the body."""
    return max(loop.rounds, key=lambda each: sum(step.status == "done" for step in each.steps), default=None)


def selected(loop: StepRecord, base: Description, reader: Lookup) -> Description:
    """Those of `base` that pass the loop's test, or that have its highest or lowest key."""
    each = fullest_round(loop)
    if each is None or each.name not in reader.sets:
        return base
    body = _Body(each, reader)
    if loop.module in ("max by", "min by"):
        return Extreme(base, "", (body.superlative(highest=loop.module == "max by"),))
    if each.test is None:
        return base
    return body.narrowed(base, each.test) or Fitting(base, ("picked by the program's test",))


class _Body:
    """One round's steps, read as what they say about any member."""

    def __init__(self, each: Round, reader: Lookup) -> None:
        self.each, self.reader, self.member = each, reader, reader.sets[each.name]
        self.steps = {step.name: step for step in each.steps}

    def superlative(self, highest: bool) -> str:
        key = self.steps.get(self.each.value.ref or "")
        if key and (counted := self._counted(key, many=True)):
            return f"with the {'most' if highest else 'fewest'} {counted}"
        measure = (key and self.reader.measure_of(key, self.member)) or "value"
        return f"with the {'greatest' if highest else 'least'} {measure}"

    def narrowed(self, base: Description, test: Node) -> Description | None:
        """None for a test that has no short wording."""
        step = self.steps.get(test.ref or "")
        if step is None:
            return None
        if not step.operator:
            passing = self.reader.tested(step)
            return passing and self._rebased(passing, base)
        match step.module, [*step.inputs.values()]:
            case "not", [only]:
                return (inner := self.narrowed(base, only)) and Without(base, inner)
            case "and", [first, second]:
                return (inner := self.narrowed(base, first)) and self.narrowed(inner, second)
            case "or", [first, second]:
                one, other = self.narrowed(base, first), self.narrowed(base, second)
                return Either(one, other) if one and other else None
            case sign, [first, second] if first.ref in self.steps and second.ref not in self.steps:
                value = value_at(second, self.reader.trace)
                known = isinstance(value, PlainValue) and value.value
                return self._compared(base, self.steps[first.ref], sign, known)
        return None

    def _compared(self, base: Description, step: StepRecord, sign: str, value: object) -> Description | None:
        if step.meaning.kind == "attribute" and self.reader.target(step) == self.member and value:
            wanted = value if isinstance(value, list) else [value]
            options: list[Description] = [Matching(base, to_text(each).lower()) for each in wanted]
            fitting = functools.reduce(Either, options)
            lacking = Without(base, fitting)
            return {"==": fitting, "in": fitting, "!=": lacking, "not in": lacking}.get(sign)
        if sign not in BOUNDS or isinstance(value, bool) or not isinstance(value, int | float):
            return None
        if counted := self._counted(step, many=value != 1):
            return Fitting(base, (f"with {BOUNDS[sign].replace('less', 'fewer')} {number(value)} {counted}",))
        if measure := self.reader.measure_of(step, self.member):
            amount = f"{BOUNDS[sign]} {to_text(value)} {step.meaning.unit}".strip()
            return Fitting(base, (f"with {with_article(measure)} of {amount}",))
        return None

    def _rebased(self, description: Description, base: Description) -> Description | None:
        """A narrowing of the member, as the same narrowing of `base`."""
        if isinstance(description, Narrowed) and description.base == self.member:
            return replace(description, base=base, objects=())
        if isinstance(description, Related) and description.anchor == self.member:
            things = self._things(description, many=False)
            return Fitting(base, (f"with {with_article(things)}",)) if things else None
        return None

    def _counted(self, step: StepRecord, many: bool) -> str | None:
        sets = self.reader.given_sets(step)
        return self._things(sets[0], many) if step.meaning.kind == "count" and sets else None

    def _things(self, description: Description, many: bool) -> str | None:
        """ "cups near it", for what stands in a relation to the member."""
        match description:
            case Related(base=Named(phrase=phrase), relation=relation, anchor=self.member):
                adjectives, noun, tail = split_noun(phrase)
                return " ".join(filter(None, (*adjectives, inflected(noun, many), tail, relation, "it")))
        return None
