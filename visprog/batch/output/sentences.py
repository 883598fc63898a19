"""The answer for a whole folder, in words."""

from collections.abc import Mapping, Sequence

from ...values import to_text
from ...values.english import plural, with_article
from ...values.loading.video import clock
from ..items import Row
from .flat import cell_text

_ANSWERS, _COUNTS, _SPANS, _NAMED = 12, 6, 8, 3  # how many of each are said; summary.json has them all
_TEXT_CHARS = 60


def sentences(answers: Sequence[Row], counts: Mapping[str, int], passed_over: Sequence[Row]) -> list[str]:
    questions = {answer["question"] for answer in answers}
    if len(questions) > 1:  # a question with a single answer has nothing to add up
        answers = [answer for answer in answers if answer["answered"] > 1]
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
    counts = [f"{_clipped(text)} ({count:,})" for text, count in answer["counts"].items()]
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
        return _clipped(cell_text(value))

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


def _clipped(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _TEXT_CHARS else text[: _TEXT_CHARS - 3] + "..."
