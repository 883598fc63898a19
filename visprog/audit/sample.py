"""The sample and its truths, kept in step with the batch's items and with audit.csv.

The seed gives every id a random number. Divided by the item's weight, that is its place in one order, and
the sample is that order up to a cut. So a larger sample extends a smaller one, an item's chance of being in
it is its weight times the cut, and a photo that joins the folder later has that chance too.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..values import to_text
from .interval import weights
from .ledger import Design, Entry
from .population import Population
from .sheet import ANSWER, TRUTH, Sheet, read_sheet, readings

log = logging.getLogger("visprog")

_FEW = 30


@dataclass(frozen=True)
class Drawn:
    id: str
    answer: str  # the model's own; empty if it gave none
    truth: str  # empty until it is given


class State:
    def __init__(
        self, design: Design, entries: dict[str, Entry], population: Population, path: Path, size: int
    ) -> None:
        self.design, self.entries, self.population = design, entries, population
        before = {name for name in entries if self.place(name) <= design.cut}
        changed = self._enter()
        if size:
            design.cut = max(design.cut, self.place(self.order[:size][-1]))
        self.drawn = list(itertools.takewhile(lambda name: self.place(name) <= design.cut, self.order))
        self.sheet = sheet = read_sheet(path, {*before, *self.drawn})
        for name, truth in changed.items():
            if old := sheet.truth(name) or truth:
                sheet.note(name, f"The truth was {old} before the photo changed.")
                sheet.set(name, TRUTH, "")
        for name in self.drawn:
            if name in sheet.rows:
                self._take_truth(name, sheet, path)
            if name not in sheet.rows or name in changed:
                sheet.set(name, TRUTH, entries[name].truth)
        if sheet.changed:  # it is written with commas and points, whatever it was saved with
            for name in self.drawn:
                sheet.set(name, ANSWER, entries[name].answer)
                sheet.set(name, TRUTH, entries[name].truth)

    def place(self, name: str) -> float:
        return self.design.lot(name) / self.entries[name].weight

    @cached_property
    def order(self) -> list[str]:
        return sorted(self.population.members, key=self.place)

    @property
    def sample(self) -> list[Drawn]:
        return [Drawn(name, self.entries[name].answer, self.entries[name].truth) for name in self.drawn]

    def _enter(self) -> dict[str, str]:
        """Gives new and changed items an entry. Returns the changed ones, with the truths that they had."""
        members, changed = self.population.members, {}
        facts = ((member.value, member.confidence, member.at_least) for member in members.values())
        answers, confidences, at_least = zip(*facts, strict=True)
        weight = weights(answers, confidences, at_least, self.population.yes_no)
        for (name, member), own in zip(members.items(), weight.tolist(), strict=True):
            entry = self.entries.get(name)
            if entry and entry.content and member.content and entry.content != member.content:
                changed[name] = entry.truth
            if not entry or name in changed:
                entry = self.entries[name] = Entry(content="", weight=1.0 if self.design.even else own)
            entry.content = member.content or entry.content
            if entry.value is None:
                entry.answer, entry.value = member.answer, member.value
        return changed

    def _take_truth(self, name: str, sheet: Sheet, path: Path) -> None:
        """A spreadsheet that was open while a truth was given elsewhere saves the earlier cell again."""
        entry, cell = self.entries[name], sheet.truth(name)
        typed = self.read(name, cell, sheet.decimal_mark, f" in {path}")
        if typed == entry.truth:
            return
        if typed in entry.replaced:
            log.warning("%s had an earlier truth of %s. The one from the review page is kept.", path, name)
            sheet.set(name, TRUTH, entry.truth)
            return
        if entry.truth and (entry.replaced or not typed):
            sheet.note(name, f"The truth was {entry.truth} before this sheet changed it.")
        entry.truth, entry.replaced = typed, []

    def read(self, name: str, text: str, decimal_mark: str | None, where: str) -> str:
        """A truth in the one spelling in which it is kept."""
        yes_no, entry = self.population.yes_no, self.entries[name]
        if not text:
            return ""
        either = readings(text, yes_no)
        if entry.truth and readings(entry.truth, yes_no, ".")[0] in either:  # only respelled
            return entry.truth
        values = readings(text, yes_no, decimal_mark)
        answers = [member.value or 0.0 for member in self.population.members.values()]
        counts = all(answer.is_integer() for answer in answers)
        cause = f"The truth of {name}{where} is {text!r:.80}"
        if len(values) > 1 or (len(either) > 1 and counts and values[0] == either[0]):
            raise InputError(
                f"{cause}, which is ambiguous: {either[0]:g} if its mark is a decimal mark, or {either[1]:g} "
                "if it separates thousands. Write it without a thousands separator, or with another number "
                "of decimals."
            )
        if not values or values[0] < 0 <= min(answers):
            raise InputError(
                f"{cause}. Give {'yes or no' if yes_no else '0 or more' if values else 'a number'}."
            )
        return to_text(bool(values[0])) if yes_no else np.format_float_positional(values[0], trim="-")

    def notes(self, used: int) -> Iterator[str]:
        members, entries = self.population.members, self.entries
        if waiting := [name for name in self.drawn if not entries[name].truth]:
            yield (
                f"Items of the sample with no truth yet: {len(waiting):,}, first {waiting[0]}. Only the "
                f"{used:,} drawn before that one are used, since skipping items would bias the total."
            )
        if used < min(_FEW, len(members)):
            yield f"With fewer than {_FEW} truths the range is rough. Draw a larger sample."
        if failed := sum(entries[name].value is None for name in members):
            yield f"Items that failed or have no answer: {failed:,}. They are estimated from the others."
        if unsure := sum(each.status == "unsure" and each.value is not None for each in members.values()):
            yield f"Unsure answers: {unsure:,}. They are sampled and corrected like the others."
        if corrected := sum(member.corrected for member in members.values()):
            yield (
                f"Items corrected by hand: {corrected:,}. They were not chosen at random, so count at the "
                "model's answers."
            )
        if later := sum(member.value != entries[name].value for name, member in members.items()):
            yield f"Answers that changed after the draw: {later:,}. The total corrects the earlier ones."
        if others := [name for name in self.sheet.rows if name not in self.drawn and self.sheet.truth(name)]:
            yield (
                "Truths left out, for items that were not drawn or have left the folder: "
                f"{len(others):,}, first {others[0]}."
            )
