"""What came of teaching, as figures and in words."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..concepts import Concept

_WEAK_F1, _WEAK_ACCURACY = 0.5, 0.7
_MANY_NAMES = 6


@dataclass
class Lesson:
    concepts: list[Concept] = field(default_factory=list)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # by name, from cross-validation
    label_next: list[Path] = field(default_factory=list)  # unlabelled photos that it is least sure of
    hardest: list[Path] = field(default_factory=list)  # labelled photos on which it was most wrong

    def to_dict(self) -> dict[str, Any]:
        concepts = [
            {"name": c.name, "kind": "object" if c.finder else "property", "examples": c.examples}
            | {"photos": c.photos, "held_out": self.figures[c.name]}
            for c in self.concepts
        ]
        return {"concepts": concepts} | {
            name: [*map(str, getattr(self, name))] for name in ("label_next", "hardest")
        }

    def __str__(self) -> str:
        lines = [f"{concept.origin}. {_held_out(self.figures[concept.name])}" for concept in self.concepts]
        if sum(bool(concept.finder) for concept in self.concepts) >= _MANY_NAMES:
            lines.append("To count all these kinds as one thing, teach them again with --as NAME.")
        if self.label_next:
            lines += ["Label these next. Of those it looked at, it is least sure of them:"]
        elif self.hardest:
            lines += ["Next, check the boxes of these, where it was most wrong, and label more like them:"]
        return "\n".join([*lines, *(f"  {path}" for path in self.label_next or self.hardest)])


def _held_out(figures: dict[str, float]) -> str:
    if "f1" in figures:
        text, weak = f"miscount {figures['miscount']:.0%}, F1 {figures['f1']:.2f}", figures["f1"] < _WEAK_F1
    else:
        accuracy = figures["balanced_accuracy"]
        text, weak = f"balanced accuracy {accuracy:.0%}", accuracy < _WEAK_ACCURACY
    return f"Held out: {text}." + " That is weak: label more, and see that none was skipped." * weak
