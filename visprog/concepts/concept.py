"""What was taught, by name: objects to find, and properties of found objects."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..values import Box, Image, Object, Objects
from ..values.english import singular
from ..values.geometry import overlaps
from . import grids
from .finders import SAME_OBJECT, Classifier, Finder, Seeing

NEAR_MISS = 0.03  # a less probable candidate is dropped
_CROP_CELLS, _CROP_GROWTH = 8, 1.15
_ITSELF = 0.999  # an IoU
_DENIALS = ("not", "non")


@dataclass(frozen=True, eq=False)
class Concept:
    """One taught name. An object has a `finder`, and a property a `judge`."""

    name: str
    examples: int
    photos: int
    models: Mapping[str, str]  # by role: those that it was taught on, and works with
    finder: Finder | None = None
    kind: int = 0  # which of the finder's kinds it is
    threshold: float = 0.5  # the probability from which a candidate is kept
    unseen: float = 0.0  # the share of such objects that do not even become a candidate
    judge: Classifier | None = None  # its classes are no and yes

    @property
    def origin(self) -> str:
        photos = f"{self.photos} photo{'s' * (self.photos != 1)}"
        return f'"{self.name}" was taught from {self.examples} examples in {photos}'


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
        self.objects = [name for name in self if self[name].finder]
        self.properties = [name for name in self if self[name].judge]

    def __getitem__(self, name: str) -> Concept:
        return self._by_key[name_key(name)]

    def __iter__(self) -> Iterator[str]:
        return (concept.name for concept in self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def kinds_of(self, phrase: str) -> list[Concept]:
        """The object of that name; or all of "empty stall" and "full stall", taught together, for "stall".

        They share a finder. One longer name alone does not stand for its noun: "hot dog" is no dog.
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
                name = " ".join(words[start : start + length])
                before, after = words[:start], words[start + length :]
                if name in self and "or" not in before + after:
                    denied = bool(before) and before[-1] in _DENIALS
                    rest = [word for word in before[: start - denied] + after if word != "and"]
                    return Mention(name, denied, " ".join(rest))
        return None

    def find(self, name: str, image: Image, models: Seeing) -> Objects:
        concepts = self.kinds_of(name)
        finder, kinds = concepts[0].finder, [concept.kind for concept in concepts]
        assert finder
        found = finder(image, models)
        scores, kept = found.verdicts(kinds, min(concept.threshold for concept in concepts))
        boxes = [Box(*box).shifted(*image.offset) for box in found.boxes.tolist()]
        names = [concepts[n].name for n in found.kinds[:, kinds].argmax(1)]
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
        seen = {image: finder(image, models) for image in dict.fromkeys(item.image for item in items)}
        fits = []
        for item in items:
            found = seen[item.image]
            ious = overlaps(found.boxes, np.array(item.image.local(item.box)))[0][:, 0]
            its_own = item.label in self and self[item.label].finder is finder
            if its_own and ious.max(initial=0) > _ITSELF:  # its score already has the doubt that it is real
                fits.append(float(found.kinds[ious.argmax(), kinds].sum()))
            else:
                fits.append(float(found.chances[ious > SAME_OBJECT][:, kinds].sum(1).max(initial=0)))
        return fits


def appearances(items: Sequence[Object], models: Seeing) -> np.ndarray:
    """A row for each object, from its own crop, so that it does not depend on the object's size."""
    crops = models.features.patches([item.crop(_CROP_GROWTH) for item in items], _CROP_CELLS)
    wholes = (grids.extent(crop)[None] * np.array([0, 0, 1, 1], np.float32) for crop in crops)
    return np.vstack([grids.appearance(c.astype(np.float32), w) for c, w in zip(crops, wholes, strict=True)])
