"""From the steps that gave objects to descriptions of those objects."""

from dataclasses import replace
from typing import Any

from ...trace import ImageValue, ObjectRecord, ObjectsValue, PlainValue, StepRecord, Trace
from ...values import to_text
from ..english.spans import clipped, quoted
from .descriptions import (
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Given,
    Matching,
    Named,
    One,
    Related,
    Sharing,
    Within,
    Without,
)

SPATIAL = ("left_of", "right_of", "above", "below", "in_front_of", "behind", "inside", "near")
EXTREMES = ("largest", "smallest", "leftmost", "rightmost")
# For each crop, where it lies from its object, and the half that it shows when there is none.
CROPS = {
    "CROP_LEFTOF": ("left of", "left"),
    "CROP_RIGHTOF": ("right of", "right"),
    "CROP_ABOVE": ("above", "top"),
    "CROP_BELOW": ("below", "bottom"),
} | dict.fromkeys(
    ("crop", "CROP", "CROP_FRONTOF", "CROP_INFRONT", "CROP_INFRONTOF", "CROP_BEHIND", "CROP_AHEAD"),
    ("around", ""),
)
_HALVES = ("TOP", "BOTTOM", "LEFT", "RIGHT")
_LABELLING = ("label", "everything", "CLASSIFY", "SELECT", "SEG")
_LARGEST = 24  # parts in a description; nobody could follow a longer one


class Reader:
    """Looks things up in a trace. It takes no step's arguments on trust, as a file may hold anything."""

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

    def words(self, step: StepRecord) -> str:
        """The step's first such argument, as text."""
        return clipped(to_text(next(iter(self.values(step)), "")), 200)

    def slot(self, image: ImageValue) -> str:
        return self.trace.pictures[image.picture].slot

    def placed(self, base: Description, image: str | None) -> Description:
        """`base`, kept to the part of the picture that the value called `image` shows."""
        step = self.trace.by_name.get(image or "")
        if step is None or step.module not in CROPS:
            return base
        relation, half = CROPS[step.module]
        anchor = next(iter(self.given_sets(step)), None)
        if isinstance(anchor, Given) and anchor.phrase.endswith(" half") and relation == "around":
            return Within(base, f"in the {anchor.phrase}", objects=base.objects)
        if anchor and anchor.objects:
            return Related(base, relation, the(anchor), objects=base.objects)
        return Within(base, f"in the {half} half", objects=base.objects) if half else base

    def _describe(self, step: StepRecord, value: ObjectsValue) -> Description:
        ids = tuple(item.id for item in value.items)
        known = self._known(step, value, ids)
        if known and len(known.tree) <= _LARGEST:
            return replace(known, objects=ids)
        labels = {item.label for item in value.items}
        phrase = clipped(labels.pop(), 80) if len(labels) == 1 else "object"
        plug_in = not (known or step.operator or step.module in _LABELLING)
        how = f"picked by {quoted(step.module)}" if plug_in else ""
        return Given(phrase, self.slot(value.image), how, objects=ids)

    def _known(self, step: StepRecord, value: ObjectsValue, ids: tuple[str, ...]) -> Description | None:
        module, words, slot = step.module, self.words(step), self.slot(value.image)
        if module == "LOC" and words in _HALVES:
            return Given(f"{words.lower()} half", slot)
        if module in ("find", "LOC", "faces", "FACEDET"):
            named = Named(words.lower() or "face", slot, objects=ids)
            return self.placed(named, next(iter(self.refs(step, ImageValue)), None))
        match module, self.given_sets(step):
            case "label" | "CLASSIFY" | "SELECT", [base] if not base.objects:
                return base
            case "the", [base]:
                return base if isinstance(base, One) else One(base)
            case "segment" | "RESULT" | "EVAL" | "constant" | "if", [*bases]:
                return next((base for base in bases if base.objects == ids), None)
            case "filter", [base]:
                return Matching(base, words.lower())
            case "where", [base]:
                return Answering(base, words)
            case "related", [base, others]:
                # Only those that some object was found to be in the relation to are worth pointing at.
                partners = {fact.other for fact in step.facts if fact.subject in ids}
                others = replace(others, objects=tuple(i for i in others.objects if i in partners or not ids))
                return Related(base, words, others)
            case "same", [base, anchor]:
                return Sharing(base, words, anchor)
            case "on_side", [base]:
                return Within(base, f"in the {words} half")
            case "|", [first, second]:
                return Either(first, second)
            case "&", [base, other]:
                return Both(base, other)
            case "without", [base, other]:
                return Without(base, other)
            case _, [base, anchor] if module in SPATIAL:
                return Related(base, module.replace("_", " "), anchor)
            case _, [base] if module in EXTREMES:
                return Extreme(base, module)
        return None


def the(description: Description) -> Description:
    """The best of a set, as one object."""
    return description if isinstance(description, One) else One(description, objects=description.objects[:1])
