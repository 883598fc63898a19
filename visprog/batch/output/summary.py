"""The answer for a whole folder: the figures of summary.json."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from ...values import to_text
from ..items import Row
from .flat import record_columns
from .sentences import sentences

SUMMARY_FORMAT = 1
_LISTED = 100  # of the photos that tie for the most or the fewest, and of the distinct answers
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")  # with a leading zero it is a code
_TRUTHS = {"yes": True, "no": False}


class _Answer(NamedTuple):
    id: str
    time: float | None
    value: Any  # None: the item has no answer


@dataclass
class _Group:
    """The rows that answer one question, about the photos or about one video."""

    answers: list[_Answer] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    subjects: set[str | None] = field(default_factory=set)
    incomplete: bool = False
    several: bool = False  # an item has more than one image

    def add(self, row: Row) -> None:
        result, value = _result(row)
        self.answers.append(_Answer(row["id"], row.get("time"), value))
        if value is not None:
            self.results.add(result)
            self.subjects.add(row.get("subject"))
            self.incomplete |= bool(row.get("incomplete"))
            self.several |= len(row["images"]) > 1


def summarise(rows: Iterable[Row], root: str = "") -> Row:
    """Each entry of `answers` is about one question, one name of a record, and the photos or one video."""
    groups: dict[tuple[str | None, str | None], _Group] = defaultdict(_Group)
    counts: Counter[str] = Counter()
    misfits: dict[str, None] = {}
    looks, originals = [], False
    for row in rows:
        counts.update(["items", "failed" if row["status"] == "error" else row["status"]])
        counts.update(name for name in ("corrected", "accepted") if row.get(name))
        counts["unanswered"] += row["answer"] is None
        counts["doubtful"] += (
            row["status"] == "unsure" and row["answer"] is not None and not row.get("accepted")
        )
        if row.get("second_look") and not row.get("accepted"):
            looks.append({"id": row["id"], "reasons": row["second_look"]})
        misfits |= dict.fromkeys(row.get("misfits", ()))
        originals |= bool(row.get("output") or "edited" in row) and row.get("pictures") is not False
        video = row["images"][0].removeprefix(os.path.join(root, "")) if "time" in row else None
        groups[row.get("question"), video].add(row)
    answers = [
        {"question": question, "video": video, **figures}
        for (question, video), group in groups.items()
        for figures in _columns(group, video is not None)
    ]
    names = ("items", "ok", "unsure", "failed", "corrected", "accepted", "unanswered")
    return {
        "format": SUMMARY_FORMAT,
        "kind": "batch",
        **{name: counts[name] for name in names},
        "text": sentences(answers, counts["unanswered"], counts["doubtful"]),
        "answers": answers,
        "misfits": list(misfits),
        "second_look": looks,
        "holds_originals": originals,
    }


def _result(row: Row) -> tuple[str, Any]:
    """What there is to add up in a row. One of format 1 has only its answer's text."""
    if row["answer"] is None:
        return "none", None
    if row.get("output") or "edited" in row:
        return "edit", row.get("edited", len(row.get("objects", ()))) if row.get("output") else None
    if row.get("result") in ("objects", "images"):
        return "number", len(row["value"])
    if row.get("result") == "record":
        return "record", record_columns(row)
    return "plain", row.get("value", row["answer"])


def _columns(group: _Group, video: bool) -> list[Row]:
    about = {"unit": "frame" if video else "item" if group.several else "photo", "at_least": group.incomplete}
    if not group.results:
        return []
    if group.results == {"edit"}:
        edited = [each.value for each in group.answers if each.value is not None]
        figures = {"type": "edit", "answered": len(edited)} | ({} if video else {"objects": sum(edited)})
        return [{"name": None, "subject": None, **about, **figures}]
    records = [each for each in group.answers if isinstance(each.value, dict)]
    plain = [each._replace(value=None) if isinstance(each.value, dict) else each for each in group.answers]
    columns = []
    if any(each.value is not None for each in plain):
        subject = next(iter(group.subjects)) if len(group.subjects) == 1 else None
        columns.append({"name": None, "subject": subject, **about, **_figures(plain, video)})
    for name in dict.fromkeys(name for each in records for name in each.value):
        # A tally leaves out what it did not meet, so a missing name stands for 0.
        zero = 0 if all(type(each.value.get(name, 0)) is int for each in records) else None
        column = [
            each._replace(value=each.value.get(name, zero) if isinstance(each.value, dict) else None)
            for each in group.answers
        ]
        columns.append({"name": name, "subject": None, **about, **_figures(column, video)})
    return [column for column in columns if column["answered"]]


def _figures(answers: list[_Answer], video: bool) -> Row:
    kind, answers = _typed(answers)
    given = [each for each in answers if each.value is not None]
    values = [each.value for each in given]
    figures: Row = {"type": kind, "answered": len(given)}
    if kind == "truth":
        figures |= {"yes": sum(values), "no": len(values) - sum(values)}
    elif kind == "number":
        total = sum(values) if all(isinstance(v, int) for v in values) else round(math.fsum(values), 6)
        figures |= {} if video else {"total": total}  # frames show the same objects again and again
        figures["mean"] = round(total / len(values), 4)
        for name, extreme in (("most", max(values)), ("fewest", min(values))):
            ids = [each.id for each in given if each.value == extreme]
            figures[name] = {"value": extreme, "count": len(ids), "ids": ids[:_LISTED]}
    else:
        counts = Counter(text for value in values for text in _texts(value, once=video))
        figures |= {"counts": dict(counts.most_common(_LISTED)), "distinct": len(counts)}
    return figures | ({"spans": _spans(answers)} if video else {})


def _typed(answers: list[_Answer]) -> tuple[str, list[_Answer]]:
    """Text counts as a number or a truth value if every answer is one, as when a VQA model counts."""

    def read(value: Any) -> Any:
        if isinstance(value, str) and _NUMERAL.fullmatch(value):
            return float(value) if "." in value else int(value)
        return _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value

    typed = [each._replace(value=read(each.value)) for each in answers]
    types = {type(each.value) for each in typed if each.value is not None}
    if types and (types == {bool} or types <= {int, float}):
        return "truth" if bool in types else "number", typed
    return "list" if list in types else "text", answers


def _texts(value: Any, once: bool) -> Iterable[str]:
    texts = list(map(to_text, value if isinstance(value, list) else [value]))
    return dict.fromkeys(texts) if once else texts


def _spans(answers: list[_Answer]) -> list[Row]:
    """Each stretch of frames with one answer other than no or 0. A frame with no answer ends a stretch."""
    spans = []
    for value, stretch in groupby(sorted(answers, key=lambda each: each.time or 0), lambda each: each.value):
        times = [each.time for each in stretch]
        if value:
            spans.append({"value": value, "start": times[0], "end": times[-1]})
    return spans
