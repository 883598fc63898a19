"""Items and objects as flat records, for a spreadsheet or a data frame."""

from collections.abc import Iterator
from typing import Any

from ...values import to_text
from ..items import Row
from ..store.item import StoredItem

LEADING = ("id", "answer")  # and then a record's names
TRAILING = (
    *("status", "confidence", "explanation", "error", "notes", "corrected", "accepted", "original_answer"),
    *("program_changed", "question", "images", "output", "seconds"),
)
OPTIONAL = ("time", "reused", "edited", "second_look", "gone")  # columns only where some item has them
_FIXED = {*LEADING, *TRAILING, *OPTIONAL, "value", "unit"}


def record_columns(item: StoredItem) -> Row:
    """The named answers of a record or a tally; none for any other result."""
    return item.value if item.result == "record" and isinstance(item.value, dict) else {}


def answer_columns(item: StoredItem) -> Row:
    """Typed. A record's names give way to the fixed ones, and what was read off a picture has its unit."""
    columns = {"value": item.value} if "" in item.units else {}
    columns |= {"unit": item.units[""]} if item.units.get("") else {}
    for name, value in record_columns(item).items():
        columns[f"{name} (answer)" if name in _FIXED else name] = value
        columns |= {f"{name} (unit)": item.units[name]} if item.units.get(name) else {}
    return columns


def fixed_columns(item: StoredItem) -> Row:
    given = item.model_dump(include=set(OPTIONAL), exclude_defaults=True)
    cells = {name: getattr(item, name) for name in (*LEADING, *TRAILING, *given)}
    return {name: cell_text(value) if isinstance(value, list) else value for name, value in cells.items()}


def flat_row(item: StoredItem) -> Row:
    return dict.fromkeys(LEADING) | answer_columns(item) | fixed_columns(item) | {"value": item.value}


def flat_objects(item: StoredItem) -> Iterator[Row]:
    time = {} if item.time is None else {"time": item.time}
    for each in item.objects:
        fields = each.model_dump(exclude={"image", "box", "outline"}, exclude_defaults=True)
        box = dict(zip(("x0", "y0", "x1", "y1"), each.box, strict=True))
        yield {"id": item.id, "image": item.images[each.image], **time, **fields, **box, "drawn": each.drawn}


def cell_text(value: Any) -> str:
    if isinstance(value, list):
        return " | ".join(map(cell_text, value))
    return "" if value is None else to_text(value)
