"""Pairs a run's objects with those of the true scene, and checks its explanation against that scene."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from ..explanations import claims as said
from ..explanations import explain
from ..trace import ObjectRecord, ObjectsValue, Trace
from ..values import Box, Domain, Scene, canonical, singular
from .clevr import MEANING
from .scoring import one_to_one

# A true scene's boxes may be nominal and whole, where a found box covers only what is not hidden.
_SAME_PLACE = 0.15
_SAME_BOX = 0.85  # two steps can find one object under two ids

_ANYTHING = frozenset({"thing", "object", "item"})


def identify(objects: Iterable[ObjectRecord], true: Sequence[Box]) -> dict[str, int]:
    """Which true object each id is. An id that is absent is no object, or a second box on one."""
    boxes = {item.id: Box(*item.box) for item in objects}
    ids = list(boxes)
    paired = {ids[i]: j for i, j in one_to_one(list(boxes.values()), true, _SAME_PLACE).items()}
    twins = {a: j for a in ids for b, j in paired.items() if boxes[a].iou(boxes[b]) > _SAME_BOX}
    return twins | paired


def kept_objects(trace: Trace) -> list[ObjectRecord]:
    return [item for s in trace.steps if isinstance(s.output, ObjectsValue) for item in s.output.items]


class Claims(TypedDict):
    true: int
    false: int
    unchecked: int  # about something that a scene graph does not record


class _Unknowable(Exception):
    pass


def check_claims(trace: Trace, scene: Scene, domain: Domain | None = None) -> Claims:
    explanation = explain(trace)
    identity = identify([*kept_objects(trace), *explanation.cited], [known.box for known in scene.objects])
    world = _World(scene, identity, MEANING | (domain.words if domain else {}))
    outcomes = [world.check(claim) for claim in explanation.claims]
    return Claims(true=outcomes.count(True), false=outcomes.count(False), unchecked=outcomes.count(None))


@dataclass(frozen=True)
class _World:
    """Written apart from the modules that read a scene, so that their mistakes cannot confirm themselves."""

    scene: Scene
    identity: Mapping[str, int]
    words: Mapping[str, tuple[str, str]]

    def check(self, claim: said.Claim) -> bool | None:
        try:
            return self.holds(claim)
        except _Unknowable:
            return None

    def holds(self, claim: said.Claim) -> bool:
        """A claim about a box that is no true object is false."""
        match claim:
            case said.Count():
                actual = len(self.members(claim.description))
                return actual == claim.count if claim.exact else actual >= claim.count
            case said.Are():
                members = self.members(claim.description)
                return all(self.identity.get(name) in members for name in claim.objects)
            case said.Has():
                subject = self.pointed_at(claim.subject)
                value = self.words.get(claim.value, ("", canonical(claim.value)))[1]
                return bool(subject) and all(self.attribute(n, claim.attribute) == value for n in subject)
            case said.Holds():
                pair = self.identity.get(claim.subject), self.identity.get(claim.other)
                return pair in self.pairs(claim.relation)
        raise _Unknowable

    def members(self, description: said.Description) -> set[int]:
        """The true objects that fit a description."""
        match description:
            case said.Named():
                return {n for n in range(len(self.scene.objects)) if self.fits(n, description.phrase)}
            case said.One() | said.Given():
                return self.pointed_at(description)
            case said.Matching():
                return {n for n in self.members(description.base) if self.fits(n, description.phrase)}
            case said.Related():
                pairs, anchors = self.pairs(description.relation), self.members(description.anchor)
                return {n for n in self.members(description.base) if any((n, a) in pairs for a in anchors)}
            case said.Sharing():
                name, anchors = description.attribute, self.members(description.anchor)
                values = {self.attribute(n, name) for n in anchors}
                return {
                    n for n in self.members(description.base) - anchors if self.attribute(n, name) in values
                }
            case said.Both():
                return self.members(description.base) & self.members(description.other)
            case said.Without():
                return self.members(description.base) - self.members(description.other)
            case said.Either():
                return self.members(description.first) | self.members(description.second)
        raise _Unknowable

    def pointed_at(self, description: said.Description) -> set[int]:
        return {self.identity[name] for name in description.objects if name in self.identity}

    def fits(self, position: int, phrase: str) -> bool:
        known = self.scene.objects[position]
        own = {singular(word) for text in (known.label, *known.attributes.values()) for word in text.split()}
        words = map(singular, phrase.lower().split())
        return all(word in own | _ANYTHING or self.words.get(word, ("", ""))[1] in own for word in words)

    def attribute(self, position: int, name: str) -> str:
        known = self.scene.objects[position]
        values = {"kind": known.label, **known.attributes}
        if name not in values:
            raise _Unknowable
        return canonical(values[name])

    def pairs(self, relation: str) -> set[tuple[int, int]]:
        pairs = {(subject, other) for subject, name, other in self.scene.relations if name == relation}
        if not pairs:
            raise _Unknowable
        return pairs
