"""What a run leaves behind in memory, from which the trace is written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..errors import Unsure, VisprogError
from ..language import IMAGES, Constant, Program, Ref, Step
from ..language.operators import MAX_BY, MIN_BY, SELECT
from ..trace.schema import FactRecord, TableRecord
from ..values import (
    Answers,
    Box,
    Image,
    Images,
    Item,
    Items,
    Object,
    Objects,
    Scene,
    Uncertain,
    Video,
    Zone,
    clock,
    to_text,
)


@dataclass(frozen=True)
class Word:
    text: str
    box: Box
    image: Image
    probability: float
    used: bool = False  # it gave the answer
    runner_up: bool = False


@dataclass(frozen=True)
class Doubt:
    item: Object
    reason: str
    hidden: bool = False


@dataclass
class Record:
    """What a module told the runtime while it ran."""

    notes: list[str] = field(default_factory=list)
    facts: list[FactRecord] = field(default_factory=list)
    tables: list[TableRecord] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # notes that belong in the answer's sentence
    words: list[Word] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def note(self, message: str, caveat: bool = False) -> None:
        for told in (self.notes, self.caveats) if caveat else (self.notes,):
            if message not in told:
                told.append(message)

    def used(self, *roles: str) -> None:
        self.roles = list(dict.fromkeys([*self.roles, *roles]))


@dataclass(frozen=True)
class Override:
    """What a person has made of a step: a value in place of its own, or changes to its objects.

    Changes are applied to whatever the step gives, so they still hold when something before it is corrected.
    """

    note: str
    value: Any = None
    blank: Objects | None = None  # what the changes apply to if the step fails
    removed: tuple[Object, ...] = ()
    added: tuple[Object, ...] = ()  # drawn, or restored
    confirmed: frozenset[str] = frozenset()  # the ids of those that the person saw kept, and left
    dismissed: frozenset[str] = frozenset()  # and of the rejected ones that they left
    merged: tuple[Object, ...] = ()  # tracks that were made part of one of `added`
    joins: frozenset[str] = frozenset()  # the ids of the objects that they became
    looped: bool = False  # its step is inside a loop
    digest: str = ""  # equal for overrides that do the same

    def amend(self, objects: Objects, hiding: bool) -> Objects:
        """When `hiding`, a correction settles only what it names: every other doubt stands."""
        named = {item.id for item in (*self.removed, *self.merged, *self.added)}
        gone = named if hiding else named | self.dismissed
        left = (item for item in objects.candidates if item.id not in gone)
        items = [replace(item, kept=True, score=1.0) if item.id in self.confirmed else item for item in left]
        spared = (*objects.spared, *self.removed)
        amended = replace(objects, candidates=(*items, *self.added), spared=spared, missed=0.0)
        return amended if hiding else replace(amended, incomplete=False)


@dataclass(frozen=True)
class Round:
    """A loop's body for one member, with names that no other round has."""

    name: str  # by which its steps refer to the member
    item: Item  # the member as the loop found it: what it is about, its score and its verdict
    member: Any  # the loop variable's value
    steps: tuple[Step, ...]
    value: Ref | Constant
    test: Ref | Constant | None


@dataclass(frozen=True)
class Reversal:
    """Another reading of the same evidence: one of a step's verdicts, turned round."""

    step: str
    change: Literal["keep", "drop", "choose", "value"]
    item: Object | None  # the object to keep, drop or choose
    value: Any  # or the step's other value
    probability: float  # that the reversal is right

    def apply(self, output: Any) -> Any:
        if self.item is None:
            return replace(output, value=self.value)
        if self.change == "choose":
            return output.with_candidates([replace(self.item, kept=True)])
        return output.with_candidates(
            replace(item, kept=self.change == "keep") if item.id == self.item.id else item
            for item in output.candidates
        )


@dataclass(frozen=True)
class Outcome:
    step: Step
    key: str  # equal for steps that compute the same thing from the same values
    value: Any  # an Image, Images, Objects, Answers or an Uncertain; None when the step failed
    seconds: float = 0.0
    premises: Mapping[str, float] = field(default_factory=dict)  # earlier results taken as true, by key
    record: Record = field(default_factory=Record)
    cached: bool = False
    override: Override | None = None
    error: VisprogError | None = None
    absent: str | None = None  # what it presupposed and did not find, which made it false
    unchanged: "Outcome | None" = None  # as the step itself gave it, before a correction or a reversal
    identity: str = ""

    @property
    def own(self) -> "Outcome":
        return self.unchanged or self

    @property
    def probability(self) -> float:
        own = 1.0 if isinstance(self.value, Image) else self.value.probability
        return own * math.prod(self.premises.values())


