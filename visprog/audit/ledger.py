"""An audit's design and truths, in two tables of the job's database."""

import hashlib
import json
import sqlite3
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..storage import read_text

AUDIT_FORMAT = 2
FIRST_FORMAT = "audit.json"  # format 1, whose truths were only in audit.csv


class Design(BaseModel):
    format: int = AUDIT_FORMAT
    seed: int
    column: str | None = None
    even: bool = False  # every item is as likely to be drawn, as in format 1
    cut: float = 0.0  # the place of the last item drawn

    def lot(self, item_id: str) -> float:
        """The item's own random number, from 0 to 1."""
        digest = hashlib.sha256(f"{self.seed} {item_id}".encode(errors="replace")).hexdigest()
        return _share(digest)


class Entry(BaseModel):
    """An item as the audit first met it.

    Its weight and answer stay until its photo changes. Learning from the sample's photos improves the other
    items' answers but not theirs, so the later answers would be corrected for errors that they do not have.
    """

    content: str
    weight: float = 1.0
    answer: str = ""
    value: float | None = None
    truth: str = ""
    replaced: list[str] = []  # what audit.csv said before the truth was given elsewhere


class _FirstFormat(BaseModel):
    format: int
    seed: int
    column: str | None = None
    cut: str = ""
    drawn: dict[str, str] = {}  # each id, with the content that its truth is about


class Ledger:
    """Made and saved within one transaction."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.database = database
        database.execute("CREATE TABLE IF NOT EXISTS audit (design TEXT NOT NULL)")
        database.execute("CREATE TABLE IF NOT EXISTS audit_items (id TEXT PRIMARY KEY, entry TEXT NOT NULL)")
        self._design = next((text for (text,) in database.execute("SELECT design FROM audit")), None)
        self._stored = dict(database.execute("SELECT id, entry FROM audit_items"))
        try:
            self.design = Design.model_validate_json(self._design) if self._design else None
            self.entries = {json.loads(n): Entry(**json.loads(text)) for n, text in self._stored.items()}
        except (ValueError, TypeError):
            raise InputError(f"The audit of {folder} is damaged. Restore the folder from a copy.") from None
        if not self.design and (folder / FIRST_FORMAT).exists():
            self.design, self.entries = _migrated(folder / FIRST_FORMAT)
        if self.design and self.design.format > AUDIT_FORMAT:
            raise InputError(f"The audit of {folder} is from a newer visprog. Upgrade it.")

    def save(self) -> bool:
        """Whether anything had changed."""
        design = self.design.model_dump_json() if self.design else None
        entries = {
            json.dumps(name): json.dumps(entry.model_dump(exclude_defaults=True))
            for name, entry in self.entries.items()
        }
        if design != self._design:
            self.database.execute("DELETE FROM audit")
            self.database.execute("INSERT INTO audit VALUES (?)", (design,))
        dropped = [(name,) for name in self._stored.keys() - entries.keys()]
        self.database.executemany("DELETE FROM audit_items WHERE id = ?", dropped)
        changed = entries.items() - self._stored.items()
        self.database.executemany("INSERT OR REPLACE INTO audit_items VALUES (?, ?)", changed)
        return (design, entries) != (self._design, self._stored)


def _migrated(file: Path) -> tuple[Design, dict[str, Entry]]:
    """Its truths are then taken from audit.csv, like any that are typed there."""
    try:
        old = _FirstFormat.model_validate_json(read_text(file, "audit record"))
        design = Design(seed=old.seed, column=old.column, even=True, cut=_share(old.cut or "0"))
    except (ValidationError, ValueError):
        raise InputError(f"{file} is damaged. Restore it, or move it away and draw a new sample.") from None
    return design, {name: Entry(content=content) for name, content in old.drawn.items()}


def _share(digest: str) -> float:
    return int(digest, 16) / 2**256
