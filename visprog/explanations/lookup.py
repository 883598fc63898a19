"""Looks a step's arguments up in a trace, and puts them into the templates that its module declares."""

import re
from typing import Any

from ..trace import (
    AnyValue,
    ImagesValue,
    ImageValue,
    Node,
    ObjectRecord,
    ObjectsValue,
    PlainValue,
    StepRecord,
    Trace,
)
from ..values import singular, to_text
from .claims import Answering, Description, Fitting, Given, Matching, Named, Related, Words, the
from .words import COLOURS, PEOPLE, clipped, formatted, image_name

# The half of the picture that a crop shows when it has no object to go by.
HALVES = {"left of": "left", "right of": "right", "above": "top", "below": "bottom"}
_SLOT = re.compile(r"\{(\w+)(!r)?(?::([^{}]*))?\}")


def value_at(node: Node, trace: Trace) -> AnyValue | None:
    return trace.value_of(node.ref) if node.ref else node.value


def value_of(step: StepRecord | None) -> Any:
    """The text, number, truth or list that a step gave, if it gave one."""
    return step.output.value if step and isinstance(step.output, PlainValue) else None


def first_sightings(trace: Trace) -> dict[str, ObjectRecord]:
    """Each object as it was first found. Its score there is the only one shown for it.

    Later steps multiply that score by their own doubts, which a reader would take for a contradiction.
    """
    first: dict[str, ObjectRecord] = {}
    for value in _sets(trace):
        for item in (*value.items, *value.rejected):
            first.setdefault(item.id, item)
    return first


def numbered(trace: Trace) -> dict[str, int]:
    """The number on each object's box, by its id. One that it had before a correction stays."""
    numbers = {item: track.number for item, track in trace.tracks.items()} | trace.numbers
    kept = [item for value in _sets(trace) for item in value.items]
    removed = [item for step in trace.by_name.values() for item in step.removed]
    doubts = [doubt.object for step in trace.by_name.values() for doubt in step.doubts]
    for item in (*kept, *removed, *doubts, *first_sightings(trace).values()):
        numbers.setdefault(item.id, len(numbers) + 1)
    return numbers


def _sets(trace: Trace) -> list[ObjectsValue]:
    return [step.output for step in trace.by_name.values() if isinstance(step.output, ObjectsValue)]


