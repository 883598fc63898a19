"""The objects that a run's answer is about."""

from ...report.outlines import bitmap_of, polygons
from ...trace import ObjectRecord, ObjectsValue, Trace
from ...trace.schema import MaskRecord
from ...values import Box
from ..items import Row


def found_objects(trace: Trace) -> list[ObjectRecord]:
    """The sets nearest to the answer: in count(left_of(a, b)), those of left_of."""
    found: dict[tuple[str, str], ObjectRecord] = {}
    names = [trace.result]
    for name in names:  # it grows
        step = trace.by_name.get(name or "")
        if step and isinstance(step.output, ObjectsValue):
            found |= {(item.id, item.label): item for item in step.output.items}
        elif step and not (step.corrected and step.output):  # a value that a person set rests on nothing
            names += [ref for ref in step.refs if ref not in names]
    return list(found.values())


def found_fields(trace: Trace) -> Row:
    """For a row: the `sizes` of its images, and its `objects`, each with the position of its image."""
    slots = list(trace.inputs)
    objects = []
    for item in found_objects(trace):
        if (slot := trace.pictures[item.picture].slot) in slots:
            fields = {"image": slots.index(slot), "label": item.label, "score": item.score, "box": item.box}
            mask = trace.masks.get(item.id)
            objects.append(fields | (_outline(mask) if mask else {}))
    sizes = [[round(image.box[2]), round(image.box[3])] for image in trace.inputs.values()]
    return {"sizes": sizes, "objects": objects}


def _outline(mask: MaskRecord) -> Row:
    """A mask's area, and its outer edges as flat lists of x and y."""
    bitmap = bitmap_of(mask)
    return {
        "area": round(float(bitmap.mean()) * Box(*mask.box).area, 1),
        "outline": [ring.round(1).ravel().tolist() for ring in polygons(bitmap, mask, holes=False)],
    }
