"""audit.csv, as visprog writes it and as any spreadsheet saves it again."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..batch.output.tables import as_cell
from ..errors import InputError
from ..storage import read_text, write_atomic
from ..values.convert import read_number, read_truth

ID, ANSWER, TRUTH, NOTE = "id", "answer", "truth", "note"
_TITLE_LINES = 50
_SHORT = {"y": True, "n": False, "1": True, "0": False}


@dataclass
class Sheet:
    """Rows by id. Columns and rows that a person added are kept."""

    columns: list[str] = field(default_factory=lambda: [ID, ANSWER, TRUTH])
    rows: dict[str, dict[str, str]] = field(default_factory=dict)
    loose: list[dict[str, str]] = field(default_factory=list)  # rows with no id, such as a sum

    def truth(self, item_id: str) -> str:
        return self.rows.get(item_id, {}).get(TRUTH, "")

    def set(self, item_id: str, column: str, text: str) -> None:
        if column not in self.columns:
            self.columns.append(column)
        self.rows.setdefault(item_id, {ID: item_id})[column] = text

    def write(self, path: Path) -> None:
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        rows = (
            [row.get(column, "") for column in self.columns] for row in (*self.rows.values(), *self.loose)
        )
        writer.writerows(map(as_cell, row) for row in (self.columns, *rows))
        write_atomic(path, text.getvalue().encode("utf-8-sig", "backslashreplace"))  # the mark is for Excel


def read_sheet(path: Path, ids: Collection[str]) -> Sheet:
    """`ids` are those drawn, to which a cell that a spreadsheet has respelled is matched."""
    if not path.exists():
        return Sheet()
    text = read_text(path, "audit sheet")
    start, delimiter, columns = _header(text, path)
    sheet, spellings = Sheet(columns), {_spelling(name): name for name in ids}
    try:
        for cells in csv.reader(io.StringIO(text.split("\n", start)[-1]), delimiter=delimiter):
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise InputError(
                    f"A row of {path} has more cells than its header: {cells!r:.200}. Name each column."
                )
            row = dict(zip(columns, map(str.strip, cells), strict=False))
            written = row.get(ID, "")
            name = row[ID] = written if written in ids else spellings.get(_spelling(written), written)
            if not name:
                sheet.loose += [row] if any(row.values()) else []
            elif row.get(TRUTH) and sheet.truth(name) not in ("", row[TRUTH]):
                raise InputError(f"{path} gives {name} two different truths. Delete one of its rows.")
            elif not sheet.truth(name):
                sheet.rows[name] = row
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}. Save it again as CSV.") from None
    return sheet


def parse_truth(text: str, yes_no: bool) -> float | None:
    """None for what is no number, or no yes or no."""
    text = text.strip().lstrip("'")
    if yes_no:
        truth = _SHORT.get(re.sub(r"[.,]0+$", "", text.lower()), read_truth(text))
        return None if truth is None else float(truth)
    if re.fullmatch(r"-?[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?", text):  # 1,200 and 1 200
        text = re.sub(r"[,\s]", "", text)
    number = read_number(re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text))  # a decimal comma
    return None if number is None else float(number)


def _header(text: str, path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(text.split("\n", _TITLE_LINES)[:_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=delimiter), [])]
            names = [cell.lower() if cell.lower() in (ID, ANSWER, TRUTH, NOTE) else cell for cell in cells]
            if ID in names and TRUTH in names:
                if names.count(TRUTH) > 1:
                    raise InputError(f"{path} has two columns named truth. Rename one.")
                unique = [
                    name if name and name not in names[:n] else f"column {n + 1}"
                    for n, name in enumerate(names)
                ]
                return number, delimiter, unique
    raise InputError(f"{path} has no header with the columns id and truth. Put it back as the first row.")


def _spelling(name: str) -> str:
    """A spreadsheet drops the zeros of 007, and may keep the apostrophe that guards a formula."""
    name = name.strip().lstrip("'").strip()
    return name.lstrip("0") or "0" if name.isdecimal() else name
