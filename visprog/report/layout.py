"""What a run shows: the pictures that bear the answer out, the notices beside it, and a loop's table."""

import re
from dataclasses import dataclass
from itertools import takewhile

from ..explanations import Explanation, chance_of, clipped, image_name, is_told, passes, value_at
from ..trace import ImagesValue, ImageValue, ObjectsValue, PlainValue, Round, StepRecord, Trace
from ..values import to_text
from .figures import Figure, Figures, Mark
from .privacy import is_edit, results

_FLAG = re.compile(r"""(?<![^\s("'`])--(?=[a-z])""")  # its two dashes
_CROP, _THUMBNAIL = 56, (120, 80)
_SIZES = {1: (1100, 620), 2: (540, 460), 3: (360, 300), 4: (270, 220)}  # by how many share a row


@dataclass(frozen=True)
class Panel:
    caption: str
    figure: Figure
    result: bool = False


@dataclass(frozen=True)
class Row:
    """A loop's member, and what the loop found about it."""

    round: Round
    figure: Figure | None
    objects: list[str]
    name: str
    found: StepRecord | None  # the step whose value is shown
    value: str
    chance: float | None
    remark: str  # such as "chosen" or "left out"


def behind(trace: Trace) -> list[StepRecord]:
    """The steps that the answer rests on, nearest first, as far back as the first sets of objects."""
    names, found = [name for name in (trace.result, trace.picture) if name], []
    for name in names:
        if step := trace.by_name.get(name):
            found.append(step)
            if not _is_set(step):
                inner = [
                    node for each in step.rounds if each.kept for node in (each.value, each.test) if node
                ]
                refs = dict.fromkeys((*(ref for node in inner for ref in node.refs), *step.refs))
                names += [ref for ref in refs if ref not in names]
    return found


def _is_set(step: StepRecord) -> bool:
    """Not one that only settles on an object, or gathers those of each image: its sources are corrected."""
    return isinstance(step.output, ObjectsValue) and step.meaning.kind != "one" and step.module != "each"


def panels(trace: Trace, explanation: Explanation, figures: Figures, originals: bool) -> list[Panel]:
    """The images that are the answer, and then the other inputs, with the objects behind the answer marked.

    An edit is followed by its `originals` only if asked. Otherwise it bears the marks itself.
    """
    made, inputs = results(trace), [*trace.inputs.values()]
    edited = any(image not in inputs for image in made)
    sets, marks = [step for step in behind(trace) if _is_set(step)], _marks(trace, explanation, figures)
    alone = edited and is_edit(trace) and not originals
    others = [image for image in inputs if image not in made and not alone]

    def panel(image: ImageValue, result: bool, in_row: int) -> Panel:
        size, slot = _SIZES[min(in_row, 3) if in_row < 7 else 4], trace.pictures[image.picture].slot
        here = [step.name for step in sets if _slot(step, trace) == slot]
        figure = figures.image(image, size, marks, here[0] if len(here) == 1 else "")
        name = image_name(slot).capitalize()
        if result and image not in inputs:
            return Panel("Result", figure if alone else figures.image(image, size), result)
        if result:
            return Panel(f"{name}, {'unchanged' if edited else 'chosen'}", figure, result)
        return Panel("Before" if edited and len(inputs) == 1 else name, figure)

    return [
        *(panel(image, True, len(made)) for image in made),
        *(panel(image, False, max(len(others), 2 if made else 1)) for image in others),
    ]


def _slot(step: StepRecord, trace: Trace) -> str:
    assert isinstance(step.output, ObjectsValue)
    return trace.pictures[step.output.image.picture].slot


def _marks(trace: Trace, explanation: Explanation, figures: Figures) -> list[Mark]:
    """The objects that the sentence cites, and those left out, each with the step that a click corrects."""
    cited = {item.id for item in explanation.cited}
    nearest = [mark for step in behind(trace) if _is_set(step) for mark in figures.members(step)]
    farther = [mark for step in trace.by_name.values() for mark in figures.members(step)]
    kept = [mark for mark in farther if mark.change == "remove" and mark.item.id in cited]
    left = [mark for mark in farther if mark.change == "keep"]
    words = [mark for step in trace.by_name.values() for mark in figures.words(step)]
    first: dict[str, Mark] = {}
    decided = sorted(
        (mark for mark in nearest if mark.state != "miss"), key=lambda mark: mark.change != "remove"
    )
    # An object is restored in the first step that left it out, or that step would take it away again.
    for mark in (*decided, *kept, *left, *words):
        first.setdefault(mark.key, mark)
    return list(first.values())


def notices(trace: Trace, explanation: Explanation) -> dict[str, str]:
    """What the sentence has not already said, each with its tone. Those with none can wait until the end."""
    steps = trace.by_name.values()
    found = {note: "" for step in steps for note in own_notes(step)}
    # The sentence has the cause of a step's failure, but not the fix. An edit's doubts stand by their crops.
    failure = next((step.error for step in steps if step.error), None)
    if trace.error and not trace.held:
        found[without_flags(failure).partition(". ")[2] if failure else trace.error] = trace.status
    if trace.oracle:
        found["Oracle mode: a known scene graph stood in for perception."] = "unsure"
    found |= dict.fromkeys(trace.notes, "unsure")
    found |= {caveat: "again" for step in steps for caveat in step.caveats}
    found |= {f"{each.name}: {note}": "again" for each in trace.pictures.values() for note in each.notes}
    told = {text for text in found if is_told(text.removeprefix("Not understood: "), explanation.text)}
    return {text: tone for text, tone in found.items() if text not in told}


def without_flags(message: str) -> str:
    """A message for a page, whose reader has no command line.

    A closing ", or ..." that names a flag goes, and so does any later sentence that names one. The first
    sentence gives the cause, so it stays, with the flag as a plain word.
    """
    sentences: list[str] = []
    for sentence in re.split(r"(?<=[.?]) ", message):
        head, *others = re.split(r"(?=, (?:or|as in) )", sentence)
        usable = "".join(takewhile(lambda clause: not _FLAG.search(clause), others))
        if not (sentences and _FLAG.search(head)):
            sentences.append(_FLAG.sub("", head) + usable + "." * (head + usable != sentence))
    return " ".join(sentences)


def own_notes(step: StepRecord) -> list[str]:
    """Without the last note of a corrected step, which repeats what the sentence says of the correction."""
    return step.notes[:-1] if step.corrected else step.notes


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
