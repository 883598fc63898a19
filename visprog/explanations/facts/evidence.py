"""Which facts an answer rests on: the steps under its operators, each as a statement."""

from collections.abc import Iterable
from dataclasses import replace

from ...trace import ImagesValue, ImageValue, ObjectsValue, RecordValue, StepRecord
from ...values import normalise, to_text
from ..english.spans import GENERIC, clipped, quoted, shown, split_noun, uncapitalised
from .claims import (
    Answered,
    Are,
    Count,
    Each,
    Emptied,
    Has,
    Itemised,
    Measured,
    Ranked,
    Remark,
    Statement,
    Tested,
)
from .descriptions import Description, Extreme, Given, Named, Narrowed, One, Sharing, Within, Words, the
from .reader import SET_OPERATORS, Reader
from .selections import passes

_MOST_MEMBERS = 4


def evidence(reader: Reader) -> list[Statement]:
    result = reader.trace.by_name.get(reader.trace.result or "")
    for step in reader.trace.steps:  # a choice that fails on a tie, which the answer then names
        if result and step.loop and step.error in result.notes:
            return _about_loop(step, reader)
    steps, edits = sources(reader, [reader.trace.result]), sources(reader, [reader.trace.picture])
    return _all_statements([*steps, *edits], reader, alone=len(steps) == 1)


def sources(reader: Reader, names: Iterable[str | None]) -> list[StepRecord]:
    """The steps that found out what these values rest on, in the order of the program's text.

    A branch that was not taken gives nothing. Edits come in the order in which they were made.
    """
    steps: dict[str, StepRecord] = {}
    pending = list(names)[::-1]
    while pending:
        step = reader.trace.by_name.get(pending.pop() or "")
        if step and step.name not in steps and (step.status != "skipped" or missing(step, reader)):
            steps[step.name] = step
            if _only_combines(step, reader):
                pending += reversed(step.refs)
            elif step.meaning.kind == "edit":
                pending += reader.refs(step, ImageValue)
    chosen = [step for step in steps.values() if not _only_combines(step, reader)]
    return chosen[::-1] if any(step.meaning.kind == "edit" for step in chosen) else chosen


def missing(step: StepRecord, reader: Reader) -> Description | None:
    """The empty set of which a step needed one object, itself or through its arguments."""
    pending, seen = [step], set()
    while pending:
        step = pending.pop()
        sets = reader.given_sets(step) if step.meaning.kind == "one" and step.status == "failed" else []
        if sets and not sets[0].objects:
            return sets[0]
        seen.add(step.name)
        needed = (reader.trace.by_name.get(name) for name in step.refs if name not in seen)
        pending += [source for source in needed if source and source.output is None]
    return None


def _only_combines(step: StepRecord, reader: Reader) -> bool:
    """Whether a step finds out nothing itself, so that its evidence is that of its arguments."""
    on_sets = step.operator and step.module in SET_OPERATORS
    if step.corrected or step.loop or step.absent or step.output is None or on_sets:
        return False
    return step.operator or step.meaning.kind in ("passing", "summary") or _names_a_chosen_image(step, reader)


def _names_a_chosen_image(step: StepRecord, reader: Reader) -> bool:
    """What matters then is how the image was chosen."""
    image = reader.image_of(step)
    chosen = image is not None and image not in reader.trace.inputs
    return chosen and (step.meaning.kind, step.meaning.says) == ("attribute", "name")


def _all_statements(steps: list[StepRecord], reader: Reader, alone: bool) -> list[Statement]:
    return list(dict.fromkeys(found for step in steps for found in _statements(step, reader, alone)))


