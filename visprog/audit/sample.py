"""The sample and its truths, kept in step with the batch's items and with audit.csv.

The seed gives every id a random number. Divided by the item's weight, that is its place in one order, and
the sample is that order up to a cut. So a larger sample extends a smaller one, an item's chance of being in
it is its weight times the cut, and a photo that joins the folder later has that chance too.
"""

import hashlib
import itertools
import json
import logging
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ..batch import Folder
from ..errors import InputError
from ..storage import read_text
from ..values import to_text
from .interval import weights
from .population import Population
from .sheet import ANSWER, TRUTH, read_sheet, readings

log = logging.getLogger("visprog")

AUDIT_FORMAT = 2
FIRST_FORMAT = "audit.json"  # format 1, whose truths were only in audit.csv


class Entry(BaseModel):
    """An item as the audit first met it.

    Its weight and answer stay until its photo changes. Learning from the sample's photos improves the other
    items' answers but not theirs, so the later answers would be corrected for errors that they do not have.
    """

    content: str = ""
    weight: float = 1.0
    answer: str = ""
    value: float | None = None
    truth: str = ""
    replaced: list[str] = []  # what audit.csv said before the truth was given elsewhere


class Ledger(BaseModel):
    """All that the job's database keeps of an audit."""

    format: int
    seed: int
    column: str | None = None
    even: bool = False  # every item is as likely to be drawn, as in format 1
    cut: float = 0.0  # the place of the last item drawn
    entries: dict[str, Entry] = {}


def read_ledger(folder: Folder) -> Ledger | None:
    """None before the first draw. Format 1's truths are taken from audit.csv, like any typed there."""
    stored, file = folder.database.fact("audit"), folder.file(FIRST_FORMAT)
    try:
        if not stored and file.exists():
            old = json.loads(read_text(file, "audit record"))
            entries = {name: {"content": content} for name, content in old.get("drawn", {}).items()}
            cut = _share(old.get("cut") or "0")
            stored = old | {"format": AUDIT_FORMAT, "even": True, "cut": cut, "entries": entries}
        if stored and stored["format"] > AUDIT_FORMAT:
            raise InputError(f"The audit of {folder.path} is from a newer visprog. Upgrade it.")
        return Ledger(**stored) if stored else None
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(f"The audit of {folder.path} is damaged. Restore the folder from a copy.") from None


def _share(digest: str) -> float:
    return int(digest, 16) / 2**256


class Drawn(NamedTuple):
    id: str
    answer: str  # the model's own; empty if it gave none
    truth: str  # empty until it is given
    error: float | None = None  # in an estimate: the truth less the answer, if the model gave one


class Sample:
    """Making one brings the ledger up to `size`, and up to date with the items and the sheet at `path`."""

    def __init__(self, ledger: Ledger, population: Population, path: Path, size: int) -> None:
        self.ledger, self.entries, self.population, self.path = ledger, ledger.entries, population, path
        entries = self.entries
        before = {name for name in entries if self.place(name) <= ledger.cut}
        changed = self._enter()
        if size:
            ledger.cut = max(ledger.cut, self.place(self.order[:size][-1]))
        self.ids = list(itertools.takewhile(lambda name: self.place(name) <= ledger.cut, self.order))
        self.sheet = sheet = read_sheet(path, {*before, *self.ids})
        for name, truth in changed.items():
            if old := sheet.truth(name) or truth:
                sheet.note(name, f"The truth was {old} before the photo changed.")
                sheet.set(name, TRUTH, "")
        for name in self.ids:
            if name in sheet.rows:
                self._take_truth(name)
        if sheet.changed or any(name not in sheet.rows or name in changed for name in self.ids):
            for name in self.ids:  # all, since it is written with decimal points, whatever it was saved with
                sheet.set(name, ANSWER, entries[name].answer)
                sheet.set(name, TRUTH, entries[name].truth)

    def place(self, name: str) -> float:
        digest = hashlib.sha256(f"{self.ledger.seed} {name}".encode(errors="replace")).hexdigest()
        return _share(digest) / self.entries[name].weight

    @cached_property
    def order(self) -> list[str]:
        return sorted(self.population.members, key=self.place)

    @property
    def drawn(self) -> list[Drawn]:
        return [Drawn(name, self.entries[name].answer, self.entries[name].truth) for name in self.ids]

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
                entry = self.entries[name] = Entry(weight=1.0 if self.ledger.even else own)
            entry.content = member.content or entry.content
            if entry.value is None:
                entry.answer, entry.value = member.answer, member.value
        return changed

    def _take_truth(self, name: str) -> None:
        """A spreadsheet that was open while a truth was given elsewhere saves the earlier cell again."""
        entry, sheet, path = self.entries[name], self.sheet, self.path
        typed = self.read(name, sheet.truth(name), sheet.decimal_mark, f" in {path}")
        if typed == entry.truth:
            return
        if typed in entry.replaced:
            log.warning("%s had an earlier truth of %s. The one from the review page is kept.", path, name)
            sheet.set(name, TRUTH, entry.truth)
            return
        if entry.truth and (entry.replaced or not typed):
            sheet.note(name, f"The truth was {entry.truth} before this sheet changed it.")
        entry.truth, entry.replaced = typed, []

    def read(self, name: str, text: str, decimal_mark: str | None = None, where: str = "") -> str:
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
            wanted = "yes or no" if yes_no else "0 or more" if values else "a number"
            raise InputError(f"{cause}. Give {wanted}.")
        return to_text(bool(values[0])) if yes_no else np.format_float_positional(values[0], trim="-")
