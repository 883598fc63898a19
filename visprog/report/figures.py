"""Pictures with marks on them. Each picture and mask is defined once, and every figure refers to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..explanations import Explanation, clipped, first_sightings, numbered, percent
from ..trace import ImageValue, ObjectRecord, ObjectsValue, StepRecord, Trace
from ..trace.schema import WordRecord
from ..values import Box
from .shapes import outline

COLOURS = 8  # as many as base.css defines
# The kinds of step that judge each object.
_TESTS = ("match", "test", "relation", "likeness", "place", "question")
_NAMED = 6  # with more marks than this, a label is the box's number alone
# By a mark's state: what is said of it, and the field of a Correction that a click on it fills.
_STATES = {
    "mark": ("", "remove"),
    "covered": ("covered to be safe", "remove"),
    "miss": ("left out", "keep"),  # shown on request
    "dropped": ("left out", "keep"),  # it was kept until this step, and is always shown
    "doubt": ("may still show", "keep"),
    "removed": ("removed by a person", "keep"),
    "runner-up": ("runner-up", ""),
    "word": ("", ""),
}


@dataclass(frozen=True)
class Mark:
    item: ObjectRecord
    key: str  # stands for the object's id in the page, so that no id from a trace becomes markup
    state: str  # its class in the page
    colour: int
    number: int | None  # None for a word
    chance: str
    step: str  # the one that a click on it corrects, if any
    masked: bool

    @property
    def box(self) -> Box:
        return Box(*self.item.box)

    @property
    def name(self) -> str:
        return f"{clipped(self.item.label, 40)} {self.number or ''}".strip()

    @property
    def remark(self) -> str:
        return _STATES[self.state][0] or "drawn by a person" * self.item.drawn

    @property
    def told(self) -> str:
        return ", ".join(filter(None, (self.name, self.chance, self.remark)))

    @property
    def brief(self) -> str:
        """Under its crop."""
        verdict = "kept" if self.change == "remove" else "left out"
        return (
            "removed" if self.state == "removed" else "drawn" if self.item.drawn else self.chance or verdict
        )

    @property
    def verb(self) -> str:
        return "Remove" if self.change == "remove" else "Restore"

    @property
    def change(self) -> str:
        return _STATES[self.state][1]


@dataclass(frozen=True)
class Figure:
    picture: str
    view: Box
    width: int
    height: int
    title: str
    marks: list[Mark] = field(default_factory=list)
    slot: str = ""
    step: str = ""  # the one that a box drawn on it is added to, if any

    def label(self, mark: Mark) -> str:
        if mark.number is None:  # beside a word, a label would cover the next one, and be read as it
            return ""
        return clipped(mark.name, 24) if len(self.marks) <= _NAMED else str(mark.number)


class Figures:
    """Makes a run's figures, and gathers what they refer to. `prefix` sets its ids apart from other runs'."""

    def __init__(self, trace: Trace, explanation: Explanation, prefix: str = "") -> None:
        self.trace, self.prefix = trace, prefix
        self.pictures = {name: f"{prefix}{n}" for n, name in enumerate(trace.pictures)}
        self.first, self.numbers = first_sightings(trace), numbered(trace)
        self.outlines: dict[str, str | None] = {}
        self.stills: dict[str, str] = {}
        self.colours: dict[str, int] = {}
        self._keys: dict[str, str] = {}
        self._members: dict[str, list[Mark]] = {}
        self._sets: dict[frozenset[str], int] = {}
        for span in explanation.spans:
            self.colour(span.objects)

    def key(self, item: str) -> str:
        return self._keys.setdefault(item, f"{self.prefix}{len(self._keys)}")

    def keys(self, items: Sequence[str]) -> str:
        return " ".join(map(self.key, items))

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
        """The object's probability when it was first found, unless it has been given another name since."""
        first = self.first.get(item.id, item)
        return percent(first.score) if first.label == item.label and not item.drawn else ""

    def mark(self, item: ObjectRecord, state: str = "mark", step: str = "") -> Mark:
        key, kept = self.key(item.id), state in ("mark", "covered")
        if kept and key not in self.outlines and item.id in self.trace.masks:
            self.outlines[key] = outline(self.trace.masks[item.id])
        number, masked = self.numbers.get(item.id), kept and bool(self.outlines.get(key))
        # A video's paths cross, so each has a colour of its own.
        colour = 0 if not kept else (number or 0) % COLOURS if item.spans else self.colour([item.id])
        return Mark(item, key, state, colour, number, self.chance(item), step, masked)

    def members(self, step: StepRecord) -> list[Mark]:
        """Every object that a step kept, and then those that it or a person did not."""
        if isinstance(step.output, ObjectsValue) and step.name not in self._members:
            self._members[step.name] = self._judged(step, step.output)
        return self._members.get(step.name, [])

    def _judged(self, step: StepRecord, value: ObjectsValue) -> list[Mark]:
        edits = (each for each in self.trace.by_name.values() if step.name in (each.name, *each.refs))
        given = self.trace.value_of(step.refs[0]) if step.refs and step.meaning.kind in _TESTS else None
        tested = given.items if isinstance(given, ObjectsValue) else []
        merged = {item for each in self.trace.corrections for group in each.merge for item in group[1:]}
        doubts = [doubt for each in edits for doubt in each.doubts]
        colour = self.colour([item.id for item in value.items])
        self.colours |= {doubt.object.id: colour for doubt in doubts}
        groups = [
            *(([doubt.object], "covered" if doubt.hidden else "doubt") for doubt in doubts),
            (value.items, "mark"),
            (step.removed, "removed"),
            ([item for item in tested if item.id not in merged], "dropped"),
            (value.rejected, "miss"),
        ]
        marks = {i.id: self.mark(i, state, step.name) for items, state in reversed(groups) for i in items}
        # An object's chance is that of being found, and would here be read as that of passing the test.
        marks = {key: replace(mark, chance="") for key, mark in marks.items()} if tested else marks
        return sorted(marks.values(), key=lambda mark: (mark.change != "remove", mark.number or 0))

    def words(self, step: StepRecord, every: bool = False) -> list[Mark]:
        """The words that a step chose and its runner-up; all that it read, if asked or if it chose none."""
        read = [word for word in step.words if word.picture in self.pictures]
        chosen = [word for word in read if word.used] or ([] if every else read)
        self.colour([_as_object(word).id for word in chosen])
        marks = []
        for word in read:
            state = "mark" if word in chosen else "runner-up" if word.runner_up else "word"
            if every or state != "word":
                marks.append(self.mark(_as_object(word), state, step.name if every else ""))
        return marks

    def image(
        self, image: ImageValue, size: tuple[int, int], marks: Sequence[Mark] = (), step: str = ""
    ) -> Figure:
        """With those of `marks` that lie on the same input."""
        view, picture = Box(*image.box), self.trace.pictures[image.picture]
        scale = min(size[0] / view.width, size[1] / view.height)
        width, height = (max(round(side * scale), 1) for side in (view.width, view.height))
        own = [mark for mark in marks if self.trace.pictures[mark.item.picture].slot == picture.slot]
        own.sort(key=lambda mark: -mark.box.area)  # small marks lie on top, where the pointer can reach them
        return Figure(
            self.pictures[image.picture], view, width, height, picture.name, own, picture.slot, step
        )

    def whole(self, picture: str) -> ImageValue:
        return ImageValue(picture=picture, box=self.trace.pictures[picture].box)

    def objects(self, step: StepRecord, size: tuple[int, int], kept_only: bool = False) -> list[Figure]:
        """A step's set, on each input that it has members in. All are drawn, so the boxes can be counted."""
        assert isinstance(step.output, ObjectsValue)
        image = step.output.image
        marks = [mark for mark in self.members(step) if mark.state == "mark" or not kept_only]
        if any(Box(*item.box).share_inside(Box(*image.box)) < 0.5 for item in step.output.items):
            image = self.whole(image.picture)  # a correction can lie outside a crop
        images = [*(self.whole(mark.item.picture) for mark in marks), image]
        by_slot = {self.trace.pictures[each.picture].slot: each for each in images}
        return [self.image(by_slot[slot], size, marks, step.name) for slot in sorted(by_slot)]

    def reading(self, words: Sequence[Mark], size: tuple[int, int]) -> Figure:
        """The part of the first word's picture that holds the words, with each marked in reading order."""
        image = self.whole(words[0].item.picture)
        own = [word for word in words if word.item.picture == image.picture]
        x0, y0, x1, y1 = zip(*(word.box for word in own), strict=True)
        whole, held = Box(*image.box), Box(min(x0), min(y0), max(x1), max(y1))
        view = held.padded(whole.width / 10, whole.height / 10) & whole
        return replace(
            self.image(image.model_copy(update={"box": view if view.area else whole}), size), marks=own
        )

    def crop(self, item: ObjectRecord, side: int) -> Figure:
        """An object with a narrow margin. One in a video is not on the picture, and has its own stills."""
        if item.spans:
            crops = self.trace.tracks[item.id].crops if item.id in self.trace.tracks else []
            self.stills |= {f"s{self.key(item.id)}": crops[len(crops) // 2].data} if crops else {}
            return Figure(f"s{self.key(item.id)}", Box(0, 0, 1, 1), side, side, item.label)
        box = Box(*item.box)
        margin = max(box.width, box.height, 1) / 10
        return Figure(self.pictures[item.picture], box.padded(margin, margin), side, side, item.label)


def _as_object(word: WordRecord) -> ObjectRecord:
    name = f"{word.picture} {word.box}"
    return ObjectRecord(id=name, picture=word.picture, box=word.box, label=word.text, score=word.probability)
