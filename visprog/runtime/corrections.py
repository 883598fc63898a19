"""A person's changes to a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, StepError, choices_hint
from ..language import Program, Step
from ..values import SCALARS, Box, Image, Object, Objects, Type, Uncertain, plain, type_of
from .caching.step_keys import step_keys
from .calls import CONVERSIONS, tidy
from .records import Execution, Override


@dataclass(frozen=True)
class Correction:
    """Objects to take out of a step's set, and objects to put in."""

    remove: Sequence[str] = ()  # ids
    keep: Sequence[str] = ()  # ids of rejected candidates
    add: Sequence[Sequence[float]] = ()  # boxes (x0, y0, x1, y1) in the upright original
    label: str | None = None  # for the added boxes; by default, what the step looked for


def plan_overrides(earlier: Execution, program: Program, changes: Mapping[str, Any]) -> dict[str, Override]:
    """The overrides for running `program` after `earlier`: the new changes, and those made before."""
    old, new = (step_keys(p, earlier.images, {}) for p in (earlier.program, program))
    made = {old[name]: change for name, change in earlier.overrides.items()}
    values = {old[name]: outcome.value for name, outcome in earlier.outcomes.items()}
    overrides = {step.name: made[new[step.name]] for step in program.steps if new[step.name] in made}
    for name, change in changes.items():
        if name not in program.by_name:
            raise InputError(f"The program has no step {name}. {choices_hint(name, program.by_name)}")
        step = program.by_name[name]
        if isinstance(change, Correction):
            before = values.get(new[name])
            if step.type is not Type.OBJECTS:
                raise InputError(f"{name} is {step.type.noun}, not objects. Give it a value instead.")
            if before is None:  # the step failed or never ran, so there is nothing but what is added
                before = Objects(_image_of(name, program, earlier.images))
            overrides[name] = _corrected(name, before, change, overrides.get(name))
        else:
            overrides[name] = _replaced(step, change)
    altered = set(changes)
    for step in program.steps:
        if altered.intersection(step.needs):
            altered.add(step.name)
            if step.name in overrides and overrides[step.name].removed is not None:
                overrides[step.name] = replace(overrides[step.name], stale=True)
    return overrides


def _image_of(name: str, program: Program, images: Mapping[str, Image]) -> Image:
    """The input that a step looks at; of two, the left."""
    import networkx  # slow to import, and a run does not need it

    slots = networkx.ancestors(program.graph, name) & images.keys()
    return images[min(slots or images)]


def _corrected(name: str, before: Objects, change: Correction, last: Override | None) -> Override:
    for unknown in {*change.remove, *change.keep} - {item.id for item in before.candidates}:
        raise InputError(f"{name} has no object with the id {unknown}. The ids are in the step's output.")
    last = last or Override(before, "", frozenset())
    restored = [replace(item, kept=True, score=1.0) for item in before.candidates if item.id in change.keep]
    items = [item for item in (*last.added, *restored) if item.id not in change.remove]
    for corners in change.add:
        try:
            box = Box(*map(float, corners)) & before.image.original.box
        except (TypeError, ValueError):
            box = Box(0, 0, 0, 0)
        if not (box.width >= 1 and box.height >= 1):
            raise InputError(f"The box {corners} must be x0, y0, x1, y1, and cover part of the image.")
        items.append(Object(before.image.original, box, change.label or before.description))
    counts = (("removed", len(change.remove)), ("restored", len(change.keep)), ("drew", len(change.add)))
    done = " and ".join(f"{verb} {n} {'box' if n == 1 else 'boxes'}" for verb, n in counts if n)
    removed = frozenset(change.remove).union(last.removed or ())
    added = tuple({item.id: item for item in items}.values())
    override = Override(before, f"A person {done or 'confirmed these objects'}.", removed, added)
    return replace(override, value=override.amend(before), removed=None if last.removed is None else removed)


def _replaced(step: Step, value: Any) -> Override:
    try:
        value = tidy(plain(value))
        if step.type in SCALARS and type_of(value) in SCALARS:
            value = CONVERSIONS[step.type](value)
    except StepError as error:
        raise InputError(f"{step.name}: {error}") from None
    if type_of(value) is not step.type:
        raise InputError(f"{step.name} is {step.type.noun}, so it cannot be set to {value!r:.80}.")
    value = value if isinstance(value, Image | Objects) else Uncertain.of(value)
    return Override(value, "A person set this value.")
