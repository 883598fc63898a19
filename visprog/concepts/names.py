"""The concepts of a run, by name."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..values import Image, Object, Objects
from ..values.english import singular
from .concept import NEAR_MISS, Concept, Seeing, appearances, verdicts

_ITSELF, _OVERLAPPING = 0.999, 0.3  # IoUs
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

    def find(self, name: str, image: Image, models: Seeing) -> Objects:
        concepts = self.kinds_of(name)  # they share a finder
        finder, kinds = concepts[0].finder, {concept.kind: concept for concept in concepts}
        assert finder
        boxes, chances = finder(image, models)
        scores, kept = verdicts(chances, list(kinds), min(concept.threshold for concept in concepts))
        names = [kinds[max(kinds, key=row.__getitem__)].name for row in chances]
        items = (Object(image, *fields) for fields in zip(boxes, names, scores, kept, strict=True))
        missed = 1 - (1 - min(concept.unseen for concept in concepts)) ** max(int(kept.sum()), 1)
        return Objects(image, tuple(items), concepts[0].name, min(missed, 0.9)).plausible(NEAR_MISS)

    def match(self, name: str, items: Sequence[Object], models: Seeing) -> list[float]:
        """The probability that each object, however it was found, has that property or is that object."""
        if judge := self[name].judge:
            return judge(appearances(items, models))[:, 1].tolist()
        concepts = self.kinds_of(name)
        finder, kinds = concepts[0].finder, [concept.kind for concept in concepts]
        assert finder
        found = {image: finder(image, models) for image in dict.fromkeys(item.image for item in items)}
        fits = []
        for item in items:
            boxes, chances = found[item.image]
            ious = np.array([item.box.iou(box) for box in boxes])
            its_own = item.label in self and self[item.label].finder is finder
            if its_own and ious.max(initial=0) > _ITSELF:  # so its score has the doubt that it is real
                own = chances[ious.argmax()]
                fits.append(float(own[kinds].sum() / max(own.sum(), 1e-9)))
            else:
                fits.append(float(chances[ious > _OVERLAPPING][:, kinds].sum(1).max(initial=0)))
        return fits
