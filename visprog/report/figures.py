"""Pictures with marks on them. Each picture and mask is defined once, and every figure refers to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..explanations import Explanation, first_sightings
from ..explanations.english.spans import clipped, percent
from ..trace import ImageValue, ObjectRecord, ObjectsValue, StepRecord, Trace
from ..values import Box
from .outlines import outline

COLOURS = 8  # as many as base.css defines
_LABELLED = 6  # with more marks than this, a label shows only while its mark is pointed at
_CHARACTER = 7.2  # the width of one in a label, in pixels


@dataclass(frozen=True)
class Mark:
    key: int  # stands for the object's id in the page, so that no id from a trace becomes markup
    box: Box
    colour: int
    title: str
    label: str
    masked: bool
    state: str  # its class in the page: mark, miss or removed
    x: float  # where the label goes, as percentages of the figure
    y: float
    dx: float  # and then in pixels, to stay inside it
    dy: float

    @property
    def label_width(self) -> float:
        return _label_width(self.label)


@dataclass(frozen=True)
class Figure:
    picture: int
    view: Box
    width: int
    height: int
    title: str
    marks: list[Mark] = field(default_factory=list)
    quiet: bool = False


class Figures:
    """Makes a report's figures, and gathers what they refer to."""

    def __init__(self, trace: Trace, explanation: Explanation) -> None:
        self.trace = trace
        self.pictures = {name: n for n, name in enumerate(trace.pictures)}
        self.first = first_sightings(trace)
        self.outlines: dict[int, str | None] = {}
        self.colours: dict[str, int] = {}
        self._keys: dict[str, int] = {}
        self._sets: dict[frozenset[str], int] = {}
        for span in explanation.spans:
            self.colour(span.objects)

    def key(self, item: str) -> int:
        return self._keys.setdefault(item, len(self._keys))

    def keys(self, items: Sequence[str]) -> str:
        return " ".join(str(self.key(item)) for item in items)

    def colour(self, items: Sequence[str]) -> int:
        """The colour that all these objects have; or else a new one, which those without any then take."""
        own = {self.colours.get(item) for item in items} or {0}
        colour = own.pop() if len(own) == 1 else None
        if colour is None:
            colour = self._sets.setdefault(frozenset(items), len(self._sets) % COLOURS)
        for item in items:
            self.colours.setdefault(item, colour)
        return colour

    def chance(self, item: ObjectRecord) -> str:
        """The object's probability, if this is the record of its first sighting."""
        return "drawn" if item.drawn else percent(item.score) if self.first.get(item.id) is item else ""

    def words(self, step: StepRecord) -> list[ObjectRecord]:
        """The words that a step's result rests on, or else all that it read, as objects of one colour."""
        any_used = any(word.used for word in step.words)
        read = [
            ObjectRecord(
                id=f"{w.picture} {w.box}", picture=w.picture, box=w.box, label=w.text, score=w.probability
            )
            for w in step.words
            if w.picture in self.pictures and (w.used or not any_used)
        ]
        self.colour([word.id for word in read])
        return read

    def image(self, image: ImageValue, size: tuple[int, int], title: str = "") -> Figure:
        view = Box(*image.box)
        scale = min(size[0] / view.width, size[1] / view.height)
        width, height = (max(round(side * scale), 1) for side in (view.width, view.height))
        title = title or self.trace.pictures[image.picture].name
        return Figure(self.pictures[image.picture], view, width, height, title)

    def evidence(
        self,
        image: ImageValue,
        size: tuple[int, int],
        items: Sequence[ObjectRecord],
        rejected: Sequence[ObjectRecord] = (),
        removed: Sequence[ObjectRecord] = (),
    ) -> Figure:
        """Objects in the colours of their noun phrases."""
        figure = self.image(image, size)
        marks = [
            self._mark(figure, item, self.colour([item.id]), item.label + " (drawn)" * item.drawn)
            for item in items
        ]
        return self._marked(figure, marks, rejected, removed, quiet=len(items) > _LABELLED)

    def objects(
        self,
        value: ObjectsValue,
        size: tuple[int, int],
        near_misses: bool = True,
        removed: Sequence[ObjectRecord] = (),
    ) -> Figure:
        """A set in one colour, numbered. Every member is drawn, so the boxes can be counted."""
        image, picture = value.image, self.trace.pictures[value.image.picture]
        if any(Box(*item.box).share_inside(Box(*image.box)) < 0.5 for item in value.items):
            image = ImageValue(picture=image.picture, box=picture.box)  # a correction can lie outside a crop
        figure, colour = self.image(image, size), self.colour([item.id for item in value.items])
        marks = [self._mark(figure, item, colour, str(n)) for n, item in enumerate(value.items, 1)]
        return self._marked(
            figure, marks, value.rejected if near_misses else (), removed, quiet=not near_misses
        )

    def reading(self, words: Sequence[ObjectRecord], size: tuple[int, int]) -> Figure:
        """The part of the first word's picture that holds the words, with each marked."""
        own = [word for word in words if word.picture == words[0].picture]
        x0, y0, x1, y1 = zip(*(word.box for word in own), strict=True)
        whole, held = Box(*self.trace.pictures[own[0].picture].box), Box(min(x0), min(y0), max(x1), max(y1))
        view = held.padded(whole.width / 10, whole.height / 10) & whole
        return self.evidence(ImageValue(picture=own[0].picture, box=view if view.area else whole), size, own)

    def crop(self, item: ObjectRecord, side: int) -> Figure:
        """A square around one object."""
        box = Box(*item.box)
        reach = max(box.width, box.height, 1) * 0.55
        view = Box(*box.center, *box.center).padded(reach, reach)
        return Figure(self.pictures[item.picture], view, side, side, item.label)

    def _marked(
        self,
        figure: Figure,
        marks: list[Mark],
        rejected: Sequence[ObjectRecord],
        removed: Sequence[ObjectRecord],
        quiet: bool,
    ) -> Figure:
        misses = [self._mark(figure, item, 0, self.chance(item) or "left out", "miss") for item in rejected]
        misses += [self._mark(figure, item, 0, "removed", "removed") for item in removed]
        # Small marks lie on top, where the pointer can reach them.
        ordered = sorted(marks + misses, key=lambda mark: -mark.box.area)
        return Figure(figure.picture, figure.view, figure.width, figure.height, figure.title, ordered, quiet)

    def _mark(self, figure: Figure, item: ObjectRecord, colour: int, label: str, state: str = "mark") -> Mark:
        key, box, view, label = self.key(item.id), Box(*item.box), figure.view, clipped(label, 24)
        if key not in self.outlines and item.id in self.trace.masks and state == "mark":
            self.outlines[key] = outline(self.trace.masks[item.id])
        shown = box & view
        x, y = (shown.x0 - view.x0) / view.width, (shown.y0 - view.y0) / view.height
        dx = -1.0
        if x > 0.85 or (x > 0.65 and len(label) > 6):  # right-aligned, so that it does not leave the figure
            x, dx = (shown.x1 - view.x0) / view.width, 1 - _label_width(label)
        first = self.first.get(item.id, item)
        about = {"miss": "left out", "removed": "removed by a person"}.get(
            state, "drawn by a person" * item.drawn
        )
        chance = percent(first.score) if first.label == item.label and not item.drawn else ""
        title = ", ".join(filter(None, (clipped(item.label, 80), chance, about)))
        masked = bool(self.outlines.get(key)) and state == "mark"
        return Mark(key, box, colour, title, label, masked, state, x * 100, y * 100, dx, -18 * (y > 0.1))


def _label_width(label: str) -> float:
    return _CHARACTER * len(label) + 10
