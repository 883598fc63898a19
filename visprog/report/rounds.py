"""A loop as a table: each member's picture beside what the loop found about it."""

from dataclasses import dataclass

from ..explanations import chance_of, clipped, passes, value_at
from ..trace import ImagesValue, ImageValue, ObjectsValue, PlainValue, Round, StepRecord
from ..values import to_text
from .figures import Figure, Figures

_CROP, _THUMBNAIL = 56, (120, 80)


@dataclass(frozen=True)
class Row:
    round: Round
    figure: Figure | None
    objects: list[str]
    name: str
    found: StepRecord | None  # the step whose value is shown
    value: str
    chance: float | None
    remark: str  # such as "chosen" or "left out"


def rows(loop: StepRecord, figures: Figures) -> list[Row]:
    return [_row(loop, each, figures) for each in loop.rounds if each.kept]


def _row(loop: StepRecord, each: Round, figures: Figures) -> Row:
    member, made = each.member, value_at(each.value, figures.trace)
    figure, ids = None, []
    if isinstance(member, ObjectsValue) and member.items:
        item = member.items[0]
        figure, ids, name = figures.crop(item, _CROP), [item.id], figures.mark(item).name
    elif isinstance(member, ImageValue):
        sets = [step for step in each.steps if isinstance(step.output, ObjectsValue)]
        marks = [mark for mark in figures.members(sets[-1]) if mark.state == "mark"] if sets else []
        figure, name = figures.image(member, _THUMBNAIL, marks), figures.trace.pictures[member.picture].name
    else:
        name = to_text(member.value) if isinstance(member, PlainValue) else ""
    if isinstance(made, ImageValue) and made != member:
        figure = figures.image(made, _THUMBNAIL)

    # A selection's value is the member itself, or its name, so what its test found is shown instead.
    found = next((step for step in each.steps if step.name == each.value.ref), None)
    value = made if isinstance(made, PlainValue) else None
    if each.test and (value is None or value.value == name):
        found = next((s for s in each.steps if isinstance(s.output, PlainValue) and not s.operator), None)
        value = found.output if found and isinstance(found.output, PlainValue) else None
    remarks = {
        "set by a person": any(step.corrected for step in each.steps),
        "left out": not passes(each, figures.trace),
        "chosen": loop.module in ("max by", "min by") and _is_chosen(member, ids, loop),
        "not found": made is None or any(step.absent for step in each.steps),
    }
    remark = next((words for words, applies in remarks.items() if applies), "")
    shown = clipped(to_text(value.value), 120) if value else ""
    chance = chance_of(value) if value and value.distribution else None
    return Row(each, figure, ids, clipped(name, 40), found if value else None, shown, chance, remark)


def _is_chosen(member: object, ids: list[str], loop: StepRecord) -> bool:
    if isinstance(loop.output, ObjectsValue):
        return any(item.id in ids for item in loop.output.items)
    return member == loop.output or (isinstance(loop.output, ImagesValue) and member in loop.output.items)
