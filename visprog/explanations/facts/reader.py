"""Looks values up in a trace, and describes each set of objects by the meaning of the steps that gave it."""

import re
from dataclasses import replace
from typing import Any

from ...trace import ImageValue, ObjectRecord, ObjectsValue, PlainValue, StepRecord, Trace
from ...values import to_text
from ..english.spans import clipped, formatted, quoted
from .descriptions import (
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Fitting,
    Given,
    Matching,
    Named,
    One,
    Related,
    Sharing,
    Within,
    Without,
    Words,
    the,
)

# The half of the picture that a crop shows when it has no object to go by.
HALVES = {"left of": "left", "right of": "right", "above": "top", "below": "bottom"}
_SET_OPERATORS = {"|": Either, "&": Both, "without": Without}
_SLOT = re.compile(r"\{(\w+)(!r)?(?::([^{}]*))?\}")
_MOST_PARTS = 24  # of a description; nobody could follow a longer one


class Reader:
    """It takes no step's arguments on trust, as a file may hold anything."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.records: dict[str, ObjectRecord] = {}
        self.attributes: dict[str, dict[str, str]] = {}  # what was observed, by object id
        self.sets: dict[str, Description] = {}  # by step name
        for step in trace.steps:
            for fact in step.facts:
                if fact.value is not None:
                    self.attributes.setdefault(fact.subject, {})[fact.name] = fact.value
            if isinstance(step.output, ObjectsValue):
                self.records |= {item.id: item for item in step.output.items}
                self.sets[step.name] = self._describe(step, step.output)

    def refs(self, step: StepRecord, kind: type) -> list[str]:
        """The names of the step's arguments of one type, in order."""
        names = (ref for node in step.inputs.values() for ref in node.refs)
        return [name for name in names if isinstance(self.trace.value_of(name), kind)]

    def given_sets(self, step: StepRecord) -> list[Description]:
        return [self.sets[name] for name in self.refs(step, ObjectsValue) if name in self.sets]

    def values(self, step: StepRecord) -> list[Any]:
        """The step's text, number, truth and list arguments, in order."""
        given = (self.trace.value_of(node.ref) if node.ref else node.value for node in step.inputs.values())
        return [value.value for value in given if isinstance(value, PlainValue)]

    def target(self, step: StepRecord) -> Description:
        """The objects that a step was given, or else the picture that it looked at."""
        return next(iter(self.given_sets(step)), None) or self.view(self._image_of(step))

    def subjects(self, step: StepRecord) -> Words:
        """Every set of objects that a step was given, or stand-ins for those that were never worked out."""
        names = [n for n, node in step.inputs.items() if node.ref and not self.trace.value_of(node.ref)]
        return (*self.given_sets(step), *(self._argument(step, n, "") for n in names)) or (self.target(step),)

    def view(self, name: str | None) -> Description:
        """The picture, or the part of it, that the value called `name` shows."""
        source, image = self.trace.by_name.get(name or ""), self.trace.value_of(name)
        if source and source.meaning.kind == "view":
            return Given(self.phrase(source) or "picture")
        slot = self._slot(image) if isinstance(image, ImageValue) else "image"
        part = self._placed(Given("area", slot), name)
        if isinstance(part, Related) and part.relation == "around":
            return part.anchor
        whole = Given(f"{slot} image" if slot in ("left", "right") else "picture")
        return part if isinstance(part, Related | Within) else whole

    def says(self, step: StepRecord) -> str:
        """The template that the step's module declares for these arguments."""
        meaning = step.meaning
        given = map(to_text, (*self.values(step), *meaning.defaults.values()))
        return next((meaning.cases[text] for text in given if text in meaning.cases), meaning.says)

    def phrase(self, step: StepRecord) -> str:
        """What the module says, where that is only text."""
        words = self.filled(self.says(step), step)
        return clipped("".join(part for part in words if isinstance(part, str)), 200)

    def filled(self, template: str, step: StepRecord) -> Words:
        """A template with the step's arguments in its slots."""
        words: list[str | Description] = []
        end = 0
        for slot in _SLOT.finditer(template):
            words.append(template[end : slot.start()])
            end = slot.end()
            if slot[1] == "is":
                subject = next((part for part in reversed(words) if isinstance(part, Description)), None)
                words.append("are" if subject and len(subject.objects) > 1 else "is")
            else:
                words.append(self._argument(step, slot[1], "r" if slot[2] else slot[3] or ""))
        return tuple(filter(None, (*words, template[end:])))

    def _argument(self, step: StepRecord, name: str, form: str) -> str | Description:
        node = step.inputs.get(name)
        if node is None and name in step.meaning.defaults:
            return formatted(step.meaning.defaults[name], form)
        ref = node and node.ref
        value = self.trace.value_of(ref) if ref else node.value if node else step.output
        if isinstance(value, PlainValue) and (node or name == "value"):
            return formatted(value.value, form)
        if isinstance(value, ImageValue) and ref:
            return self.view(ref)
        numbers = (n for n, other in enumerate(self.trace.steps, 1) if other.name == ref)
        return self.sets.get(ref or "") or next((f"the result of step {n}" for n in numbers), "the result")

    def _slot(self, image: ImageValue) -> str:
        return self.trace.pictures[image.picture].slot

    def _image_of(self, step: StepRecord) -> str | None:
        return next(iter(self.refs(step, ImageValue)), None)

    def _placed(self, base: Description, image: str | None) -> Description:
        """`base`, kept to the part of the picture that the value called `image` shows."""
        step = self.trace.by_name.get(image or "")
        if step is None or step.meaning.kind != "crop":
            return base
        relation, anchor = self.phrase(step) or "around", next(iter(self.given_sets(step)), None)
        if isinstance(anchor, Given) and anchor.phrase.endswith(" half") and relation == "around":
            return Within(base, f"in the {anchor.phrase}", objects=base.objects)
        if anchor and anchor.objects:
            return Related(base, relation, the(anchor), objects=base.objects)
        half = HALVES.get(relation)
        return Within(base, f"in the {half} half", objects=base.objects) if half else base

    def _describe(self, step: StepRecord, value: ObjectsValue) -> Description:
        ids = tuple(item.id for item in value.items)
        known = self._by_meaning(step, value, ids)
        if known and len(known.tree) <= _MOST_PARTS:
            return replace(known, objects=ids)
        labels = {item.label for item in value.items}
        phrase = clipped(labels.pop(), 80) if len(labels) == 1 else "object"
        worded = known or step.operator or step.meaning.step or step.meaning.kind in ("naming", "passing")
        return Given(phrase, self._slot(value.image), "" if worded else _picked_by(step), objects=ids)

    def _by_meaning(self, step: StepRecord, value: ObjectsValue, ids: tuple[str, ...]) -> Description | None:
        words, slot, template = self.phrase(step), self._slot(value.image), self.says(step)
        match "operator" if step.operator else step.meaning.kind, self.given_sets(step):
            case "search", _ if words.endswith(" half") and step.meaning.cases:
                return Given(words, slot)
            case "search", _ if words:
                return self._placed(Named(words.lower(), slot, objects=ids), self._image_of(step))
            case "naming", [base]:
                return None if base.objects else base
            case "one", [base]:
                return base if isinstance(base, One) else One(base)
            case "operator", [first, second] if step.module in _SET_OPERATORS:
                return _SET_OPERATORS[step.module](first, second)  # type: ignore[no-any-return]
            case "operator" | "passing", [*bases]:
                return next((base for base in bases if base.objects == ids), None)
            case _, [base, *anchors] if not template:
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
            case "place", [base]:
                return Within(base, words)
            case "extreme", [base, *_]:
                before, _, after = template.partition("{noun}")
                which = "".join(map(str, self.filled(before.strip(), step)))
                return Extreme(base, which, self.filled(after.strip(), step))
            case _, [base, *_]:
                return Fitting(base, self.filled(template, step))
        return None


def _picked_by(step: StepRecord) -> str:
    return f"picked by {quoted(step.module)}"
