"""What a sentence says, as data: claims that a scene can check, and the statements that hold them."""

from collections.abc import Iterator
from dataclasses import dataclass

from .descriptions import Description, Given, Narrowed, One, Related, Words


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


@dataclass(frozen=True)
class Itemised:
    """A count, and what each of the objects is."""

    count: Count
    members: tuple[Are, ...]


@dataclass(frozen=True)
class Emptied:
    """There are some of `whole`, but none of `part`, which narrows it."""

    whole: Count
    part: Count


@dataclass(frozen=True)
class Tested:
    """The one object `subject` passes a test, or does not: `count` is of those that do."""

    subject: Description
    count: Count


@dataclass(frozen=True)
class Answered:
    """What the VQA model said of one object or of a view."""

    target: Description
    question: str
    answer: str


@dataclass(frozen=True)
class Measured:
    """A quantity. `what` is the words after "the"; `noun`, such as "area", is set if it is `subject`'s."""

    subject: Description
    what: Words
    noun: str | None
    amount: str


@dataclass(frozen=True)
class Each:
    """What a loop found about each member of `over`, which has no objects if the members are images."""

    over: Description
    rounds: tuple[tuple[Description, tuple["Statement", ...]], ...]
    exact: bool = True  # whether there are no other members


@dataclass(frozen=True)
class Ranked:
    """A count in each image, by its file's name. The first is the one with the `which`: most or fewest."""

    which: str
    counts: tuple[tuple[str, Count], ...]


@dataclass(frozen=True, init=False)
class Remark:
    """What no scene can check, but for its noun phrases."""

    words: Words

    def __init__(self, *words: str | Description) -> None:
        object.__setattr__(self, "words", words)


Statement = Count | Has | Itemised | Emptied | Tested | Answered | Measured | Each | Ranked | Remark


def claims_in(statement: Statement) -> Iterator[Claim]:
    """Its claims, each followed by what its noun phrases say about the objects that they point at."""
    match statement:
        case Count(description=about) | Has(subject=about):
            yield from (statement, *pointed_at(about))
        case Itemised(count, members):
            yield from (*claims_in(count), *members)
        case Emptied(whole, part):
            yield from (*claims_in(whole), *claims_in(part))
        case Tested(subject, count):
            yield from (*pointed_at(subject), *claims_in(count))
        case Answered(target=about):
            yield from pointed_at(about)
        case Each(over, rounds, exact):
            yield from claims_in(Count(over, len(rounds), exact)) if over.objects else ()
            yield from (claim for _, found in rounds for inner in found for claim in claims_in(inner))
        case Ranked(_, counts):
            yield from (claim for _, count in counts for claim in claims_in(count))
        case Remark(words) | Measured(what=words):
            yield from (
                claim for part in words if isinstance(part, Description) for claim in pointed_at(part)
            )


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
