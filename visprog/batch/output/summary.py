"""The answer for a whole folder: the figures of summary.json."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from ...values import to_text
from ..items import Row
from ..store.item import StoredItem
from .flat import record_columns
from .sentences import sentences

SUMMARY_FORMAT = 1
_LISTED = 100  # of the photos that tie for the most or the fewest, and of the distinct answers
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")  # with a leading zero it is a code
_TRUTHS = {"yes": True, "no": False}
_NO_UNITS: dict[str, str] = {}  # shared, to spare memory


class _Answer(NamedTuple):
    id: str
    time: float | None
    value: Any  # None: the item has no answer
    units: dict[str, str]  # of what was read off the picture
    unsure: bool


@dataclass
class _Group:
    """The rows that answer one question, about the photos or about one video."""

    answers: list[_Answer] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    subjects: set[str | None] = field(default_factory=set)
    incomplete: bool = False
    several: bool = False  # an item has more than one image
    videos: bool = False  # an item is a whole video

    def add(self, item: StoredItem) -> None:
        result, value = _result(item)
        self.answers.append(_Answer(item.id, item.time, value, item.units or _NO_UNITS, _is_unsure(item)))
        if value is not None:
            self.results.add(result)
            self.subjects.add(item.subject)
            self.incomplete |= item.incomplete
            self.several |= len(item.images) > 1
            self.videos |= item.source.is_video


def summarise(items: Iterable[StoredItem], root: str = "", passed_over: Sequence[Row] = ()) -> Row:
    """Each entry of `answers` is about one question, one name of a record, and the photos or one video."""
    groups: dict[tuple[str | None, str | None], _Group] = defaultdict(_Group)
    counts: Counter[str] = Counter()
    misfits: dict[str, None] = {}
    looks, hides = [], False
    for item in items:
        hides |= item.hides
        if item.doubts and not item.accepted:
            looks.append({"id": item.id, "reasons": item.second_look})
        if item.gone:
            counts["gone"] += 1
            continue
        counts.update(["items", "failed" if item.status == "error" else item.status])
        counts.update(corrected=item.corrected, accepted=item.accepted, unanswered=item.answer is None)
        counts["doubtful"] += _is_unsure(item) and item.answer is not None and not item.units
        misfits |= dict.fromkeys(item.misfits)
        video = None if item.time is None else item.images[0].removeprefix(os.path.join(root, ""))
        groups[item.question, video].add(item)
    answers = [
        {"question": question, "video": video, **figures}
        for (question, video), group in groups.items()
        for figures in _columns(group, video is not None)
    ]
    names = ("items", "ok", "unsure", "failed", "corrected", "accepted", "unanswered", "gone")
    return {
        "format": SUMMARY_FORMAT,
        "kind": "batch",
        **{name: counts[name] for name in names},
        "text": sentences(answers, counts, passed_over),
        "answers": answers,
        "passed_over": list(passed_over),
        "misfits": list(misfits),
        "second_look": looks,
        "hides": hides,
    }


def _is_unsure(item: StoredItem) -> bool:
    return item.status == "unsure" and not item.accepted


def _result(item: StoredItem) -> tuple[str, Any]:
    """What there is to add up in an item. One of format 1 has only its answer's text."""
    if item.answer is None:
        return "none", None
    if item.is_edit and item.result in (None, "image", "images"):  # an edit may also go with an answer
        return "edit", (len(item.objects) if item.edited is None else item.edited) if item.output else None
    if item.result in ("objects", "images"):
        return "number", len(item.value)
    if item.result == "record":
        return "record", record_columns(item)
    return "plain", item.value if item.result else item.answer


def _columns(group: _Group, video: bool) -> list[Row]:
    unit = "frame" if video else "item" if group.several else "file" if group.videos else "photo"
    about = {"unit": unit, "at_least": group.incomplete}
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
        columns.append({"name": None, "subject": subject, **about, **_figures(plain, "", video)})
    for name in dict.fromkeys(name for each in records for name in each.value):
        # A tally leaves out what it did not meet, so a missing name stands for 0.
        zero = 0 if all(type(each.value.get(name, 0)) is int for each in records) else None
        column = [
            each._replace(value=each.value.get(name, zero) if isinstance(each.value, dict) else None)
            for each in group.answers
        ]
        columns.append({"name": name, "subject": None, **about, **_figures(column, name, video)})
    return [column for column in columns if column["answered"] or column.get("left_out")]


def _figures(answers: list[_Answer], name: str, video: bool) -> Row:
    answers, of_amounts = _amounts(answers, name)
    kind, answers = _typed(answers)
    given = [each for each in answers if each.value is not None]
    values = [each.value for each in given]
    figures: Row = {"type": kind, "answered": len(given), **of_amounts}
    if kind == "truth":
        figures |= {"yes": sum(values), "no": len(values) - sum(values)}
    elif kind == "number":
        total = sum(values) if all(isinstance(v, int) for v in values) else round(math.fsum(values), 6)
        figures |= {} if video else {"total": total}  # frames show the same objects again and again
        figures["mean"] = round(total / len(values), 4)
        for end, extreme in (("most", max(values)), ("fewest", min(values))):
            ids = [each.id for each in given if each.value == extreme]
            figures[end] = {"value": extreme, "count": len(ids), "ids": ids[:_LISTED]}
    else:
        counts = Counter(text for value in values for text in _texts(value, once=video))
        figures |= {"counts": dict(counts.most_common(_LISTED)), "distinct": len(counts)}
    return figures | ({"spans": _spans(answers)} if video else {})


def _amounts(answers: list[_Answer], name: str) -> tuple[list[_Answer], Row]:
    """Of amounts that were read off pictures, only sure numbers in one unit add up. The rest are named."""
    read = [each for each in answers if name in each.units and type(each.value) in (int, float)]
    if not read or 2 * len(read) < sum(each.value is not None for each in answers):
        return answers, {}
    units = Counter(each.units[name] for each in read if each.units[name])
    unit = units.most_common(1)[0][0] if units else ""

    def problem(each: _Answer) -> str | None:
        if type(each.value) not in (int, float):
            return "no value" if each.value is None else "not a number"
        return "unsure" if each.unsure else None if each.units.get(name, "") in ("", unit) else "another unit"

    left_out = [{"id": each.id, "reason": reason} for each in answers if (reason := problem(each))]
    kept = [each._replace(value=None) if problem(each) else each for each in answers]
    return kept, {"measured_in": unit, "left_out": left_out}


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
