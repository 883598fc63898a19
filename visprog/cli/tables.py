"""The details of an answer as a small table: a record's entries, a list's items, or the objects meant."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine import Result
from ..trace import ItemRecord, ObjectsValue, PlainValue, RecordValue, Trace
from ..values import Scalar, to_text
from .terminal import table

_MOST_ROWS = 64
_WIDTH = 100


def answer_table(result: Result) -> str:
    """Empty for an answer that has no parts and points at nothing."""
    trace = result.trace
    value = None if trace.answer is None else trace.value_of(trace.result)
    step = trace.by_name.get(trace.result or "")
    if isinstance(value, RecordValue) and result.rows:
        cells = [[_title(row, trace), *(_cell(row[name]) for name in value.entries)] for row in result.rows]
        return _table(["", *value.entries], cells)
    if isinstance(value, RecordValue):
        rows = [[name, _text(e.value), _share(e.probability)] for name, e in value.entries.items()]
        return _table(["", "answer", "confidence"], rows)
    if isinstance(value, PlainValue) and any(item.object or item.image for item in value.items):
        rows = [[_subject(item, trace), _text(item.value), _share(item.probability)] for item in value.items]
        return _table(["", "answer", "confidence"], rows)
    if isinstance(value, ObjectsValue) or (value and step and _points(step.meaning.kind, step.meaning.says)):
        objects = [
            [_where(o["label"], o["box"], o["image"], trace), _share(o["score"])] for o in result.objects
        ]
        return _table(["", "score"], objects)
    return ""


def _points(kind: str, says: str) -> bool:
    """Whether a step answers where or which."""
    return kind == "place" or (kind, says) == ("attribute", "name")


def _subject(item: ItemRecord, trace: Trace) -> str:
    if item.object:
        return _where(item.object.label, item.object.box, item.object.picture, trace)
    return trace.pictures[item.image.picture].name if item.image else ""


def _where(label: str, box: Sequence[float], picture: str, trace: Trace) -> str:
    photo = f" in {trace.pictures[picture].name}" if len(trace.inputs) > 1 else ""
    return f"{label} at {', '.join(str(round(edge)) for edge in box)}{photo}"


def _text(value: PlainValue | None) -> str:
    return "unknown" if value is None else to_text(value.value)


def _title(row: Mapping[str, Any], trace: Trace) -> str:
    if isinstance(about := row.get("object"), dict):
        return _where(about["label"], about["box"], about["image"], trace)
    return row.get("image", "")


def _cell(value: Scalar | None) -> str:
    return "unknown" if value is None else to_text(value)


def _share(probability: float | None) -> str:
    return "" if probability is None else f"{probability:.2f}"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = [[f"and {len(rows) - _MOST_ROWS} more"]] if len(rows) > _MOST_ROWS else []
    return table(heads, [*rows[:_MOST_ROWS], *more], _WIDTH) if rows else ""
