"""An audit's result, in words, as JSON and as a page to print and sign."""

import math
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from ..report import base_css
from ..values import singular
from .interval import LEVEL


class Checked(NamedTuple):
    id: str
    answer: str
    truth: str
    error: float | None  # the truth less the answer; None where the model gave none


@dataclass(frozen=True)
class Estimate:
    """For a yes/no question the total is the number of items with a yes."""

    estimate: float
    low: float
    high: float
    model_total: float  # of the answers that the model gave
    items: int
    checked: tuple[Checked, ...]
    missable: float  # the share of the items that may be wrong in a way that the sample does not show
    yes_no: bool
    whole: bool  # whether all the answers and truths are whole numbers
    unsure: int
    unanswered: int
    seed: int
    even: bool  # whether every item was as likely to be drawn
    question: str | None
    counted: str  # such as "people", if that is known
    kind: str  # what the items are, such as "photos"
    scope: str  # words that limit the total, such as "so far"
    notes: tuple[str, ...]

    @property
    def rounded(self) -> tuple[float, float, float]:
        """The estimate and its bounds, which are rounded outwards."""
        scale = 1 if self.whole else 100
        steps = (
            round(self.estimate * scale),
            math.floor(self.low * scale + 1e-9),
            math.ceil(self.high * scale - 1e-9),
        )
        return steps if self.whole else (steps[0] / scale, steps[1] / scale, steps[2] / scale)

    @property
    def sentence(self) -> str:
        estimate, low, high = self.rounded
        if self.yes_no:
            share, least, most = (f"{value / self.items:.1%}" for value in self.rounded)
            total = f"{estimate:,} of {self.items:,} {self.kind} ({share}) have the answer yes"
            bounds = f"{low:,} and {high:,} ({least} to {most})"
        else:
            what = singular(self.counted) if estimate == 1 and self.counted[:1].isalpha() else self.counted
            total, bounds = f"{estimate:,} {what} in all".replace("  ", " "), f"{low:,} and {high:,}"
        total = f"{total} {self.scope}".strip()
        return f"About {total}; {LEVEL:.0%} sure that it is between {bounds}" if self.missable else total

    @property
    def basis(self) -> str:
        checked, wrong = len(self.checked), sum(each.error != 0 for each in self.checked)
        asked = f"“{self.question}”" if self.question else "the program"
        what = "counts the answers of yes" if self.yes_no else "adds up the answers"
        if self.missable:
            how = f"corrected by checking {checked:,} of the {self.items:,} {self.kind}"
        else:
            how = f"and is {'complete' if self.scope else 'exact'}, since each of them was checked"
        return (
            f"This {what} to {asked}, {how}. The model alone said {round(self.model_total, 2):,.12g}, and "
            f"was wrong or silent on {wrong:,} of the {checked:,} checked."
        )

    @property
    def blind_spot(self) -> str:
        """What the sample cannot rule out; empty if every item was checked."""
        large = "" if self.yes_no else " If those errors are large, the true total can lie outside the range."
        share = math.ceil(100 * self.missable - 1e-9)
        return f"Up to {share}% of {self.kind} may be wrong in ways that the sample missed.{large}" * bool(
            share
        )

    def to_json(self) -> dict[str, Any]:
        names = ("estimate", "low", "high")
        shares = {name: value / self.items for name, value in zip(names, self.rounded, strict=True)}
        return {
            **dict(zip(names, self.rounded, strict=True)),
            **({"share": shares} if self.yes_no else {}),
            "level": LEVEL,
            "sample": len(self.checked),
            **{
                name: getattr(self, name) for name in ("model_total", "items", "unsure", "unanswered", "seed")
            },
            **{name: getattr(self, name) for name in ("missable", "sentence", "basis", "blind_spot")},
            "notes": list(self.notes),
        }

    def page(self, source: str, program: str) -> str:
        template = (files("visprog.audit") / "audit.html").read_text(encoding="utf-8")
        return jinja2.Template(template, autoescape=True).render(
            audit=self, source=source, program=program, style=base_css(), today=date.today().isoformat()
        )
