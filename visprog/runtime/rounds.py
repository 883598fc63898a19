"""Unrolling a loop: its body once for each member, as ordinary steps with names of their own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..language import Body, Formula, Operation, Ref, Step
from ..language.operators import EACH, MAX_BY, MIN_BY
from ..values import Images, Item, Items, Object, Objects, Type
from .records import Round

WORTH_A_LOOK = 0.15  # a rejected candidate less probable than this gets no round


def members(over: Any) -> list[Item]:
    """What a loop goes through, rejected candidates included."""
    if isinstance(over, Objects):
        return [Item(None, item, item.score, item.kept) for item in over.candidates]
    if isinstance(over, Images):
        return [Item(None, *each) for each in zip(over.candidates, over.scores, over.kept, strict=True)]
    items = over if isinstance(over, Items) else Items.gather(over.value)
    return [item for item in items.candidates if item.value is not None]


def weighs_doubt(step: Step) -> bool:
    """Whether the loop's result has room for a rejected candidate's chance."""
    return step.module not in (MAX_BY, MIN_BY) and not (step.module == EACH and step.type is Type.IMAGES)


def unroll(step: Step, body: Body, over: Any) -> list[Round]:
    rounds: dict[str, Round] = {}
    for position, item in enumerate(members(over), 1):
        is_place = isinstance(item.about, Object) and item.about.doubt and step.type is Type.OBJECTS
        if item.kept or ((item.score >= WORTH_A_LOOK or is_place) and weighs_doubt(step)):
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
