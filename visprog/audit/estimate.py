"""An audit's result, in words, as JSON and as a page to print and sign."""

import math
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from ..report import base_css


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
    yes_no: bool
    whole: bool  # whether all the answers and truths are whole numbers
    unsure: int
    unanswered: int
    seed: int
    question: str | None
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
        if not self.yes_no:
            return f"{estimate:,} in all" + (f", between {low:,} and {high:,}" if low < high else "")
        share, least, most = (f"{value / self.items:.1%}" for value in self.rounded)
        bounds = f", between {low:,} and {high:,} ({least} to {most})" if low < high else ""
        return f"{estimate:,} of {self.items:,} are yes ({share}){bounds}"

    @property
    def basis(self) -> str:
        how = "Exact" if len(self.checked) == self.items else "A 95% interval"
        wrong = sum(each.error != 0 for each in self.checked)
        return (
            f"{how}, from the truths of {len(self.checked):,} of {self.items:,} items. "
            f"The model alone said {round(self.model_total, 2):,.12g}, and was wrong or silent on "
            f"{wrong:,} of those checked."
        )

    def to_json(self) -> dict[str, Any]:
        names = ("estimate", "low", "high")
        shares = {name: value / self.items for name, value in zip(names, self.rounded, strict=True)}
        return {
            **dict(zip(names, self.rounded, strict=True)),
            **({"share": shares} if self.yes_no else {}),
            "level": 0.95,
            "sample": len(self.checked),
            **{
                name: getattr(self, name) for name in ("model_total", "items", "unsure", "unanswered", "seed")
            },
            "sentence": self.sentence,
            "notes": list(self.notes),
        }

    def page(self, source: str, program: str) -> str:
        template = (files("visprog.audit") / "audit.html").read_text(encoding="utf-8")
        return jinja2.Template(template, autoescape=True).render(
            audit=self, source=source, program=program, style=base_css(), today=date.today().isoformat()
        )
