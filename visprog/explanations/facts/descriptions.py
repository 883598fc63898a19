"""Sets of objects, described by what they are rather than by the steps that found them.

A description means something in any scene, so it can be evaluated against a true one. `objects` holds the
ids of those that this run found to fit it.
"""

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
class Within(Narrowed):
    """Those in a part of the picture, such as "in the left half" or "around the bus"."""

    place: str


@dataclass(frozen=True)
class Extreme(Narrowed):
    which: str  # the words before the noun: "largest"
    after: Words = ()  # and those after it: "nearest to the door"


@dataclass(frozen=True)
class Fitting(Narrowed):
    """Those that pass a test, which is worded to follow "is": "without a hat"."""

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
