"""Why an edited photo should be looked at before it is shared.

An edit's confidence is about the objects that were found. These reasons are about any that were missed.
"""

import numpy as np

from ..errors import BackendError
from ..runtime import Models
from ..trace import ObjectRecord, ObjectsValue, Trace
from ..values import Box, Image
from .items import Inputs
from .output.found import is_edit, nearest_steps

_NEAR_MISS = 0.25
_PERSON, _SURE_PERSON, _SAME_PERSON = "person", 0.7, 0.6  # the detector's class, its score, and an IoU


def second_look(trace: Trace, inputs: Inputs, models: Models) -> list[str]:
    if trace.status == "error" or not is_edit(trace):
        return []
    steps = nearest_steps(trace, [trace.result or ""])
    sets = [step.output for step in steps if isinstance(step.output, ObjectsValue)]
    edited = {item.id for each in sets for item in each.items}
    missed = {item.id for each in sets for item in each.rejected if item.score >= _NEAR_MISS} - edited
    reasons = []
    if faces := _faces(trace):
        for slot, found in faces.items():
            reasons += _people_without_faces(inputs[slot], found, models)
    elif sets and not edited:
        reasons.append("Nothing was found to edit.")
    if missed:
        reasons.append(
            f"{len(missed)} near {'miss was' if len(missed) == 1 else 'misses were'} left unedited."
        )
    if any(each.incomplete for each in sets):
        reasons.append("There may be more objects than were found.")
    return list(dict.fromkeys(reasons))


def _faces(trace: Trace) -> dict[str, list[ObjectRecord]]:
    """By input, what the face detector found, wherever it looked."""
    faces: dict[str, dict[str, ObjectRecord]] = {}
    for step in trace.by_name.values():
        if "faces" in step.roles and isinstance(step.output, ObjectsValue):
            slot = trace.pictures[step.output.image.picture].slot
            faces.setdefault(slot, {}).update({item.id: item for item in step.output.items})
    return {slot: list(found.values()) for slot, found in faces.items() if slot in trace.inputs}


def _people_without_faces(image: Image, faces: list[ObjectRecord], models: Models) -> list[str]:
    """The detector often sees a person whose face is too small, turned or covered for the face detector."""
    try:
        phrases = (_PERSON,) if models.call("detector", "vocabulary") is None else ()
        (found,) = models.call("detector", "detect", [image], phrases)
    except BackendError as error:
        return [f"It was not checked for missed faces. {error}"]
    if _PERSON not in found.labels:
        return ["It was not checked for missed faces, since the detector knows no people."]
    scores = found.scores[:, found.labels.index(_PERSON)]
    people: list[Box] = []
    for n in np.argsort(-scores):
        box = Box(*found.xyxy[n])
        if scores[n] >= _SURE_PERSON and all(box.iou(other) < _SAME_PERSON for other in people):
            people.append(box)
    for face in (Box(*item.box) for item in faces):
        owners = [box for box in people if (box & face).area >= face.area / 2]
        if owners:  # of overlapping people, the one whose top is nearest
            people.remove(min(owners, key=lambda box: abs(box.y0 - face.y0)))
    if not people:
        return []
    return [f"{len(people)} {'person was' if len(people) == 1 else 'people were'} found with no face."]
