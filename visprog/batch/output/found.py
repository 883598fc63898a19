"""What a row says of a run's result: its value, and the objects that it is about."""

from collections import Counter
from collections.abc import Iterator

from ...report.privacy import is_edit, results
from ...report.shapes import bitmap_of, polygons
from ...trace import ObjectRecord, ObjectsValue, PlainValue, RecordValue, StepRecord, Trace, typed_value
from ...trace.schema import MaskRecord
from ...values import Box, to_text
from ..items import Row


def found_objects(trace: Trace) -> list[ObjectRecord]:
    """The sets nearest to the answer: in count(left_of(a, b)), those of left_of."""
    return [item for item, _ in _found(trace, [trace.result or ""])]


def nearest_steps(trace: Trace, names: list[str]) -> Iterator[StepRecord]:
    """From the named steps backwards, the first ones whose outputs hold objects."""
    names = list(names)
    for name in names:  # it grows
        if not (step := trace.by_name.get(name)):
            continue
        output = step.output
        if isinstance(output, ObjectsValue) or (
            isinstance(output, PlainValue) and any(item.object for item in output.items)
        ):
            yield step
        else:
            inner = [ref for each in step.rounds if each.kept for ref in each.value.refs]
            names += [ref for ref in dict.fromkeys(step.refs + inner) if ref not in names]


def found_fields(trace: Trace) -> Row:
    """The fields of a StoredItem that say what was found."""
    slots, objects = list(trace.inputs), []
    for item, extra in _named(trace):
        if (slot := trace.pictures[item.picture].slot) in slots:
            fields = {"image": slots.index(slot), "label": item.label, "score": item.score, "box": item.box}
            mask = trace.masks.get(item.id)
            objects.append(
                fields | extra | (_outline(mask) if mask else {}) | {"drawn": item.drawn, "spans": item.spans}
            )
    result = trace.value_of(trace.result) if trace.answer is not None else None
    sets = [each.output for each in nearest_steps(trace, [trace.result or ""])]
    entries = result.entries if isinstance(result, RecordValue) else {}
    step = trace.by_name.get(trace.result or "")
    named = {"": (result, step.probability if step else None)} | {
        n: (e.value, e.probability) for n, e in entries.items()
    }
    read = {
        n: (v.unit, p) for n, (v, p) in named.items() if isinstance(v, PlainValue) and v.means is not None
    }
    edited = _found(trace, [trace.picture or trace.result or ""])
    reasons = Counter(doubt.reason for doubt in trace.doubts)
    return {
        "value": typed_value(trace),
        "result": result and result.type,
        "sizes": [[round(image.box[2]), round(image.box[3])] for image in trace.inputs.values()],
        "objects": objects,
        "subject": _subject(trace),
        "incomplete": any(isinstance(each, ObjectsValue) and each.incomplete for each in sets),
        "units": {name: unit for name, (unit, _) in read.items()},
        "guesses": [name for name, (_, chance) in read.items() if chance is not None and chance < 0.5],
        "edited": len(edited) if is_edit(trace) and results(trace) else None,
        "hides": trace.hides,
        "doubts": len(trace.doubts),
        "second_look": [reason if n == 1 else f"{reason} ({n} places)" for reason, n in reasons.items()],
    }


def _found(trace: Trace, names: list[str]) -> list[tuple[ObjectRecord, Row]]:
    """Each object, with its `value` if it is an item of a list."""
    found: dict[tuple[str, str], tuple[ObjectRecord, Row]] = {}
    for step in nearest_steps(trace, names):
        if isinstance(step.output, ObjectsValue):
            found |= {(item.id, item.label): (item, {}) for item in step.output.items}
        elif isinstance(step.output, PlainValue):
            for each in step.output.items:
                if each.object and (each.value or each.problem):
                    value = {"value": each.value.value} if each.value else {}
                    found[each.object.id, each.object.label] = each.object, value
    return list(found.values())


def _named(trace: Trace) -> list[tuple[ObjectRecord, Row]]:
    """In a record, an object stands once for each `name` that it belongs to."""
    step = trace.by_name.get(trace.result or "")
    found = _found(trace, [trace.result or ""])
    if not (step and isinstance(step.output, RecordValue)):
        return found
    if step.operator and step.inputs.keys() == step.output.entries.keys():  # the program wrote it out
        return [
            (item, extra | {"name": name})
            for name, node in step.inputs.items()
            for item, extra in _found(trace, node.refs)
        ]
    names = [to_text(extra["value"]) if "value" in extra else None for _, extra in found]
    return [
        (item, {"name": name} if name in step.output.entries else extra)
        for (item, extra), name in zip(found, names, strict=True)
    ]


def _subject(trace: Trace) -> str | None:
    """What was looked for, if the result is no more than the number or the presence of it."""
    step = trace.by_name.get(trace.result or "")
    if step and step.meaning.kind in ("count", "existence") and len(step.refs) == 1:
        step = trace.by_name.get(step.refs[0])
    if step and step.meaning.kind == "search" and isinstance(step.output, ObjectsValue):
        return step.output.description
    return None


def _outline(mask: MaskRecord) -> Row:
    """A mask's area, and its outer edges as flat lists of x and y."""
    bitmap = bitmap_of(mask)
    return {
        "area": round(float(bitmap.mean()) * Box(*mask.box).area, 1),
        "outline": [ring.round(1).ravel().tolist() for ring in polygons(bitmap, mask, holes=False)],
    }
