"""What an audit totals: the model's own answer for each item of a batch."""

from collections import Counter
from typing import NamedTuple

from ..batch import Folder, StoredItem
from ..errors import InputError, choices_hint
from ..values import plural, to_text
from ..values.convert import read_number, read_truth


class Member(NamedTuple):
    answer: str  # empty where the model gave none
    value: float | None  # yes is 1, and no is 0
    confidence: float
    at_least: bool  # the count is a lower bound
    content: str  # a hash of its images, if the batch kept one
    status: str
    corrected: bool


class Population(NamedTuple):
    members: dict[str, Member]
    yes_no: bool
    question: str | None
    counted: str  # such as "people"; empty unless the answers are plainly counts of one thing
    kind: str  # what the items are: "photos" or "frames"


def columns_of(folder: Folder) -> list[str]:
    """The names that have a total, if the answers are records."""
    records = (item for item in folder.items() if isinstance(item.own_value, dict))
    return sorted({name for item in records for name in item.own_value if _read(item, name)[1] != "text"})


def read_population(folder: Folder, column: str | None) -> Population:
    """A corrected item counts at its first answer: people correct what they choose to, which is no sample."""
    if folder.kind != "batch":
        raise InputError(f"{folder.path} is an evaluation, which has its truths. Audit a batch instead.")
    items = [item.changed(objects=[]) for item in folder.items()]
    questions = {item.question for item in items} - {None}
    if len(questions) > 1:
        raise InputError(f"The items of {folder.path} answer different questions. Run one question a folder.")
    if any(item.is_edit for item in items):
        raise InputError("Edited pictures have no total. Audit a count or a yes/no question.")
    names = {name for item in items if isinstance(item.own_value, dict) for name in item.own_value}
    if names and column not in names:
        hint = choices_hint(column or "", names)
        raise InputError(f"The answers are records. Name the one to total with --column. {hint}")
    if column and not names:
        raise InputError("--column is for answers that are records, and these are not. Leave it out.")
    answers = [_read(item, column) for item in items]
    kinds = Counter(kind for answer, kind, _ in answers if answer)
    if not kinds:
        raise InputError(f"No item of {folder.path} has an answer. Run the batch to its end first.")
    usual, frames = kinds.most_common(1)[0][0], any(item.time is not None for item in items)
    if usual == "text":
        example = next(answer for answer, kind, _ in answers if answer and kind == usual)
        raise InputError(f"Answers such as {example!r:.80} have no total. Audit a count or a yes/no.")
    if frames and usual == "number":
        raise InputError("Frames show the same objects again, so have no total. Audit a yes/no question.")
    if len(units := {item.units.get(column or "", "") for item in items} - {""}) > 1:
        raise InputError(f"Amounts in {', '.join(sorted(units))} have no total. Run a batch for each unit.")
    members = {}
    for item, (answer, kind, value) in zip(items, answers, strict=True):
        own = (value, item.own_confidence or 0.0) if kind == usual else (None, 0.0)
        members[item.id] = Member(answer, *own, item.incomplete, item.content, item.status, item.corrected)
    subjects = {item.subject for item in items if item.subject}
    counted = f"“{column}”" if column else plural(subjects.pop()) if len(subjects) == 1 else ""
    question = next(iter(questions), None)
    return Population(members, usual == "yes/no", question, counted, "frames" if frames else "photos")


def _read(item: StoredItem, column: str | None) -> tuple[str, str, float | None]:
    """The answer as text, its kind, and its value."""
    own, answer = item.own_value, item.own_answer or ""
    if isinstance(own, dict):
        unmet = 0 if all(type(each) is int for each in own.values()) else None  # a tally has no zeros
        answer = to_text(own.get(column or "", unmet))
    elif isinstance(own, list) and item.result in ("objects", "images"):
        answer = str(len(own))
    elif type(own) in (int, float):  # an amount that was read off a picture is answered as printed
        answer = to_text(own)
    if (truth := read_truth(answer)) is not None:
        return answer, "yes/no", float(truth)
    number = read_number(answer)
    return (answer, "text", None) if number is None else (answer, "number", float(number))
