"""What an audit totals: the model's own answer for each item of a batch."""

from collections import Counter
from dataclasses import dataclass, replace

from ..batch import Folder, Row
from ..batch.stamps import content_of
from ..errors import InputError, choices_hint
from ..values import to_text
from ..values.convert import read_number, read_truth


@dataclass(frozen=True)
class Member:
    answer: str  # empty where the model gave none
    value: float | None  # yes is 1, and no is 0
    content: str  # a hash of its images, if the row has one
    status: str
    corrected: bool


@dataclass(frozen=True)
class Population:
    members: dict[str, Member]
    yes_no: bool
    question: str | None


def read_population(folder: Folder, column: str | None) -> Population:
    """A corrected row counts at its first answer: people correct what they choose to, which is no sample."""
    if folder.job["kind"] != "batch":
        raise InputError(
            f"{folder.path} is an evaluation, which has its truths. Audit a folder of visprog batch."
        )
    members, questions, kinds = {}, set(), Counter[str]()
    names: set[str] = set()
    frames = False
    for row in folder.rows():
        own = row.get("original_value" if "original_answer" in row else "value")
        answer = row.get("original_answer", row["answer"])
        if isinstance(own, dict):
            names |= own.keys()
            unmet = 0 if all(type(each) is int for each in own.values()) else None  # a tally has no zeros
            answer = to_text(own.get(column or "", unmet))
        elif isinstance(own, list) and row.get("result") in ("objects", "images") and "edited" not in row:
            answer = str(len(own))
        kind, value = _read(answer or "")
        kinds[kind] += bool(answer)
        members[row["id"]] = Member(
            answer or "", value, _content(row), row["status"], bool(row.get("corrected"))
        )
        questions.add(row.get("question"))
        frames |= "time" in row
    if len(questions - {None}) > 1:
        raise InputError(f"The rows of {folder.path} answer different questions. Run one question a folder.")
    if names and column not in names:
        raise InputError(
            "The answers are records. Name the one to total with --column. "
            f"{choices_hint(column or '', names)}"
        )
    if column and not names:
        raise InputError("--column is for answers that are records, and these are not. Leave it out.")
    if not kinds.total():
        raise InputError(f"No item of {folder.path} has an answer. Run visprog batch to its end first.")
    kind = kinds.most_common(1)[0][0]
    if kind == "text":
        example = next(member.answer for member in members.values() if member.answer and member.value is None)
        raise InputError(
            f"Answers such as {example!r:.80} have no total. Audit a count or a yes/no question."
        )
    if frames and kind == "number":
        raise InputError(
            "Frames of a video show the same objects again, so have no total. Audit a yes/no question."
        )
    for name, member in members.items():
        if member.value is not None and _read(member.answer)[0] != kind:
            members[name] = replace(member, value=None)
    return Population(members, kind == "yes/no", next(iter(questions - {None}), None))


def _read(answer: str) -> tuple[str, float | None]:
    if (truth := read_truth(answer)) is not None:
        return "yes/no", float(truth)
    number = read_number(answer)
    return ("text", None) if number is None else ("number", float(number))


def _content(row: Row) -> str:
    return " ".join(map(content_of, row.get("stamps") or ()))
