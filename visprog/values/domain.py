"""What is known about one kind of picture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal


@dataclass(frozen=True)
class Attribute:
    """A property of which every object has exactly one value."""

    name: str
    values: Mapping[str, tuple[str, ...]]  # each value and its synonyms
    looks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # words that the matcher knows better
    noun: bool = False  # its values name the object ("cube") rather than describe it ("red")
    threshold: float | None = None  # decided by measuring, not by the matcher: see docs/domains.md


@dataclass(frozen=True)
class Perception:
    """How the modules look at a kind of picture."""

    things: Literal["detector", "segmenter", "both"] = "both"  # what proposes objects
    min_area: float = 0.001  # of the image, for a region from the segmenter
    max_area: float = 0.5
    second_look: bool = True  # whether other models search when the detector finds nothing
    horizon: float | None = None  # its height in the picture (0 top, 1 bottom), for a fixed camera
    footprint: float = 0.0  # how far above its lower edge an object stands, as a share of its height

    def __post_init__(self) -> None:
        if not 0 <= self.min_area < self.max_area <= 1:
            raise ValueError(
                "min_area and max_area are shares of the picture, from 0 to 1, the smaller first"
            )
        if not 0 <= self.footprint <= 1:
            raise ValueError("footprint is a share of an object's height, from 0 to 1")
        if self.horizon is not None and not -100 <= self.horizon <= 1:
            raise ValueError("horizon is a share of the picture's height: at most 1, and negative above it")


@dataclass(frozen=True)
class Domain:
    name: str
    attributes: tuple[Attribute, ...] = ()  # in the order in which English says them
    captions: tuple[str, ...] = ("a photo of a {}.",)  # how an object is described to the matcher
    background: tuple[str, ...] = ()  # what else a proposed region can be
    perception: Perception = field(default_factory=Perception)
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # settings for back ends, by role
    models: Mapping[str, str] = field(default_factory=dict)
    examples: str = ""  # in the format of an examples file
    core: int = 0  # how many of the first examples replace the usual fixed ones

    @cached_property
    def words(self) -> dict[str, tuple[str, str]]:
        """The (attribute, value) that each word, plural or short phrase of the domain stands for."""
        return {
            form: (attribute.name, value)
            for attribute in self.attributes
            for value, synonyms in attribute.values.items()
            for word in (value, *synonyms)
            for form in ((word, f"{word}s", f"{word}es") if attribute.noun else (word,))
        }

    @property
    def nouns(self) -> tuple[str, ...]:
        """The values that name an object, with their synonyms."""
        values = (item for a in self.attributes if a.noun for item in a.values.items())
        return tuple(word for value, synonyms in values for word in (value, *synonyms))

    def attribute(self, name: str) -> Attribute | None:
        name = name.lower().replace("colour", "color")
        return next((a for a in self.attributes if a.name.replace("colour", "color") == name), None)

    def read(self, phrase: str) -> tuple[list[tuple[str, str]], list[str]]:
        """The (attribute, value) pairs that a phrase names, and its other words."""
        words, named, rest = phrase.lower().replace(",", " ").split(), [], []
        while words:
            length = next((n for n in (3, 2, 1) if " ".join(words[:n]) in self.words), 0)
            if length:
                named.append(self.words[" ".join(words[:length])])
            else:
                rest.append(words[0])
            words = words[length or 1 :]
        return named, rest
