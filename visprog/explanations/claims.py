"""What a sentence says, as data: descriptions of sets of objects, and claims about them.

A description means something in any scene, so it can be evaluated against a true one. `objects` holds the
ids of those that this run found to fit it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

ALL_IMAGES = "images"  # in place of one input's name


@dataclass(frozen=True)
class Description:
    objects: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def parts(self) -> tuple["Description", ...]:
        values = (
            v for value in vars(self).values() for v in (value if isinstance(value, tuple) else (value,))
        )
        return tuple(value for value in values if isinstance(value, Description))

    @property
    def tree(self) -> list["Description"]:
        """Itself and every description inside it."""
        return [self, *(inner for part in self.parts for inner in part.tree)]


Words = tuple[str | Description, ...]
"""Ready text with noun phrases in it."""


@dataclass(frozen=True)
class Named(Description):
    """Everything in an input image that a phrase names. "thing" names any object."""

    phrase: str
    image: str = "image"


@dataclass(frozen=True)
class Given(Description):
    """Exactly `objects`, chosen in a way that no description captures, such as by a plug-in."""

    phrase: str
    image: str = "image"
    how: str = ""  # words that follow the noun, as in "picked by sharpest"


@dataclass(frozen=True)
class Narrowed(Description):
    """Some of `base`."""

    base: Description


@dataclass(frozen=True)
class One(Narrowed):
    """The one object in `objects`, which is said to fit `base`: "the red cube"."""


@dataclass(frozen=True)
class Member(One):
    """The object that one round of a loop is about: "the second cup"."""

    place: int  # from 1; 0 when it is the only one


@dataclass(frozen=True)
class Matching(Narrowed):
    phrase: str


@dataclass(frozen=True)
class Answering(Narrowed):
    """Those for which the answer to a question is yes."""

    question: str


@dataclass(frozen=True)
class Related(Narrowed):
    """Those in a relation ("left of", "in front of", "holding") to any of `anchor`, never to themselves."""

    relation: str
    anchor: Description


@dataclass(frozen=True)
class Sharing(Narrowed):
    """Those with the same value of an attribute as `anchor`, never the anchor itself."""

    attribute: str
    anchor: Description


@dataclass(frozen=True)
class Extreme(Narrowed):
    which: str  # the words before the noun: "largest"
    after: Words = ()  # and those after it: "nearest to the door"


@dataclass(frozen=True)
class Fitting(Narrowed):
    """Those that pass a test, which is worded to follow "is": "without a hat", "in the left half"."""

    words: Words


@dataclass(frozen=True)
class Both(Narrowed):
    """The intersection."""

    other: Description


@dataclass(frozen=True)
class Without(Narrowed):
    """The difference."""

    other: Description


@dataclass(frozen=True)
class Either(Description):
    """The union."""

    first: Description
    second: Description


def the(description: Description) -> Description:
    """The best of a set, as one object."""
    return description if isinstance(description, One) else One(description, objects=description.objects[:1])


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


def implied(description: Description) -> Iterator[Claim]:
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
    for anchor in _anchors(description):
        yield from implied(anchor)


def _anchors(description: Description) -> Iterator[Description]:
    """The single objects that a description mentions, other than its own, outermost only."""
    for part in description.parts:
        if isinstance(part, One) and not (isinstance(description, Narrowed) and part is description.base):
            yield part
        else:
            yield from _anchors(part)
