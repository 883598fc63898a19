"""A loop as one row of cards: each member's picture beside what the loop found about it."""

from dataclasses import dataclass

from ..explanations.english.spans import clipped
from ..explanations.facts.lookup import Lookup
from ..explanations.facts.selections import passes
from ..trace import ImagesValue, ImageValue, ObjectsValue, PlainValue, Round, StepRecord
from ..values import to_text
from .figures import Figure, Figures

MOST_CARDS = 64
_UNSURE = 0.6
_CROP, _THUMBNAIL = 64, (150, 110)


@dataclass(frozen=True)
class Card:
    figure: Figure | None
    objects: list[str]
    name: str
    value: str
    remark: str  # such as "unsure" or "left out"
    kept: bool


def cards(loop: StepRecord, figures: Figures) -> list[Card]:
    lookup = Lookup(figures.trace)
    return [_card(loop, each, lookup, figures) for each in loop.rounds if each.kept]


def _card(loop: StepRecord, each: Round, lookup: Lookup, figures: Figures) -> Card:
    member, made, kept = each.member, lookup.value(each.value), passes(each, lookup)
    figure, ids = None, []
    if isinstance(member, ObjectsValue) and member.items:
        item = member.items[0]
        figure, ids, name = figures.crop(item, _CROP), [item.id], item.label
    elif isinstance(member, ImageValue):
        figure, name = _found_in(member, each, figures), figures.trace.pictures[member.picture].name
    else:
        name = to_text(member.value) if isinstance(member, PlainValue) else ""
    if isinstance(made, ImageValue) and made != member:
        figure = figures.image(made, _THUMBNAIL)

    # A selection's value is the member itself, so what its test found is shown instead.
    tested = [s.output for s in each.steps if isinstance(s.output, PlainValue) and not s.operator]
    found = made if isinstance(made, PlainValue) else tested[0] if tested and each.test else None
    remarks = {
        "set by a person": any(step.corrected for step in each.steps),
        "left out": not kept,
        "chosen": loop.module in ("max by", "min by") and _is_chosen(member, ids, loop),
        "not found": made is None or any(step.absent for step in each.steps),
        "unsure": found is not None and _chance(found) < _UNSURE,
    }
    remark = next((words for words, applies in remarks.items() if applies), "")
    return Card(figure, ids, clipped(name, 30), clipped(to_text(found and found.value), 120), remark, kept)


def _found_in(image: ImageValue, each: Round, figures: Figures) -> Figure:
    """The image, with the last objects that the round found in it."""
    sets = (step.output for step in reversed(each.steps) if isinstance(step.output, ObjectsValue))
    last = next((value for value in sets if value.image.picture == image.picture), None)
    return figures.objects(last, _THUMBNAIL, near_misses=False) if last else figures.image(image, _THUMBNAIL)


def _is_chosen(member: object, ids: list[str], loop: StepRecord) -> bool:
    if isinstance(loop.output, ObjectsValue):
        return any(item.id in ids for item in loop.output.items)
    return member == loop.output or (isinstance(loop.output, ImagesValue) and member in loop.output.items)


def _chance(value: PlainValue) -> float:
    return next((p for outcome, p in value.distribution if outcome == value.value), 1.0)
