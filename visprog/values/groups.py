"""Values made of several others, each with a probability of its own: lists, records and images."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .convert import Scalar
from .image import Image
from .objects import Object
from .uncertain import Uncertain

_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Item:
    """One item of a list. Like an object, it has a `score`, that it belongs there, and a verdict, `kept`."""

    value: Uncertain[Any] | None  # None: it was not judged, or has no value
    about: Object | Image | None = None
    score: float = 1.0
    kept: bool = True
    problem: str = ""  # why it has no value

    @property
    def probability(self) -> float:
        """That its verdict and its value are right."""
        if not self.kept:
            return 1 - self.score
        return self.score * (1.0 if self.value is None else self.value.probability)

    def drawn(self, chances: np.ndarray) -> list[Scalar | None]:
        """Its value for each pair of uniform numbers: None where it is absent, or has an unlisted value."""
        distribution = {} if self.value is None else self.value.distribution
        outcomes = [*distribution, None]
        places = np.searchsorted(np.cumsum(list(distribution.values())), chances[1], side="right")
        return [
            outcomes[n] if there else None for n, there in zip(places, chances[0] < self.score, strict=True)
        ]


@dataclass(frozen=True)
class Items(Uncertain[tuple[Scalar, ...]]):
    """A list that remembers each item's alternatives, and the object or image that the item is about.

    Its `value` is the plain tuple. Length and iteration cover the kept items; `candidates` has the rejected
    ones too.
    """

    candidates: tuple[Item, ...] = ()
    description: str = ""  # what the items are about, to say so when there are none
    missed: float = 0.0  # the probability that there is one more, which is not even a candidate
    sizes: Uncertain[int] | None = None  # its length, where the items' scores are not independent

    @classmethod
    def gather(cls, items: Iterable[Any], description: str = "", missed: float = 0.0) -> "Items":
        """A list of Items, Uncertains or plain values. Its probability is that every item is right."""
        candidates = tuple(item if isinstance(item, Item) else Item(Uncertain.of(item)) for item in items)
        value = tuple(item.value.value for item in candidates if item.kept and item.value is not None)
        right = math.prod(item.probability for item in candidates)
        return cls(value, {value: right}, candidates, description, missed)

    def __iter__(self) -> Iterator[Item]:
        return (item for item in self.candidates if item.kept and item.value is not None)

    def __len__(self) -> int:
        return len(self.value)

    def readings(self) -> list[tuple[tuple[Scalar, ...], float]]:
        """What the list may really be, with each reading's probability. The first is the list as it stands.

        One model judges all the items, so their doubts are not independent, and must not pile up: the list is
        as likely to stand as its least sure item. The rest is shared among seeded draws that differ from it.
        """
        judged = [item for item in self.candidates if item.value is not None]
        standing = min((item.probability for item in judged), default=1.0)
        draws = np.random.default_rng(0)
        columns = [item.drawn(draws.random((2, _DRAWS))) for item in judged if standing < 1]
        drawn = (tuple(value for value in row if value is not None) for row in zip(*columns, strict=True))
        others = Counter(reading for reading in drawn if reading != self.value)
        share = (1 - standing) / (others.total() or 1)
        return [(self.value, standing), *((reading, n * share) for reading, n in others.items())]


@dataclass(frozen=True, eq=False)
class Answers:
    """A record: named answers, each with its own probability."""

    entries: Mapping[str, Uncertain[Any] | None]  # None: what it asks about was not found

    @property
    def value(self) -> dict[str, Any]:
        return {name: None if entry is None else entry.value for name, entry in self.entries.items()}

    @property
    def probability(self) -> float:
        """That of its least sure answer, so that asking for more does not make each seem less sure."""
        return min((entry.probability for entry in self.entries.values() if entry is not None), default=1.0)

    @property
    def rows(self) -> list[tuple[Object | Image, dict[str, Uncertain[Any] | None]]] | None:
        """Each object or image with its answers, if this is a table: lists about the same ones."""
        columns = {name: entry for name, entry in self.entries.items() if entry is not None}
        if not columns or not all(isinstance(entry, Items) for entry in columns.values()):
            return None
        cells = {n: [i for i in e.candidates if i.kept] for n, e in columns.items() if isinstance(e, Items)}
        first, *others = ([item.about for item in column] for column in cells.values())
        if None in first or any(column != first for column in others):
            return None
        return [
            (about, {name: cells[name][n].value if name in cells else None for name in self.entries})
            for n, about in enumerate(first)
            if about
        ]


@dataclass(frozen=True, eq=False)
class Images:
    """Several images, in order. After a test, those that failed it ride along, as rejected objects do."""

    candidates: tuple[Image, ...]
    scores: tuple[float, ...] = ()  # of each candidate; none given means all are certain
    kept: tuple[bool, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "candidates", tuple(self.candidates))
        object.__setattr__(self, "scores", tuple(self.scores) or (1.0,) * len(self.candidates))
        object.__setattr__(self, "kept", tuple(self.kept) or tuple(score > 0.5 for score in self.scores))

    def __iter__(self) -> Iterator[Image]:
        return (image for image, kept in zip(self.candidates, self.kept, strict=True) if kept)

    def __len__(self) -> int:
        return sum(self.kept)

    def __getitem__(self, index: int) -> Image:
        return list(self)[index]

    @property
    def probability(self) -> float:
        """The probability that every verdict is right."""
        return math.prod(p if kept else 1 - p for p, kept in zip(self.scores, self.kept, strict=True))
