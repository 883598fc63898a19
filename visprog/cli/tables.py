"""The details of an answer as a small table: a record's entries, a list's items, or the objects meant."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine import Result
from ..trace import ObjectsValue, PlainValue, RecordValue, Trace
from ..trace.typed import subject
from ..values import to_text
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
        rows = [[name, _cell(e.value), _share(e.probability)] for name, e in value.entries.items()]
        return _table(["", "answer", "confidence"], rows)
    if isinstance(value, PlainValue) and any(item.object or item.image for item in value.items):
        rows = [
            [_title(subject(i, trace), trace), _cell(i.value), _share(i.probability)] for i in value.items
        ]
        return _table(["", "answer", "confidence"], rows)
    kind, says = (step.meaning.kind, step.meaning.says) if value and step else ("", "")
    if isinstance(value, ObjectsValue) or kind == "place" or (kind, says) == ("attribute", "name"):
        rows = [[_title({"object": item}, trace), _share(item["score"])] for item in result.objects]
        return _table(["", "score"], rows)
    return ""


def _title(about: Mapping[str, Any], trace: Trace) -> str:
    """Names the object or the image that a row is about."""
    if not isinstance(item := about.get("object"), dict):
        return about.get("image", "")
    photo = f" in {trace.pictures[item['image']].name}" if len(trace.inputs) > 1 else ""
    return f"{item['label']} at {', '.join(str(round(edge)) for edge in item['box'])}{photo}"


def _cell(value: Any) -> str:
    return "unknown" if value is None else to_text(value.value if isinstance(value, PlainValue) else value)


def _share(probability: float | None) -> str:
    return "" if probability is None else f"{probability:.2f}"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = [[f"and {len(rows) - _MOST_ROWS} more"]] if len(rows) > _MOST_ROWS else []
    return table(heads, [*rows[:_MOST_ROWS], *more], _WIDTH) if rows else ""
