"""audit.csv, as visprog writes it and as any spreadsheet saves it again."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..batch.output.tables import as_cell
from ..errors import InputError
from ..storage import read_text, write_atomic
from ..values.convert import read_number, read_truth

ID, ANSWER, TRUTH, NOTE = "id", "answer", "truth", "note"
_EXACT = "exact id"  # "#" and the id, which a spreadsheet leaves alone; only for ids that it would retype
_RETYPED = re.compile(
    r"(?:[\d\W]|\d[et]|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|true|false){1,40}+",
    re.IGNORECASE,
)
_TITLE_LINES = 50
_SHORT = {"y": True, "n": False, "1": True, "0": False}


@dataclass
class Sheet:
    """Rows by id. Columns and rows that a person added are kept."""

    columns: list[str] = field(default_factory=lambda: [ID, ANSWER, TRUTH])
    rows: dict[str, dict[str, str]] = field(default_factory=dict)
    loose: list[dict[str, str]] = field(default_factory=list)  # rows with no id, such as a sum
    decimal_mark: str | None = "."  # None where the file does not show which it uses
    changed: bool = False

    def truth(self, item_id: str) -> str:
        return self.rows.get(item_id, {}).get(TRUTH, "")

    def set(self, item_id: str, column: str, text: str) -> None:
        if column not in self.columns:
            self.columns.append(column)
        self.rows.setdefault(item_id, {ID: item_id})[column] = text
        self.changed = True

    def note(self, item_id: str, text: str) -> None:
        self.set(item_id, NOTE, f"{self.rows.get(item_id, {}).get(NOTE, '')} {text}".strip())

    def write(self, path: Path) -> None:
        for name in filter(_RETYPED.fullmatch, self.rows):
            self.set(name, _EXACT, f"#{name}")
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(map(as_cell, self.columns))
        for row in (*self.rows.values(), *self.loose):
            writer.writerow(as_cell(row.get(column, "")) for column in self.columns)
        write_atomic(path, text.getvalue().encode("utf-8-sig", "backslashreplace"))  # the mark is for Excel


def read_sheet(path: Path, ids: Collection[str]) -> Sheet:
    """`ids` are those drawn, to which a cell that a spreadsheet has respelled is matched."""
    if not path.exists():
        return Sheet()
    text = read_text(path, "audit sheet")
    start, delimiter, columns = _header(text, path)
    try:
        lines = list(csv.reader(io.StringIO(text.split("\n", start)[-1]), delimiter=delimiter))
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}. Save it again as CSV.") from None
    if long := next((cells for cells in lines if any(map(str.strip, cells[len(columns) :]))), None):
        raise InputError(f"A row of {path} has more cells than its header: {long!r:.200}. Name each column.")
    rows = [dict(zip(columns, map(str.strip, cells), strict=False)) for cells in lines]
    _restore_ids(rows, ids, path)
    sheet = Sheet(columns, decimal_mark=_decimal_mark(rows, delimiter))
    for row in rows:
        if not (name := row[ID]):
            sheet.loose += [row] if any(row.values()) else []
        elif row.get(TRUTH) and sheet.truth(name) not in ("", row[TRUTH]):
            raise InputError(
                f"{path} gives {name} two truths, {sheet.truth(name)!r:.40} and {row[TRUTH]!r:.40}. "
                "Make them agree."
            )
        elif not sheet.truth(name):
            sheet.rows[name] = row
    return sheet


def readings(text: str, yes_no: bool, decimal_mark: str | None = None) -> list[float]:
    """What a truth can mean: nothing if it is no number, or no yes or no; two things if it is like 1.200."""
    text = text.strip().lstrip("'")
    if yes_no:
        truth = _SHORT.get(re.sub(r"[.,]0+$", "", text.lower()), read_truth(text))
        return [] if truth is None else [float(truth)]
    found = {
        mark: float(re.sub(rf"[^-\d{mark}]", "", text).replace(",", "."))
        for mark, group in (".,", ",.")
        if re.fullmatch(
            rf"[-+]?([1-9]\d{{0,2}}([{group}\s'\u2019]\d{{3}}){{1,5}}|\d{{1,18}})([{mark}]\d+)?", text
        )
    }
    if decimal_mark in found:
        return [found[decimal_mark]]
    return sorted(set(found.values())) or ([] if (word := read_number(text)) is None else [float(word)])


def _decimal_mark(rows: Sequence[dict[str, str]], delimiter: str) -> str | None:
    """From the numbers that can be read only one way. With commas between cells it is otherwise a point."""
    cells = (row.get(column, "") for row in rows for column in (ANSWER, TRUTH))
    plain = (cell for cell in cells if len(readings(cell, False)) == 1)
    marks = {match[1] for cell in plain if (match := re.fullmatch(r"-?\d+([.,])\d+", cell))}
    return marks.pop() if len(marks) == 1 else "." if delimiter == "," and not marks else None


def _restore_ids(rows: Sequence[dict[str, str]], ids: Collection[str], path: Path) -> None:
    """A truth is never given to the wrong item, or passed over, because a spreadsheet retyped its id."""
    spellings, shared = {_spelling(name): name for name in ids}, Counter(map(_spelling, ids))
    for row in rows:
        written = row.get(_EXACT, "").removeprefix("#") or row.get(ID, "")
        known = written in ids or shared[_spelling(written)] != 1
        row[ID] = written if known else spellings[_spelling(written)]
    present = {row[ID] for row in rows}
    lost = [name for name in ids if name not in present and (_RETYPED.fullmatch(name) or not name.isascii())]
    for row in rows if lost else ():
        twins = [name for name in lost if _spelling(name) == _spelling(row[ID])]
        if row.get(TRUTH) and row[ID] and (twins or row[ID] not in ids):
            raise InputError(
                f"A spreadsheet seems to have retyped the ids in {path}, as numbers, dates or other letters: "
                f"it has a truth for {row[ID]!r:.80}, and no row for {(twins or lost)[0]!r:.80}. Keep every "
                "row, format the id column as text, type the ids as they were, and save it as CSV UTF-8."
            )


def _header(text: str, path: Path) -> tuple[int, str, list[str]]:
    own = (ID, ANSWER, TRUTH, NOTE, _EXACT)
    for number, line in enumerate(text.split("\n", _TITLE_LINES)[:_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=delimiter), [])]
            names = [cell.lower() if cell.lower() in own else cell for cell in cells]
            if ID in names and TRUTH in names:
                if names.count(TRUTH) > 1:
                    raise InputError(f"{path} has two columns named truth. Rename one.")
                unique = [c if c and c not in names[:n] else f"column {n + 1}" for n, c in enumerate(names)]
                return number, delimiter, unique
    raise InputError(f"{path} has no header with the columns id and truth. Put it back as the first row.")


def _spelling(name: str) -> str:
    """A spreadsheet drops the zeros of 007 and 1.10, and may keep the apostrophe that guards a formula."""
    name = unicodedata.normalize("NFC", name).strip().lstrip("'").strip()
    number = re.fullmatch(r"0*(\d+)(?:[.,](\d*?)0*)?", name)
    return f"{number[1]}.{number[2] or ''}" if number else name
