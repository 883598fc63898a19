"""Rows and objects as flat records, for a spreadsheet or a data frame."""

from typing import Any

from ...values import to_text
from ..items import Row

COLUMNS = (
    *("id", "status", "answer", "confidence", "seconds", "error", "question", "images", "output"),
    *("corrected", "notes", "original_answer", "accepted", "program_changed"),
)
_OPTIONAL = ("time", "reused", "edited", "second_look")  # columns only where some row has them
_FLAGS = ("corrected", "accepted", "program_changed")


def record_columns(row: Row) -> Row:
    """The named answers of a record or a tally; none for any other result."""
    return row["value"] if row.get("result") == "record" else {}


def cells(row: Row) -> Row:
    """A row's columns in the spreadsheet. A record's names come last, and give way to the fixed ones."""
    flat = {name: row[name] for name in (*COLUMNS, *_OPTIONAL) if name in row}
    for name, value in record_columns(row).items():
        taken = name in COLUMNS or name in _OPTIONAL or name == "value"
        flat[f"{name} (answer)" if taken else name] = to_text(value) if isinstance(value, bool) else value
    return flat


def flat_row(row: Row) -> Row:
    """Like `cells`, with the typed `value`, and with truth values that stay so."""
    flat = dict.fromkeys(COLUMNS) | cells(row) | {name: bool(row.get(name)) for name in _FLAGS}
    columns = record_columns(row)
    flat |= zip(list(flat)[len(flat) - len(columns) :], columns.values(), strict=True)
    texts = {name: cell_text(flat[name]) for name in ("images", "notes", "second_look") if name in flat}
    return flat | texts | {"value": row.get("value")}


def flat_objects(row: Row) -> list[Row]:
    return [
        {
            "id": row["id"],
            "image": row["images"][item["image"]],
            **({"time": row["time"]} if "time" in row else {}),
            **{name: item[name] for name in ("label", "score", "name", "value", "area") if name in item},
            **dict(zip(("x0", "y0", "x1", "y1"), item["box"], strict=True)),
            "drawn": bool(item.get("drawn")),
        }
        for item in row.get("objects", ())
    ]


def cell_text(value: Any) -> str:
    if isinstance(value, list):
        return " | ".join(map(cell_text, value))
    return "" if value is None else to_text(value)
