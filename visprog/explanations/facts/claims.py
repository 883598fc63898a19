"""What a sentence says, as data. The words are rendered from these."""

from collections.abc import Iterator
from dataclasses import dataclass

from .descriptions import Description, Given, Narrowed, One, Related


@dataclass(frozen=True)
class Count:
    """There are exactly `count` of a description, zero included; or at least that many, if not `exact`."""

    description: Description
    count: int
    exact: bool = True


@dataclass(frozen=True)
class Are:
    """Each of `objects` fits a description: these are "small red cubes"."""

    objects: tuple[str, ...]
    description: Description


@dataclass(frozen=True)
class Has:
    """The object `subject.objects[0]` has this value of an attribute."""

    subject: Description
    attribute: str
    value: str


@dataclass(frozen=True)
class Holds:
    """One object is in a relation to another: `subject` is "left of" `other`."""

    subject: str
    relation: str
    other: str


Claim = Count | Are | Has | Holds


def with_implied(claim: Claim) -> Iterator[Claim]:
    """A claim, then what its noun phrases say in passing about the objects that they point at."""
    yield claim
    if isinstance(claim, Count):
        yield from pointed_at(claim.description)
    elif isinstance(claim, Has):
        yield from pointed_at(claim.subject)


def pointed_at(description: Description) -> Iterator[Claim]:
    """That the objects of a noun phrase fit its noun and its relations, and so for each anchor in it."""
    core, objects = description, description.objects
    while isinstance(core, One | Related):
        if isinstance(core, Related) and isinstance(core.anchor, One):
            yield from (Holds(a, core.relation, b) for a in objects for b in core.anchor.objects)
        elif isinstance(core, Related):
            break
        core = core.base
    if objects and not isinstance(core, Given):
        yield Are(objects, core)
    for anchor in anchors(description):
        yield from pointed_at(anchor)


def anchors(description: Description) -> Iterator[Description]:
    """The single objects that a description mentions, other than its own, outermost only."""
    for part in description.parts:
        if isinstance(part, One) and not (isinstance(description, Narrowed) and part is description.base):
            yield part
        else:
            yield from anchors(part)
