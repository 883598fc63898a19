"""What a run leaves behind in memory, from which the trace is written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..errors import Unsure, VisprogError
from ..language import Program, Step
from ..values import Box, Image, Object, Objects, Scalar, Scene, Uncertain, to_text


@dataclass(frozen=True)
class Fact:
    """An attribute of an object, or (when `other` is set) its relation to another."""

    subject: Object
    name: str
    value: str | None
    other: Object | None
    probability: float


@dataclass(frozen=True)
class Table:
    title: str
    rows: tuple[Mapping[str, Scalar], ...]


@dataclass(frozen=True)
class Word:
    text: str
    box: Box
    image: Image
    probability: float


@dataclass
class Record:
    """What a module told the runtime while it ran."""

    notes: list[str] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # notes that belong in the answer's sentence
    words: list[Word] = field(default_factory=list)


@dataclass(frozen=True)
class Override:
    """A person's value, which takes the place of a step's own."""

    value: Any
    note: str
    # For a set that was corrected rather than replaced: what to change again if its input changes.
    removed: frozenset[str] | None = None
    added: tuple[Object, ...] = ()
    stale: bool = False  # its input has changed, so the step runs again first

    def amend(self, objects: Objects) -> Objects:
        gone = {*(self.removed or ()), *(item.id for item in self.added)}
        items = [*(c for c in objects.candidates if c.id not in gone), *self.added]
        return replace(objects.with_candidates(items), missed=0.0)  # a person has looked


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
    key: str  # equal for steps that compute the same thing from the same images
    value: Any  # an Image, Objects or an Uncertain; None when the step failed
    seconds: float = 0.0
    premises: Mapping[str, float] = field(default_factory=dict)  # earlier results taken as true, by key
    record: Record = field(default_factory=Record)
    cached: bool = False
    override: Override | None = None
    error: VisprogError | None = None
    unreversed: "Outcome | None" = None  # as the step itself gave it, if a verdict has been reversed since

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
    overrides: Mapping[str, Override] = field(default_factory=dict)  # by step name
    reversals: tuple[Reversal, ...] = ()
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by step name, in the order run
    error: VisprogError | None = None
    weakest: Weakest | None = None

    @property
    def value(self) -> Any:
        return None if self.error else self.value_of(self.program.result)

    def value_of(self, name: str) -> Any:
        return self.images[name] if name in self.images else self.outcomes[name].value

    @property
    def status(self) -> Literal["ok", "unsure", "error"]:
        return "ok" if not self.error else "unsure" if isinstance(self.error, Unsure) else "error"

    @property
    def answer(self) -> str | None:
        return None if self.error else describe(self.value)

    @property
    def confidence(self) -> float | None:
        outcome = self.outcomes.get(self.program.result)
        return None if self.error else outcome.probability if outcome else 1.0


def describe(value: Image | Objects | Uncertain[Any]) -> str:
    """A value as an answer."""
    if isinstance(value, Image):
        return f"an image, {value.width}x{value.height}"
    if isinstance(value, Objects):
        return ", ".join(value.labels) or "none"
    return to_text(value.value)
