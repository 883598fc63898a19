"""CLEVR's world: its words, the noun phrases that a question makes of them, and its scene graphs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import InputError
from ...values import Box, Scene, SceneObject

Filter = tuple[str, str]  # an attribute and its value

ATTRIBUTES = ("size", "color", "material", "shape")  # in the order in which English says them
_WORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"small": ("tiny",), "large": ("big",)},
    "color": dict.fromkeys(("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"), ()),
    "material": {"metal": ("metallic", "shiny"), "rubber": ("matte",)},
    "shape": {"cube": ("block",), "sphere": ("ball",), "cylinder": ()},
}
MEANING: dict[str, Filter] = {
    word: (attribute, value)
    for attribute, values in _WORDS.items()
    for value, synonyms in values.items()
    for word in (value, *synonyms)
}
_NOUNS = [word for word, (attribute, _) in MEANING.items() if attribute == "shape"]
_ADJECTIVES = [word for word in MEANING if word not in _NOUNS]
_PHRASE = re.compile(rf"\b((?:(?:{'|'.join(_ADJECTIVES)}) )*(?:{'|'.join(_NOUNS)}|thing|object))s?\b")

_RELATIONS = {"left": "left of", "right": "right of", "front": "in front of", "behind": "behind"}
_FOCAL_LENGTH = 525.0  # in pixels: a 35 mm lens on a 32 mm sensor, 480 pixels wide
_RADIUS = {"small": 0.35, "large": 0.7}
_OUTLINE = {"sphere": (1.0, 1.0), "cylinder": (1.05, 1.3), "cube": (1.3, 1.35)}  # in radii, from the camera


def filters_of(phrase: str) -> frozenset[Filter]:
    return frozenset(MEANING[word] for word in phrase.split() if word in MEANING)


class Phrases:
    """Hands out a question's noun phrases, in the singular, each to the filters that it spells."""

    def __init__(self, question: str | None) -> None:
        self._all: list[str] = _PHRASE.findall(" ".join((question or "").lower().split()))
        self._unused = list(self._all)

    def take(self, filters: Iterable[Filter]) -> str:
        """The first unused phrase that fits, else any that fits, else CLEVR's own values."""
        wanted = frozenset(filters)
        phrase = next((p for p in (*self._unused, *self._all) if filters_of(p) == wanted), None)
        if phrase in self._unused:
            self._unused.remove(phrase)
        if phrase:
            return phrase
        ordered = sorted(wanted, key=lambda pair: (ATTRIBUTES.index(pair[0]), pair[1]))
        noun = [] if any(attribute == "shape" for attribute, _ in wanted) else ["thing"]
        return " ".join([value for _, value in ordered] + noun)


def scene_from_clevr(record: Mapping[str, Any]) -> Scene:
    """One entry of a scenes file's "scenes". Objects keep their order."""
    try:
        relations = tuple(
            (int(subject), name, anchor)
            for key, name in _RELATIONS.items()
            for anchor, subjects in enumerate(record["relationships"][key])
            for subject in subjects
        )
        return Scene(tuple(map(_object, record["objects"])), relations)
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"That is not a CLEVR scene ({type(error).__name__}: {error}). "
            'It needs "objects", with their attributes and "pixel_coords", and "relationships".'
        ) from error


def _object(record: Mapping[str, Any]) -> SceneObject:
    """CLEVR gives each object's centre and no box, so this box is nominal."""
    x, y, depth = record["pixel_coords"]
    radius = _FOCAL_LENGTH * _RADIUS[record["size"]] / depth
    across, up = (radius * share for share in _OUTLINE[record["shape"]])
    box = Box(x - across, y - up, x + across, y + up)
    return SceneObject(box, record["shape"], {name: record[name] for name in ATTRIBUTES})