class Lookup:
    """It takes no step's arguments on trust, as a file may hold anything."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.records: dict[str, ObjectRecord] = {}
        self.attributes: dict[str, dict[str, str]] = {}  # what was observed, by object id
        self.sets: dict[str, Description] = {}  # by the name of a step or of a loop's round

    def number(self, name: str | None) -> int | None:
        """The place, from 1, of the step with this name, or of the loop that holds it."""
        holding = (
            n for n, step in enumerate(self.trace.steps, 1) if any(s.name == name for s in step.walk())
        )
        return next(holding, None)

    def refs(self, step: StepRecord, kind: type) -> list[str]:
        """The names of the step's arguments of one type, in order."""
        names = (ref for node in step.inputs.values() for ref in node.refs)
        return [name for name in names if isinstance(self.trace.value_of(name), kind)]

    def given_sets(self, step: StepRecord) -> list[Description]:
        return [self.sets[name] for name in self.refs(step, ObjectsValue) if name in self.sets]

    def values(self, step: StepRecord) -> list[Any]:
        """The step's text, number, truth and list arguments, in order."""
        given = (value_at(node, self.trace) for node in step.inputs.values())
        return [value.value for value in given if isinstance(value, PlainValue)]

    def target(self, step: StepRecord) -> Description:
        """The objects that a step was given, or else the picture that it looked at."""
        return next(iter(self.given_sets(step)), None) or self.view(self.image_of(step))

    def subjects(self, step: StepRecord) -> Words:
        """Every set of objects that a step was given, or stand-ins for those that were never worked out."""
        names = [n for n, node in step.inputs.items() if node.ref and not self.trace.value_of(node.ref)]
        return (*self.given_sets(step), *(self._argument(step, n, "") for n in names)) or (self.target(step),)

    def view(self, name: str | None) -> Description:
        """The picture, or the part of it, that the value called `name` shows."""
        source, image = self.trace.by_name.get(name or ""), self.trace.value_of(name)
        if source and source.meaning.kind == "view":
            return Given(self.phrase(source) or "picture")
        slot = self.slot(image) if isinstance(image, ImageValue) else "image"
        part = self.placed(Given("area", slot), name)
        if isinstance(part, Related) and part.relation == "around":
            return part.anchor
        return Given(image_name(slot)) if isinstance(part, Given) else part

    def says(self, step: StepRecord) -> str:
        """The template that the step's module declares for these arguments."""
        meaning = step.meaning
        left_out = (value for name, value in meaning.defaults.items() if name not in step.inputs)
        given = map(to_text, (*self.values(step), *left_out))
        return next((meaning.cases[text] for text in given if text in meaning.cases), meaning.says)

    def said(self, step: StepRecord) -> Words:
        return self.filled(self.says(step), step)

    def superlative(self, step: StepRecord) -> tuple[str, Words]:
        """For an extreme: the words before its noun, and those after it."""
        before, _, after = self.says(step).partition("{noun}")
        return "".join(map(str, self.filled(before.strip(), step))), self.filled(after.strip(), step)

    def phrase(self, step: StepRecord) -> str:
        """What the module says, where that is only text."""
        return clipped("".join(part for part in self.said(step) if isinstance(part, str)), 200)

    def tested(self, step: StepRecord) -> Description | None:
        """For a step that gives yes or no: the description that has an object exactly when it gives yes."""
        target, words = self.target(step), self.phrase(step)
        match step.meaning.kind:
            case "existence" if self.given_sets(step):
                return target
            case "match" if words:
                return Matching(target, words.lower())
            case "test" if words:
                return Fitting(target, self.said(step))
            case "question" if words:
                return Answering(target, words)
        return None

    def measure_of(self, step: StepRecord, subject: Description) -> str | None:
        """ "area", for a step that measures the area of `subject`."""
        match step.meaning.kind, self.said(step):
            case "measure", (str() as noun, about) if about == subject and noun.endswith(" of "):
                return noun.removesuffix(" of ")
        return None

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
        return self._in_colour(tuple(filter(None, (*words, template[end:]))), step)

    def _in_colour(self, words: Words, step: StepRecord) -> Words:
        """To have a colour is to wear it: "wearing red", and not "with a red"."""
        match words:
            case ("with " | "without " as lead, str() as part) if (
                colour := part.partition(" ")[2]
            ) in COLOURS:
                named = {singular(each.phrase) for each in self.target(step).tree if isinstance(each, Named)}
                return (f"{'not ' * (lead == 'without ')}{'wearing' if named & PEOPLE else 'in'} {colour}",)
        return words

    def _argument(self, step: StepRecord, name: str, form: str) -> str | Description:
        node = step.inputs.get(name)
        if node is None and name in step.meaning.defaults:
            return formatted(step.meaning.defaults[name], form)
        ref = node.ref if node else None
        if form == "step":
            places = {each.name: f"step {n}" for n, each in enumerate(self.trace.steps, 1)}
            return places.get(ref or "", "the other" if name == "b" else "one test")
        value = value_at(node, self.trace) if node else step.output
        if isinstance(value, PlainValue) and (node or name == "value"):
            return formatted(value.value, form)
        if isinstance(value, ImageValue) and ref:
            return self.view(ref)
        if isinstance(value, ImagesValue):
            return "the images"
        place = self.number(ref) if ref not in self.sets else None
        return self.sets.get(ref or "") or (f"the result of step {place}" if place else "the result")

    def slot(self, image: ImageValue) -> str:
        return self.trace.pictures[image.picture].slot

    def image_of(self, step: StepRecord) -> str | None:
        return next(iter(self.refs(step, ImageValue)), None)

    def placed(self, base: Description, image: str | None) -> Description:
        """`base`, kept to the part of the picture that the value called `image` shows."""
        step = self.trace.by_name.get(image or "")
        if step is None or step.meaning.kind != "crop":
            return base
        relation, anchor = self.phrase(step) or "around", next(iter(self.given_sets(step)), None)
        if isinstance(anchor, Given) and anchor.phrase.endswith(" half") and relation == "around":
            return Fitting(base, (f"in the {anchor.phrase}",), objects=base.objects)
        if anchor and anchor.objects:
            return Related(base, relation, the(anchor), objects=base.objects)
        half = HALVES.get(relation)
        return Fitting(base, (f"in the {half} half",), objects=base.objects) if half else base
