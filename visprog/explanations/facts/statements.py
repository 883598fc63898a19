"""The clauses of an explanation, as data: a claim, a few claims said together, or what no scene can check."""

from collections.abc import Iterator
from dataclasses import dataclass

from .claims import Are, Claim, Count, Has, pointed_at, with_implied
from .descriptions import Description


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
class Remark:
    """Ready words around a noun phrase. `after` may hold {is}, which agrees with the phrase."""

    before: str
    about: Description | None = None
    after: str = ""


Statement = Count | Has | Itemised | Emptied | Tested | Answered | Remark


def claims_in(statement: Statement) -> Iterator[Claim]:
    match statement:
        case Count() | Has():
            yield from with_implied(statement)
        case Itemised(count, members):
            yield from (*with_implied(count), *members)
        case Emptied(whole, part):
            yield from (*with_implied(whole), *with_implied(part))
        case Tested(subject, count):
            yield from (*pointed_at(subject), *with_implied(count))
        case Answered(target=about) | Remark(about=Description() as about):
            yield from pointed_at(about)
