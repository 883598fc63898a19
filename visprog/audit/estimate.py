"""An audit's result, in words, as JSON and as a page to print and sign."""

import math
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np

from ..errors import InputError
from ..report import render_page
from ..values import singular
from .interval import LEVEL, corrected_total, missable_share
from .sample import Sample
from .sheet import readings

_FEW = 30


class Estimate:
    """From the truths up to the first that is missing, since skipped items are seldom the easy ones.

    For a yes/no question the total is the number of items with a yes.
    """

    def __init__(self, sample: Sample, scope: str) -> None:
        """`scope` has the words that limit the total, such as "so far"."""
        self.sample, self.population, self.scope = sample, sample.population, scope
        self.question, self.kind = self.population.question, self.population.kind
        self.yes_no, self.seed, self.even = self.population.yes_no, sample.ledger.seed, sample.ledger.even
        drawn, order = sample.drawn, sample.order
        self.items, used = len(order), next((n for n, each in enumerate(drawn) if not each.truth), len(drawn))
        if used < min(2, self.items):
            fix = f"Fill in the truth column of {sample.path}, and save it as CSV."
            cause = f"{drawn[used].id} has no truth yet. {fix}" if drawn[used:] else None
            raise InputError(cause or "A range needs two truths or more. Draw a larger sample.")
        answers = [sample.entries[name].value for name in order]
        weights = np.array([sample.entries[name].weight for name in order])
        truths = [readings(each.truth, self.yes_no, ".")[0] for each in drawn[:used]]
        cut = sample.place(order[min(used, self.items - 1)])  # of the first that is not used
        total = corrected_total(answers, cut * weights, dict(enumerate(truths)), self.yes_no)
        self.estimate, self.low, self.high = total
        # The share of the items that may be wrong in a way that the sample does not show.
        self.missable = missable_share(weights, used, weights[used:])
        self.checked = [
            each if answer is None else each._replace(error=truth - answer)
            for each, answer, truth in zip(drawn, answers, truths, strict=False)
        ]
        given = [answer for answer in answers if answer is not None]
        self.model_total, self.unanswered = sum(given), self.items - len(given)
        self.unsure = sum(member.status == "unsure" for member in self.population.members.values())
        scale = 1 if all(value.is_integer() for value in (*given, *truths)) else 100
        estimate, low, high = (value * scale for value in total)
        steps = round(estimate), math.floor(low + 1e-9), math.ceil(high - 1e-9)  # the bounds go outwards
        self.rounded = steps if scale == 1 else tuple(step / scale for step in steps)
        self.notes = tuple(self._notes())

    @property
    def sentence(self) -> str:
        (estimate, low, high), counted = self.rounded, self.population.counted
        if self.yes_no:
            share, least, most = (f"{value / self.items:.1%}" for value in self.rounded)
            total = f"{estimate:,} of {self.items:,} {self.kind} ({share}) have the answer yes"
            bounds = f"{low:,} and {high:,} ({least} to {most})"
        else:
            what = singular(counted) if estimate == 1 and counted[:1].isalpha() else counted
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
        share = math.ceil(100 * self.missable - 1e-9)
        missed = f"Up to {share}% of {self.kind} may be wrong in ways that the sample missed."
        large = " If those errors are large, the true total can lie outside the range."
        return missed + large * (not self.yes_no) if share else ""

    def to_json(self) -> dict[str, Any]:
        total = dict(zip(("estimate", "low", "high"), self.rounded, strict=True))
        shares = {name: value / self.items for name, value in total.items()}
        own = ("model_total", "items", "unsure", "unanswered", "missable", "sentence", "basis", "blind_spot")
        return (
            total
            | ({"share": shares} if self.yes_no else {})
            | {"level": LEVEL, "sample": len(self.checked), "seed": self.seed, "notes": list(self.notes)}
            | {name: getattr(self, name) for name in own}
        )

    def page(self, source: str, program: str) -> str:
        today = date.today().isoformat()
        return render_page("audit.html", audit=self, source=source, program=program, today=today)

    def _notes(self) -> Iterator[str]:
        sample, used = self.sample, len(self.checked)
        members, entries, sheet = self.population.members, sample.entries, sample.sheet
        if waiting := [name for name in sample.ids if not entries[name].truth]:
            why = f" Only the {used:,} drawn before that one are used, since skipping would bias the total."
            skipped = used + len(waiting) < len(sample.ids)
            yield f"Sampled items with no truth yet: {len(waiting):,}, first {waiting[0]}." + why * skipped
        if used < min(_FEW, len(members)):
            yield f"With fewer than {_FEW} truths the range is rough." + " Draw more." * (not waiting)
        if failed := sum(entries[name].value is None for name in sample.order[used:]):
            yield f"Unchecked items that have no answer: {failed:,}. They are estimated from the others."
        if unsure := sum(each.status == "unsure" and each.value is not None for each in members.values()):
            yield f"Unsure answers: {unsure:,}. They are sampled and corrected like the others."
        if corrected := sum(member.corrected for member in members.values()):
            yield (
                f"Items corrected by hand: {corrected:,}. They were not chosen at random, so count at the "
                "model's answers."
            )
        if later := sum(member.value != entries[name].value for name, member in members.items()):
            yield f"Answers that changed after the draw: {later:,}. The total corrects the earlier ones."
        if others := [name for name in sheet.rows if name not in sample.ids and sheet.truth(name)]:
            yield (
                "Truths left out, for items that were not drawn or have left the folder: "
                f"{len(others):,}, first {others[0]}."
            )
