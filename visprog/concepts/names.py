"""The concepts of a run, by name."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..values import Image, Object, Objects
from ..values.english import singular
from .concept import Concept, Patches, coincide, find, looks

_DENIALS = ("not", "non")


class Mention(NamedTuple):
    """A taught name within a phrase."""

    name: str
    denied: bool
    rest: str  # the phrase's other words


def name_key(name: str) -> tuple[str, ...]:
    """What two spellings of a name share: "Empty stalls" is "stall-empty", as some data sets have it."""
    return tuple(sorted(map(singular, re.findall(r"[^\W_]+", name.casefold()))))


class Concepts(Mapping[str, Concept]):
    """Any spelling of a name finds its concept. Of two with one name, the later is used."""

    def __init__(self, concepts: Iterable[Concept] = ()) -> None:
        self._by_key = {name_key(concept.name): concept for concept in concepts}

    def __getitem__(self, name: str) -> Concept:
        return self._by_key[name_key(name)]

    def __iter__(self) -> Iterator[str]:
        return (concept.name for concept in self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    @property
    def objects(self) -> list[str]:
        return [name for name in self if self[name].finder]

    @property
    def properties(self) -> list[str]:
        return [name for name in self if self[name].judge]

    def kinds_of(self, phrase: str) -> list[Concept]:
        """The object of that name; or all of "empty stall" and "full stall", taught together, for "stall".

        One longer name alone does not stand for its noun: "hot dog" says nothing of dogs.
        """
        words, exact = set(name_key(phrase)), self.get(phrase)
        wider = [c for key, c in self._by_key.items() if c.finder and words and words <= set(key)]
        if exact and exact.finder:
            return [exact, *(c for c in wider if c is not exact and c.finder is exact.finder)]
        return wider if len(wider) > 1 and len({c.finder for c in wider}) == 1 else []

    def mentioned(self, phrase: str) -> Mention | None:
        """The longest taught name among the words of a phrase. One with "or" is not taken apart."""
        words = phrase.replace("-", " ").split()
        for length in range(len(words), 0, -1):
            for start in range(len(words) - length + 1):
                name, before, after = (
                    " ".join(words[start : start + length]),
                    words[:start],
                    words[start + length :],
                )
                if name in self and "or" not in before + after:
                    denied = bool(before) and before[-1] in _DENIALS
                    rest = [word for word in before[: start - denied] + after if word != "and"]
                    return Mention(name, denied, " ".join(rest))
        return None

    def find(self, name: str, image: Image, features: Patches) -> Objects:
        return find(self.kinds_of(name), image, features)

    def match(self, name: str, items: Sequence[Object], features: Patches) -> list[float]:
        """The probability that each object has the property, or is the object, of that name."""
        if judge := self[name].judge:
            return judge(looks(items, features))[:, 1].tolist()
        return coincide(self.kinds_of(name), items, features)