def _statements(step: StepRecord, reader: Reader, alone: bool) -> list[Statement]:
    if step.output is None or (step.absent and not step.loop):
        if absent := missing(step, reader):
            return _count(absent, reader, exact=True, alone=False)
        return [Remark(uncapitalised(clipped(cause)))] if (cause := step.absent or step.error) else []
    if (
        step.loop
        and not step.corrected
        and (step.module == "each" or not isinstance(step.output, ObjectsValue))
    ):
        return _about_loop(step, reader)
    if isinstance(step.output, ImagesValue):
        return [_about_undeclared(step, reader, "these images")]
    if isinstance(step.output, RecordValue):
        entries = (f"{name}: {to_text(e.value and e.value.value)}" for name, e in step.output.entries.items())
        return [_about_undeclared(step, reader, clipped(", ".join(entries)) or "nothing")]
    if isinstance(step.output, ObjectsValue):
        return _about_set(reader.sets[step.name], reader, alone)
    if isinstance(step.output, ImageValue):
        return _about_image(step, reader)
    kind, value, target, words = (
        step.meaning.kind,
        step.output.value,
        reader.target(step),
        reader.phrase(step),
    )
    if step.corrected:
        return [Remark("a person set ", *_what_it_gives(step, reader), f" to {shown(value)}")]
    if kind in ("match", "test") and isinstance(value, bool) and (passing := reader.tested(step)):
        passing = replace(passing, objects=target.objects if value else ())
        return [Tested(target, Count(passing, int(value), exact=not value))]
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
        case "measure":
            rounded = round(value, 1) if isinstance(value, float) and abs(value) > 1 else value
            amount = f"{shown(rounded)} {step.meaning.unit}".strip()
            noun = None if isinstance(value, str) else reader.measure_of(step, target)
            return [Measured(target, reader.filled(reader.says(step), step), noun, amount)]
        case "place" if reader.given_sets(step) and not target.objects:
            return _count(target, reader, exact=True, alone=alone)
        case "place":
            return [Remark(target, f" {'are' if len(target.objects) > 1 else 'is'} {words}")]
    return [Remark(*reader.filled(reader.says(step), step))]


def _what_it_gives(step: StepRecord, reader: Reader) -> Words:
    target, words = reader.target(step), reader.phrase(step)
    match step.meaning.kind:
        case "count" if step.name in {each.name for each in reader.trace.steps}:
            return (
                ("the count",)
                if step.name == reader.trace.result
                else (f"the count in step {reader.number(step.name)}",)
            )
        case "attribute" | "count":
            return f"the {words or 'count'} of ", target
        case "question" | "reading" if words:
            return (f"the answer to {quoted(words)}", *((" for ", target) if target.objects else ()))
    return (f"the result of step {reader.number(step.name)}", *((" for ", target) if target.objects else ()))


def _ranked(loop: StepRecord, reader: Reader, found: list[tuple[Statement, ...]]) -> Ranked | None:
    """For a loop that chooses among images by one count in each."""
    which = {"max by": "most", "min by": "fewest"}.get(loop.module)
    counts = [
        (clipped(reader.trace.pictures[each.member.picture].name, 60), own[0])
        for each, own in zip(loop.rounds, found, strict=False)
        if isinstance(each.member, ImageValue) and len(own) == 1 and isinstance(own[0], Count)
        if (key := reader.trace.by_name.get(each.value.ref or "")) and key.meaning.kind == "count"
    ]
    if not (which and counts and len(counts) == len(loop.rounds)):
        return None
    return Ranked(which, tuple(sorted(counts, key=lambda pair: pair[1].count, reverse=which == "most")))


def _about_loop(loop: StepRecord, reader: Reader) -> list[Statement]:
    """What the rounds found, after whatever they took from outside the loop."""
    over, outside, rounds = reader.members(loop), [], []
    for each in loop.rounds:
        if not each.kept or (over and not passes(each, reader)):
            continue
        own = {inner.name for step in each.steps for inner in step.walk()}
        tested = each.test.refs if each.test and not over else []
        steps = sources(reader, [*tested, *each.value.refs])
        outside += [step for step in steps if step.name not in own]
        found = _all_statements([step for step in steps if step.name in own], reader, alone=False)
        rounds.append((reader.sets.get(each.name) or reader.view(each.name), tuple(found)))
    if over is None:
        outside += sources(reader, (ref for node in loop.inputs.values() for ref in node.refs))
    before = _all_statements(list({step.name: step for step in outside}.values()), reader, alone=False)
    if ranked := _ranked(loop, reader, [found for _, found in rounds]):
        return [*before, ranked]
    if over and not over.objects:
        return [*before, *_count(over, reader, exact=True, alone=not before)]
    return [*before, Each(over or Given("image"), tuple(rounds), not over or _is_whole(over, reader))]


def _is_whole(description: Description, reader: Reader) -> bool:
    """Whether no search under it may have missed some."""
    return not any(reader.sets[name] in description.tree for name in reader.incomplete)


def _count(description: Description, reader: Reader, exact: bool, alone: bool) -> list[Statement]:
    total = len(description.objects)
    count = Count(description, total, not total or ((exact or total != 1) and _is_whole(description, reader)))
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
        return [Remark("nothing was found for certain") if step.doubts else Count(sets[0], 0)]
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
