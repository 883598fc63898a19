"""Which findings an answer rests on: those of the steps under its operators."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..trace import ImagesValue, ImageValue, ObjectsValue, PlainValue, RecordValue, StepRecord, Trace
from ..values import normalise, singular, to_text
from .claims import (
    Are,
    Count,
    Description,
    Extreme,
    Fitting,
    Given,
    Has,
    Matching,
    Named,
    Narrowed,
    One,
    Sharing,
    Words,
    the,
)
from .clauses import Clause, Clauses, Finding, claims_of
from .questions import field_asked
from .reader import SET_OPERATORS, Reader
from .selections import passes
from .symbolic import value_text
from .words import GENERIC, clipped, listed, quoted, shown, split_noun, text, uncapitalised

_MOST_MEMBERS = 4


class Evidence(Reader):
    """Where a method takes `alone`, that finding is the answer's only one, so there is room for detail."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self.say = Clauses(trace)

    def findings(self) -> list[Finding]:
        result = self.trace.by_name.get(self.trace.result or "")
        for step in self.trace.steps:  # a choice that fails on a tie, which the answer then names
            if result and step.loop and step.error in result.notes:
                return self._about_loop(step)
        steps, edits = self.sources([self.trace.result]), self.sources([self.trace.picture])
        return self._about_all([*steps, *edits], alone=len(steps) == 1)

    def sources(self, names: Iterable[str | None]) -> list[StepRecord]:
        """The steps that found out what these values rest on, in the order of the program's text.

        A branch that was not taken gives nothing. Edits come in the order in which they were made.
        """
        steps: dict[str, StepRecord] = {}
        pending = list(names)[::-1]
        while pending:
            step = self.trace.by_name.get(pending.pop() or "")
            if step and step.name not in steps and (step.status != "skipped" or self.missing(step)):
                steps[step.name] = step
                if self._only_combines(step):
                    pending += reversed(step.refs)
                elif step.meaning.kind == "edit":
                    pending += self.refs(step, ImageValue)
        chosen = [step for step in steps.values() if not self._only_combines(step)]
        return chosen[::-1] if any(step.meaning.kind == "edit" for step in chosen) else chosen

    def missing(self, step: StepRecord) -> Description | None:
        """The empty set of which a step needed one object, itself or through its arguments."""
        pending, seen = [step], set()
        while pending:
            step = pending.pop()
            sets = self.given_sets(step) if step.meaning.kind == "one" and step.status == "failed" else []
            if sets and not sets[0].objects:
                return sets[0]
            seen.add(step.name)
            needed = (self.trace.by_name.get(name) for name in step.refs if name not in seen)
            pending += [source for source in needed if source and source.output is None]
        return None

    def _only_combines(self, step: StepRecord) -> bool:
        """Whether a step finds out nothing itself, so that its evidence is that of its arguments."""
        on_sets = step.operator and step.module in SET_OPERATORS
        if step.corrected or step.loop or step.absent or step.output is None or on_sets:
            return False
        if (step.meaning.kind, step.meaning.says) == ("attribute", "name"):
            return self.image_of(step) not in (None, *self.trace.inputs)  # how it was chosen is what matters
        return step.operator or step.meaning.kind in ("passing", "summary")

    def _about_all(self, steps: Sequence[StepRecord], alone: bool = False) -> list[Finding]:
        return list(dict.fromkeys(found for step in steps for found in self._about(step, alone)))

    def _about(self, step: StepRecord, alone: bool) -> Sequence[Finding]:
        value = step.output
        if value is None or (step.absent and not step.loop):
            if absent := self.missing(step):
                return self._count(absent)
            cause = step.absent or step.error
            return [self.say.remark(uncapitalised(clipped(cause)))] if cause else []
        if (
            step.loop
            and not step.corrected
            and (step.module == "each" or not isinstance(value, ObjectsValue))
        ):
            return self._about_loop(step)
        match value:
            case ImagesValue() | RecordValue():
                return [self._about_undeclared(step, value_text(value) or "nothing")]
            case ImageValue():
                return self._about_image(step)
            case PlainValue():
                counts = step.meaning.kind in ("count", "existence", "place") and not step.corrected
                sets = self.given_sets(step) if counts else []
                if sets and not (step.meaning.kind == "place" and sets[0].objects):
                    return self._count(sets[0], step.meaning.kind != "existence", alone)
                return [self._about_value(step, value.value)]
        found = self.sets[step.name]
        if isinstance(found, One | Extreme) and found.objects:
            return [self.say.remark(found, " is marked" if len(found.objects) == 1 else " are marked")]
        return self._by_label(found) or self._count(found, alone=alone)

    def _about_value(self, step: StepRecord, value: object) -> Clause:
        kind, target, words, say = step.meaning.kind, self.target(step), self.phrase(step), self.say
        if step.corrected:
            return say.remark("a person set ", *self._what_it_gives(step), f" to {shown(value)}")
        if kind in ("match", "test") and isinstance(value, bool) and (passing := self.tested(step)):
            passing = replace(passing, objects=target.objects if value else ())
            return say.tested(target, Count(passing, int(value), exact=not value))
        match "question" if kind == "reading" and "vlm" in step.roles and not step.words else kind:
            case "question" if words:
                return say.answered(target, words, clipped(to_text(value), 300))
            case "reading":
                return say.read(target, words, value)
            case _ if not self.says(step):
                return self._about_undeclared(step, shown(value))
            case "attribute" if target.objects:
                return say.has(Has(target, words, clipped(to_text(value))))
            case "attribute":
                return say.remark(f"the {words} of ", target, f" is {shown(value)}")
            case "measure":
                unit = step.meaning.unit
                rounded = round(value, 1) if isinstance(value, float) and abs(value) > 1 else value
                noun = None if isinstance(value, str) else self.measure_of(step, target)
                amount = f"{clipped(to_text(rounded))} {unit}" if unit else shown(rounded)
                return say.measured(target, self.said(step), noun, amount)
            case "place":
                return say.remark(target, f" {'are' if len(target.objects) > 1 else 'is'} {words}")
        return say.remark(*self.said(step))

    def _what_it_gives(self, step: StepRecord) -> Words:
        target, words = self.target(step), self.phrase(step)
        about = (" for ", target) if target.objects else ()
        match step.meaning.kind:
            case "count" if step.name == self.trace.result:
                return ("the count",)
            case "attribute":
                return f"the {words} of ", target
            case "count":
                return "the count of ", self.say.sought(target)
            case "reading" if field := field_asked(words):
                return field, *about
            case "question" | "reading" if words:
                return f"the answer to {quoted(words)}", *about
        return f"the result of step {self.number(step.name)}", *about

    def _about_loop(self, loop: StepRecord) -> list[Finding]:
        """What the rounds found, after whatever they took from outside the loop."""
        over, outside, rounds = self.members(loop), [], []
        for each in loop.rounds:
            if passes(each, self.trace) if over else each.kept:
                own = {inner.name for step in each.steps for inner in step.walk()}
                steps = self.sources([*(each.test.refs if each.test and not over else ()), *each.value.refs])
                outside += [step for step in steps if step.name not in own]
                found = self._about_all([step for step in steps if step.name in own])
                rounds.append((self.sets.get(each.name) or self.view(each.name), found))
        if over is None:
            outside += self.sources(ref for node in loop.inputs.values() for ref in node.refs)
        before = self._about_all(list({step.name: step for step in outside}.values()))
        counts = [
            (clipped(self.trace.pictures[each.member.picture].name, 60), found[0])
            for each, (_, found) in zip(loop.rounds, rounds, strict=False)
            if isinstance(each.member, ImageValue) and len(found) == 1 and isinstance(found[0], Count)
            if (key := self.trace.by_name.get(each.value.ref or "")) and key.meaning.kind == "count"
        ]
        if loop.module in ("max by", "min by") and 0 < len(counts) == len(loop.rounds):
            return [*before, self.say.ranked("most" if loop.module == "max by" else "fewest", counts)]
        if over and not over.objects:
            return [*before, *self._count(over, alone=not before)]
        return [*before, *self.say.each(over or Given("image"), rounds, not over or self._is_whole(over))]

    def _is_whole(self, description: Description) -> bool:
        """Whether no search under it may have missed some."""
        return not any(self.sets[name] in description.tree for name in self.incomplete)

    def _count(self, found: Description, exact: bool = True, alone: bool = False) -> list[Finding]:
        """How many there are; or, if not `exact`, whether there are any."""
        if isinstance(found, Extreme) and found.objects and not exact and not found.after:
            found = found.base  # nobody says "there is the largest cup"
        total = len(found.objects)
        count = Count(found, total, not total or ((exact or total != 1) and self._is_whole(found)))
        options = [each for each in self.say.unlike(found) if each.objects]
        if options and sorted(item for each in options for item in each.objects) == sorted(found.objects):
            return [count for each in options for count in self._count(each, exact)]
        if isinstance(found, Narrowed):
            base = found.base
            if isinstance(base, One) and not exact:
                return [self.say.tested(base, count)]
            # The base of a search in a crop is no step's set: nothing is known of the rest of the picture.
            if not total and not base.objects and base in self.sets.values():
                return self._count(base, exact, alone)
            if not total and alone and base.objects and _has_a_noun(base):
                return [self.say.emptied(base, found)]
        return self._in_detail(count) if alone else [count]

    def _in_detail(self, count: Count) -> list[Finding]:
        """With the value that the objects share, and each one's attributes if all were observed."""
        found = told = count.description
        findings: list[Finding] = []
        if isinstance(found, Sharing) and (value := self._observed(found.anchor).get(found.attribute)):
            findings.append(self.say.has(Has(found.anchor, found.attribute, clipped(value))))
            is_among = set(found.anchor.objects) & set(found.base.objects)
            base = Matching(found.base, "other") if is_among else found.base
            told = Fitting(base, (f"of the same {found.attribute}",), objects=found.objects)
        order, known = list(self.trace.attributes), [self.attributes.get(item, {}) for item in found.objects]
        members = []
        if order and len(known) <= _MOST_MEMBERS and all(seen.keys() >= set(order) for seen in known):
            members = [
                Named(clipped(" ".join(seen[name] for name in order)), objects=(item,))
                for item, seen in zip(found.objects, known, strict=True)
                if not isinstance(found, Named)
            ]
        each = listed([self.say.counted(member, 1, exact=False) for member in members])
        words = text(self.say.there([replace(count, description=told)]), ": " if each else "", each)
        claims = (*claims_of(count), *(Are(member.objects, member) for member in members))
        return [*findings, Clause(words, claims) if findings or members else count]

    def _observed(self, one: Description) -> dict[str, str]:
        return self.attributes.get(one.objects[0], {}) if one.objects else {}

    def _by_label(self, found: Description) -> list[Count]:
        """A count for each label, if the labels are all that is known of the objects."""
        if not isinstance(found, Given) or found.how:
            return []
        groups: dict[str, list[str]] = {}
        for item in found.objects:
            groups.setdefault(clipped(self.records[item].label, 80), []).append(item)
        return [
            Count(Given(label, found.image, objects=tuple(ids)), len(ids), len(ids) > 1)
            for label, ids in groups.items()
        ]

    def _about_image(self, step: StepRecord) -> list[Finding]:
        sets, words, remark = self.given_sets(step), self.said(step), self.say.remark
        if not words or step.meaning.kind not in ("crop", "edit"):
            return [self._about_undeclared(step, "this image")]
        if sets and not sets[0].objects:
            unsure = Clause(text(self.say.none_found(sets[0]), " for certain"))
            return [unsure] if step.doubts else self._count(sets[0])
        if step.meaning.kind == "crop":
            return [remark("this is the part of the picture ", *words, " ", the(self.target(step)))]
        if sets and words[0] == sets[0] and len(labels := self._by_label(sets[0])) > 1:
            return [*labels, remark("they", *words[1:])]
        return [remark(*words)]

    def _about_undeclared(self, step: StepRecord, value: str) -> Clause:
        summary = f" ({uncapitalised(clipped(step.summary))})" if step.summary else ""
        gives = f"{quoted(step.module)}{summary} gives {value}"
        if self.refs(step, ObjectsValue) or self.image_of(step):
            return self.say.remark("for ", self.target(step), f", {gives}")
        given = ", ".join(map(shown, self.values(step)[:_MOST_MEMBERS]))
        return self.say.remark(f"for {given}, {gives}" if normalise(given) else gives)


def _has_a_noun(found: Description) -> bool:
    return isinstance(found, Named) and singular(split_noun(found.phrase)[1]) not in GENERIC
