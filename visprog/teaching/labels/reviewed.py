"""The corrected and accepted items of a batch, as labels.

A person who corrects or accepts an item vouches for what its searches found, and for what its filters kept.
"""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from ...batch import Folder
from ...batch.stamps import first_changed
from ...errors import InputError
from ...trace import ObjectRecord, ObjectsValue, PlainValue, StepRecord, Trace
from ...values import Box
from .photos import Mark, Photo

log = logging.getLogger("visprog")


class _Verdict(NamedTuple):
    """What one step says about one input."""

    name: str
    slot: str
    corrected: bool
    marks: list[Mark]
    is_search: bool


def read_reviewed(folder: Folder) -> list[Photo]:
    """Only names that a person corrected somewhere are taught, unless none was: the others work already."""
    if folder.kind != "batch":
        raise InputError(f"{folder.path} is an evaluation. Give a batch whose items a person has reviewed.")
    items = [item for item in folder.items() if item.status != "error" and not item.reused]
    reviewed = []
    for item in (item for item in items if item.is_reviewed and not item.source.is_video):
        if not first_changed(folder.images(item.id), item.stamps or ()):
            trace = folder.trace(item.id)
            reviewed.append((item, list(trace.inputs), list(_verdicts(trace, item.set_by_hand))))
        else:
            log.warning("Left out %s, whose file has changed since it was reviewed.", item.id)
    every = [verdict for _, _, verdicts in reviewed for verdict in verdicts]
    if not every:
        raise InputError(
            f"No item of {folder.path} has boxes that a person corrected or accepted. Review a few with "
            "visprog serve first. An answer that was typed in does not say where the objects are."
        )
    names = {verdict.name for verdict in every if verdict.corrected} or {verdict.name for verdict in every}
    photos = []
    for item, slots, verdicts in reviewed:
        for slot, path in zip(slots, folder.images(item.id), strict=False):
            own = [verdict for verdict in verdicts if verdict.slot == slot and verdict.name in names]
            marks = tuple(mark for verdict in own for mark in verdict.marks)
            sought = frozenset(verdict.name for verdict in own if verdict.is_search)
            photos.append(Photo(path, marks, (), sought, item.time))
    others = (i for i in items if not (i.is_reviewed or i.source.is_video) and i.time is None)
    return photos + [Photo(path, sought=frozenset()) for item in others for path in folder.images(item.id)]


def phrase_of(step: StepRecord) -> str | None:
    """The words that a step was given."""
    values = (node.value.value for node in step.inputs.values() if node.value)
    return next((value for value in values if isinstance(value, str)), None)


def _verdicts(trace: Trace, typed: bool) -> Iterator[_Verdict]:
    """Once a value was `typed`, only the steps that the person changed are known to have been looked at."""
    steps = [step for step in trace.by_name.values() if step.output]
    for step in steps:
        if (typed and not step.corrected) or not (name := phrase_of(step)):
            continue
        if step.meaning.kind == "search" and isinstance(found := step.output, ObjectsValue):
            slot = trace.pictures[found.image.picture].slot
            if found.image == trace.inputs.get(slot) and (step.corrected or _is_whole(step, steps)):
                marks = [Mark(name, Box(*item.box)) for item in found.items]
                yield _Verdict(name, slot, step.corrected, marks, True)
        elif step.meaning.kind == "match":
            for item, fits in _judged(step, trace):
                mark = Mark("", Box(*item.box), properties=((name, fits),))
                yield _Verdict(name, trace.pictures[item.picture].slot, step.corrected, [mark], False)


def _is_whole(search: StepRecord, steps: list[StepRecord]) -> bool:
    """Not if boxes were drawn further on; nor if it only had to find one, as a right "yes" may miss many."""
    users = [step for step in steps if search.name in step.refs]
    drawn = any(isinstance(s.output, ObjectsValue) and any(i.drawn for i in s.output.items) for s in users)
    found = isinstance(search.output, ObjectsValue) and search.output.items
    return not drawn and not (found and users and all(s.meaning.kind == "existence" for s in users))


def _judged(step: StepRecord, trace: Trace) -> list[tuple[ObjectRecord, bool]]:
    inputs = [value for value in map(trace.value_of, step.refs) if isinstance(value, ObjectsValue)]
    given = inputs[0].items if inputs else []
    if isinstance(step.output, PlainValue):
        return [(item, bool(step.output.value)) for item in given[:1]]
    kept = step.output.items if isinstance(step.output, ObjectsValue) else []
    ids = {item.id for item in kept}
    return [(item, True) for item in kept] + [(item, False) for item in given if item.id not in ids]
