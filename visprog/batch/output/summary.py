"""The answer for a whole folder: the figures of summary.json, and the same in words."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ...explanations import clipped
from ...values import to_text
from ...values.english import plural, with_article
from ...values.loading.video import clock
from ..items import Row
from ..store.item import StoredItem
from .flat import cell_text

SUMMARY_FORMAT = 1
_LISTED = 100  # of the photos that tie for the most or the fewest, and of the distinct answers
_ANSWERS, _COUNTS, _SPANS, _NAMED = 12, 6, 8, 3  # how many of each are put into words
_TEXT_CHARS = 60
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")  # with a leading zero it is a code
_TRUTHS = {"yes": True, "no": False}
_UNITS = ("frame", "item", "file", "photo")  # of a mixture, the first names them all
_NO_UNITS: dict[str, str] = {}  # shared, to spare memory


class _Answer(NamedTuple):
    """The little that is held of each item."""

    id: str
    time: float | None
    value: Any  # None: the item has no answer. For an edit, the number of objects
    is_edit: bool
    units: dict[str, str]  # of what was read off the picture
    guesses: tuple[str, ...]
    unsure: bool
    subject: str | None
    incomplete: bool
    unit: str  # what the item is called


def summarise(items: Iterable[StoredItem], root: str = "", passed_over: Sequence[Row] = ()) -> Row:
    """Each entry of `answers` is about one question, one name of a record, and the photos or one video."""
    groups: dict[tuple[str | None, str | None], list[_Answer]] = defaultdict(list)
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
        answer = _answer(item)
        counts["doubtful"] += answer.unsure and item.answer is not None and not item.units
        misfits |= dict.fromkeys(item.misfits)
        video = None if item.time is None else item.images[0].removeprefix(os.path.join(root, ""))
        groups[item.question, video].append(answer)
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
        "text": _sentences(answers, counts, passed_over),
        "answers": answers,
        "passed_over": list(passed_over),
        "misfits": list(misfits),
        "second_look": looks,
        "hides": hides,
    }


def _answer(item: StoredItem) -> _Answer:
    is_edit = item.is_edit and item.result in (None, "image", "images")  # an edit may also go with an answer
    if item.answer is None or (is_edit and not item.output):
        value: Any = None
    elif is_edit:
        value = len(item.objects) if item.edited is None else item.edited
    elif item.result in ("objects", "images"):
        value = len(item.value)
    else:
        value = item.value if item.result else item.answer  # format 1 has only the text
    single = "file" if item.source.is_video else "photo"
    unit = "frame" if item.time is not None else "item" if len(item.images) > 1 else single
    units, unsure = item.units or _NO_UNITS, item.status == "unsure" and not item.accepted
    guesses, about = () if item.accepted else tuple(item.guesses), (item.subject, item.incomplete, unit)
    return _Answer(item.id, item.time, value, is_edit, units, guesses, unsure, *about)


def _columns(answers: list[_Answer], video: bool) -> list[Row]:
    if not (given := [each for each in answers if each.value is not None]):
        return []
    unit = min((each.unit for each in given), key=_UNITS.index)
    about = {"name": None, "subject": None, "unit": unit, "at_least": any(e.incomplete for e in given)}
    if all(each.is_edit for each in given):
        objects = {} if video else {"objects": sum(each.value for each in given)}
        return [about | {"type": "edit", "answered": len(given)} | objects]
    records, columns = [each for each in given if isinstance(each.value, dict)], []
    if len(records) < len(given):
        plain = [each._replace(value=None) if isinstance(each.value, dict) else each for each in answers]
        subject = given[0].subject if len({each.subject for each in given}) == 1 else None
        columns.append(about | {"subject": subject} | _figures(plain, "", video))
    for name in dict.fromkeys(name for each in records for name in each.value):
        # A tally leaves out what it did not meet, so a missing name stands for 0.
        zero = 0 if all(type(each.value.get(name, 0)) is int for each in records) else None
        column = [
            each._replace(value=each.value.get(name, zero) if isinstance(each.value, dict) else None)
            for each in answers
        ]
        columns.append(about | {"name": name} | _figures(column, name, video))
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
        if name in each.guesses or (each.unsure and not each.guesses):  # a guessed name spoils no total
            return "a guess" if each.guesses else "unsure"
        return None if each.units.get(name, "") in ("", unit) else "another unit"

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


def _sentences(answers: Sequence[Row], counts: Mapping[str, int], passed_over: Sequence[Row]) -> list[str]:
    questions = {answer["question"] for answer in answers}
    if len(questions) > 1:  # a question with a single answer has nothing to add up
        answers = [answer for answer in answers if answer["answered"] > 1]
    else:  # of a record, the totals come first
        answers = sorted(answers, key=lambda answer: answer["type"] != "number" or not answer["name"])
    lines = []
    for answer in answers[:_ANSWERS]:
        question = answer["question"] if len(questions) > 1 else None
        about = ", ".join(filter(None, (answer["video"], answer["name"])))
        parts = _of_video(answer) if "spans" in answer else _of_photos(answer)
        if left_out := [f"{each['id']} ({each['reason']})" for each in answer.get("left_out", ())]:
            parts.append(f"this leaves out {listed(left_out)}")
        if question or about:
            heading = " ".join(filter(None, (question, about and f"{about}:")))
            lines.append(f"{heading} {'; '.join(parts)}.")
        else:
            text = answer["type"] in ("text", "list")  # an answer keeps its own letter case
            lines += [f"{part if text else part[0].upper() + part[1:]}." for part in parts]
    if len(answers) > _ANSWERS:
        lines.append(f"summary.json has {len(answers) - _ANSWERS:,} more.")
    if lines and counts["unanswered"]:
        lines.append(f"This leaves out {_counted(counts['unanswered'], 'item')} with no answer.")
    if lines and counts["doubtful"]:
        lines.append(f"This includes {_counted(counts['doubtful'], 'unsure answer')}.")
    if counts["gone"]:
        lines.append(f"Kept, but not counted: {_counted(counts['gone'], 'result')} whose input is gone.")
    for each in passed_over:
        lines.append(f"Passed over {each['reason']}: {listed([each['example']], each['count'], 1)}.")
    return lines


def listed(names: Sequence[str], count: int | None = None, shown: int = _NAMED) -> str:
    """The first few, and how many more there are of `count`."""
    more = (len(names) if count is None else count) - shown
    *first, last = [*names[:shown], *([f"{more:,} more"] if more > 0 else [])]
    return f"{', '.join(first)} and {last}" if first else last


def _of_photos(answer: Row) -> list[str]:
    unit, subject = answer["unit"], answer["subject"]
    photos = _counted(answer["answered"], unit)
    if answer["type"] == "edit":
        objects = f"{_counted(answer['objects'], 'object')} edited in " if "objects" in answer else "edited "
        return [objects + photos]
    if answer["type"] == "truth":
        return [f"{answer['yes']:,} yes and {answer['no']:,} no, of {photos}"]
    if answer["type"] == "number":
        total = _counted(answer["total"], subject) if subject else f"a total of {_number(answer['total'])}"
        if "measured_in" in answer:
            return [f"a total of {_amount(answer['total'], answer['measured_in'])} in {photos}"]
        bound = "at least " if answer["at_least"] else ""
        parts = [f"{bound}{total} in {photos}, a mean of {_number(answer['mean'])}"]
        for name in ("most", "fewest") if answer["most"] != answer["fewest"] else ():
            value, count, ids = (answer[name][key] for key in ("value", "count", "ids"))
            parts.append(f"the {name}, {_number(value)}, in {listed(ids, count)}")
        return parts
    if answer["name"] and answer["type"] == "text" and answer["distinct"] == answer["answered"] > _NAMED:
        return [f"different in each of {photos}"]
    counts = [f"{clipped(text, _TEXT_CHARS)} ({count:,})" for text, count in answer["counts"].items()]
    return [f"{listed(counts, answer['distinct'], _COUNTS) if counts else 'nothing'}, in {photos}"]


def _of_video(answer: Row) -> list[str]:
    subject, spans = answer["subject"], answer["spans"]
    frames = _counted(answer["answered"], "frame")
    if not spans:
        nothing = (
            f"no {subject}" if subject else {"truth": "no", "number": "0"}.get(answer["type"], "nothing")
        )
        return [f"{nothing} in {'its' if answer['answered'] == 1 else 'all'} {frames}"]

    def what(value: object) -> str:
        if subject and isinstance(value, int):
            return with_article(subject) if value == 1 else _counted(value, subject)
        return clipped(cell_text(value), _TEXT_CHARS)

    said, last = [], None
    for span in spans:
        start, end = clock(span["start"]), clock(span["end"])
        when = f"at {start}" if start == end else f"from {start} to {end}"
        said.append(when if span["value"] == last else f"{what(span['value'])} {when}")
        last = span["value"]
    parts = [listed(said, shown=_SPANS)]
    if answer["type"] == "number":
        parts.append(f"the most in one frame is {_number(answer['most']['value'])}")
    return parts


def _counted(number: float, noun: str) -> str:
    return f"{_number(number)} {noun if number == 1 else plural(noun)}"


def _number(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".") if abs(number) >= 0.1 else to_text(number)


def _amount(number: float, unit: str) -> str:
    exact = f"{number:,}" if number != round(number, 2) or isinstance(number, int) else f"{number:,.2f}"
    return f"{exact} {unit}".strip()
