"""Which facts an answer rests on: the steps under its operators, each as a statement."""

from ...trace import ImageValue, ObjectsValue, PlainValue, StepRecord
from ...values import normalise, to_text
from ..english.spans import GENERIC, clipped, quoted, shown, split_noun, uncapitalised
from .claims import Answered, Are, Count, Emptied, Has, Itemised, Remark, Statement, Tested
from .descriptions import Description, Extreme, Given, Named, Narrowed, One, Sharing, Within, the
from .reader import Reader

_MOST_MEMBERS = 4


def evidence(reader: Reader) -> list[Statement]:
    """In the order of the program's text. A branch that was not taken gives nothing."""
    trace, steps = reader.trace, {}
    pending = [trace.result]
    while pending:
        step = trace.by_name.get(pending.pop() or "")
        if step and step.output and step.name not in steps:
            steps[step.name] = step
            if only_combines(step):
                pending += reversed(step.refs)
            elif step.meaning.kind == "edit":
                pending += reader.refs(step, ImageValue)
    chosen = [step for step in steps.values() if not only_combines(step)]
    if any(step.meaning.kind == "edit" for step in chosen):
        chosen.reverse()  # edits are told in the order made
    found = (statement for step in chosen for statement in _statements(step, reader, len(chosen) == 1))
    return list(dict.fromkeys(found))


def only_combines(step: StepRecord) -> bool:
    """Whether a step finds out nothing itself, so that its evidence is that of its arguments."""
    on_sets = step.operator and step.module in ("|", "&", "without")
    return (step.operator or step.meaning.kind == "passing") and not on_sets and not step.corrected


def _statements(step: StepRecord, reader: Reader, alone: bool) -> list[Statement]:
    if isinstance(step.output, ObjectsValue):
        return _about_set(reader.sets[step.name], reader, alone)
    if isinstance(step.output, ImageValue):
        return _about_image(step, reader)
    assert isinstance(step.output, PlainValue)
    kind, value, target, words = (
        step.meaning.kind,
        step.output.value,
        reader.target(step),
        reader.phrase(step),
    )
    if step.corrected:
        what = "the count of " if kind == "count" else f"{quoted(step.module)} for "
        return [Remark(f"a person set {what}", target, f" to {shown(value)}")]
    match kind:
        case "count" | "existence" if reader.given_sets(step):
            return _count(target, reader, exact=kind == "count", alone=alone)
        case "question" if words:
            return [Answered(target, words, clipped(to_text(value), 300))]
        case "reading":
            lead = f"asked {quoted(words)}, the text " if words else "the text "
            found = f" {'gives' if words else 'reads'} {quoted(value)}" if value else " cannot be read"
            return [Remark(lead, "on " if target.objects else "in ", target, found)]
        case _ if not reader.says(step):
            return [_about_undeclared(step, reader, shown(value))]
        case "attribute" if target.objects:
            return [Has(target, words, clipped(to_text(value)))]
        case "attribute":
            return [Remark(f"the {words} of ", target, f" is {shown(value)}")]
        case "place":
            return [Remark(target, f" {'are' if len(target.objects) > 1 else 'is'} {words}")]
    return [Remark(*reader.filled(reader.says(step), step))]


def _count(description: Description, reader: Reader, exact: bool, alone: bool) -> list[Statement]:
    total = len(description.objects)
    count = Count(description, total, exact or total != 1)
    if not exact and isinstance(description, Narrowed) and isinstance(description.base, One):
        return [Tested(description.base, count)]
    if not total and isinstance(description, Narrowed):
        base = description.base
        if not base.objects and not isinstance(description, Within):
            return _count(base, reader, exact, alone)
        if alone and base.objects and not _is_generic(base):
            return [Emptied(Count(base, len(base.objects)), count)]
    statements: list[Statement] = []
    if alone and isinstance(description, Sharing) and description.anchor.objects:
        anchor, attribute = description.anchor, description.attribute
        if value := reader.attributes.get(anchor.objects[0], {}).get(attribute):
            statements.append(Has(anchor, attribute, clipped(value)))
    members = _members(description, reader) if alone and not isinstance(description, Named) else ()
    return [*statements, Itemised(count, members) if members else count]


def _is_generic(description: Description) -> bool:
    return not isinstance(description, Named) or split_noun(description.phrase)[1].rstrip("s") in GENERIC


def _members(description: Description, reader: Reader) -> tuple[Are, ...]:
    """Each object by its attributes, if every attribute of the domain was observed for each."""
    order = list(reader.trace.attributes)
    known = [reader.attributes.get(item, {}) for item in description.objects]
    if not order or len(known) > _MOST_MEMBERS or not all(seen.keys() >= set(order) for seen in known):
        return ()
    return tuple(
        Are((item,), Named(clipped(" ".join(seen[name] for name in order)), objects=(item,)))
        for item, seen in zip(description.objects, known, strict=True)
    )


def _about_set(description: Description, reader: Reader, alone: bool) -> list[Statement]:
    if isinstance(description, One | Extreme) and description.objects:
        return [Remark(description, " is marked" if len(description.objects) == 1 else " are marked")]
    return [*_by_label(description, reader)] or _count(description, reader, exact=True, alone=alone)


def _by_label(description: Description, reader: Reader) -> list[Count]:
    """A count for each label, if the labels are all that is known of the objects."""
    if not isinstance(description, Given) or description.how:
        return []
    groups: dict[str, list[str]] = {}
    for item in description.objects:
        groups.setdefault(clipped(reader.records[item].label, 80), []).append(item)
    return [
        Count(Given(label, description.image, objects=tuple(ids)), len(ids), len(ids) > 1)
        for label, ids in groups.items()
    ]


def _about_image(step: StepRecord, reader: Reader) -> list[Statement]:
    sets, words = reader.given_sets(step), reader.filled(reader.says(step), step)
    if not words or step.meaning.kind not in ("crop", "edit"):
        return [_about_undeclared(step, reader, "this image")]
    if sets and not sets[0].objects:
        return [Count(sets[0], 0)]
    if step.meaning.kind == "crop":
        return [Remark("this is the part of the picture ", *words, " ", the(reader.target(step)))]
    if sets and words[0] == sets[0] and len(labels := _by_label(sets[0], reader)) > 1:
        return [*labels, Remark("they", *words[1:])]
    return [Remark(*words)]


def _about_undeclared(step: StepRecord, reader: Reader, value: str) -> Remark:
    summary = f" ({uncapitalised(clipped(step.summary))})" if step.summary else ""
    gives = f"{quoted(step.module)}{summary} gives {value}"
    if reader.refs(step, ObjectsValue) or reader.refs(step, ImageValue):
        return Remark("for ", reader.target(step), f", {gives}")
    given = ", ".join(map(shown, reader.values(step)[:_MOST_MEMBERS]))
    return Remark(f"for {given}, {gives}" if normalise(given) else gives)