@dataclass(frozen=True)
class Weakest:
    """The one verdict whose reversal is likeliest and changes the answer."""

    reversal: Reversal
    answer: str | None  # None: the run would end as unsure


@dataclass
class Execution:
    program: Program
    images: Mapping[str, Image]
    scene: Scene | None = None
    overrides: Mapping[str, Override] = field(default_factory=dict)  # by their steps' identities
    reversals: tuple[Reversal, ...] = ()
    hiding: bool = False  # the program has an edit that conceals something
    zones: Mapping[str, Zone] = field(default_factory=dict)
    zoned: frozenset[str] = frozenset()  # the modules that may read the zones
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by step name, in the order run
    error: VisprogError | None = None
    weakest: Weakest | None = None
    failed: str | None = None  # the step that raised `error`
    unreached: dict[str, Outcome] = field(default_factory=dict)  # those whose arguments had no value
    steps: dict[str, Step] = field(init=False)  # the program's, and those of every round
    rounds: dict[str, list[Round]] = field(default_factory=dict)  # by their loop's name
    members: dict[str, Any] = field(default_factory=dict)  # by their round's name

    def __post_init__(self) -> None:
        self.steps = dict(self.program.by_name)

    @property
    def value(self) -> Any:
        return None if self.error else self.value_of(self.program.result)

    @property
    def edited(self) -> Image | Images | None:
        """The result when it is a picture or several, or the edit that goes with an answer."""
        return None if self.error or not self.program.edit else self.value_of(self.program.edit)

    def value_of(self, name: str) -> Any:
        if name in self.steps:
            return self.outcomes[name].value
        if name == IMAGES:
            return Images(tuple(self.images.values()))
        return self.images[name] if name in self.images else self.members[name]

    @property
    def status(self) -> Literal["ok", "unsure", "error"]:
        return "ok" if not self.error else "unsure" if isinstance(self.error, Unsure) else "error"

    @property
    def answer(self) -> str | None:
        if self.error:
            return None
        chosen = self.chosen_inputs
        return describe(self.value) if chosen is None else ", ".join(map(self._title, chosen)) or "none"

    @property
    def chosen_inputs(self) -> list[Image] | None:
        """The photos that answer a question of which; None for a result of any other kind."""
        step, value = self.steps.get(self.program.result), self.value
        if not (step and step.module in (SELECT, MAX_BY, MIN_BY) and isinstance(value, Image | Images)):
            return None
        chosen = [value] if isinstance(value, Image) else list(value)
        return chosen if all(image in self.images.values() for image in chosen) else None

    def _title(self, image: Image) -> str:
        """An input's file name, if that tells it from the others."""
        return image.name if [i.name for i in self.images.values()].count(image.name) == 1 else image.slot

    @property
    def confidence(self) -> float | None:
        outcome = self.outcomes.get(self.program.result)
        return None if self.error else outcome.probability if outcome else 1.0


def _row(about: Object | Image, cells: Mapping[str, Uncertain[Any] | None]) -> str:
    """A row of a table, as in "car (color: red)". A cell that names the object stands for its label."""
    label = about.name if isinstance(about, Image) else about.label
    title = describe(cells["name"]) if "name" in cells else label
    rest = ", ".join(f"{name}: {describe(cell)}" for name, cell in cells.items() if name != "name")
    return f"{title} ({rest})" if rest else title


def describe(value: Image | Images | Objects | Answers | Uncertain[Any] | None) -> str:
    """A value as an answer."""
    if value is None:
        return "unknown"
    if isinstance(value, Video):
        return f"a video, {value.width}x{value.height}, {clock(round(value.duration, 1))} long"
    if isinstance(value, Image):
        return f"an image, {value.width}x{value.height}"
    if isinstance(value, Images):
        return f"{len(value)} image{'s' * (len(value) != 1)}"
    if isinstance(value, Objects):
        return ", ".join(value.labels) or "none"
    if isinstance(value, Answers) and (rows := value.rows) is not None:
        return "; ".join(_row(about, cells) for about, cells in rows) or "none"
    if isinstance(value, Answers):
        entries = [f"{name}: {describe(entry)}" for name, entry in value.entries.items()]
        return ("; " if any("," in entry for entry in entries) else ", ").join(entries) or "none"
    return "none" if isinstance(value, Items) and not len(value) else to_text(value.value)
