"""A person's changes to a run."""

import functools
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, StepError, choices_hint
from ..language import Program, Step
from ..registry import Registry
from ..values import (
    SCALARS,
    Answers,
    Box,
    Image,
    Images,
    Object,
    Objects,
    Track,
    Type,
    Uncertain,
    Video,
    plain,
    printed,
    type_of,
)
from .caching.codec import fingerprint
from .calls import CONVERSIONS, tidy
from .execution import Execution, Override
from .keys import Keys


@dataclass(frozen=True)
class Correction:
    """Objects to take out of a step's set, and objects to put in. Those that are left are confirmed."""

    remove: Sequence[str] = ()  # ids
    keep: Sequence[str] = ()  # ids of rejected candidates
    add: Sequence[Sequence[float]] = ()  # boxes (x0, y0, x1, y1) in the upright original
    label: str | None = None  # for the added boxes; by default, what the step looked for
    image: str | None = None  # the input that they are on; by default, the one that the step looked at
    merge: Sequence[Sequence[str]] = ()  # in a video, ids of tracks that are one object; it keeps the first


def plan_overrides(
    earlier: Execution, program: Program, changes: Mapping[str, Any], registry: Registry
) -> tuple[dict[str, Override], list[str]]:
    """The overrides for running `program` after `earlier`, and a note for each older one that gives way."""
    identities = Keys(Execution(program, earlier.images)).identity
    steps = dict(program.by_name)
    if program == earlier.program:  # so the steps inside its loops are known too
        steps |= earlier.steps
        identities |= {name: o.identity for name, o in (earlier.outcomes | earlier.unreached).items()}
    outcomes = {outcome.identity: outcome for outcome in earlier.outcomes.values()}
    overrides, notes = dict(earlier.overrides), []
    for name in changes.keys() - (steps.keys() & identities.keys()):
        raise InputError(f"The program has no step {name}. {choices_hint(name, program.by_name)}")
    for name in sorted(changes, key=list(steps).index):
        step, change, identity = steps[name], changes[name], identities[name]
        if not isinstance(change, Correction):
            override = _replaced(step, change, registry)
        elif step.type is Type.OBJECTS:
            outcome = outcomes.get(identity)
            blank = Objects(_image_of(name, steps, earlier))
            shown, own = (outcome.value, outcome.own.value) if outcome else (None, None)
            sets = [each for each in (shown, own) if each is not None] or [blank]
            override = _corrected(name, sets, change, overrides.get(identity), earlier.images)
        else:
            raise InputError(f"{name} is {step.type.noun}, not objects. Give it a value instead.")
        overrides[identity] = _sealed(replace(override, looped=name not in program.by_name))
        for later in _downstream(name, steps):
            old = overrides.get(identities.get(later, ""))
            if old and old.value is None:
                overrides[identities[later]] = _sealed(_following(old, override, change, name))
            elif old and later not in changes:
                del overrides[identities[later]]
                notes.append(f"The value set for {later} was dropped, since {name} was corrected after it.")
    return overrides, notes


def drop_corrections(earlier: Execution, edited: Execution) -> list[str]:
    """Forget the corrections whose steps an edited program no longer has, and say which they were."""
    live = {*Keys(Execution(edited.program, edited.images)).identity.values()}
    live |= {outcome.identity for outcome in edited.outcomes.values()}
    lost = {o.identity: (name, o.override) for name, o in earlier.outcomes.items() if o.override}
    lost = {identity: each for identity, each in lost.items() if identity not in live}
    edited.overrides = {identity: each for identity, each in edited.overrides.items() if identity not in lost}
    return [
        f"The correction of {name} was dropped, since the edited program has no such step. {override.note}"
        for name, override in lost.values()
    ]


def _downstream(name: str, steps: Mapping[str, Step]) -> list[str]:
    """The steps that depend on one. A loop depends on its rounds, but a round only on its own member."""
    reached, size = {name}, 0
    while size < len(reached):
        size = len(reached)
        loops = {each.rpartition("[")[0] for each in reached}
        reached |= {s.name for s in steps.values() if s.name in loops or reached.intersection(s.needs)}
    return [each for each in steps if each in reached and each != name]


def _following(later: Override, upstream: Override, change: Any, name: str) -> Override:
    """A person's newer word on an object holds in the steps after it too."""
    judged = set(re.findall(r"\[(.*?)\]", name))  # the objects whose rounds the corrected step is in
    later = replace(later, confirmed=later.confirmed - judged, dismissed=later.dismissed - judged)
    if not isinstance(change, Correction):
        return later
    gone = [item for item in upstream.removed if item.id in change.remove]
    added = tuple(item for item in later.added if not any(item.is_same(other) for other in gone))
    return replace(later, added=added, dismissed=later.dismissed - set(change.keep))


def _image_of(name: str, steps: Mapping[str, Step], earlier: Execution) -> Image:
    """The input that a step looks at; of several, the first."""
    pending = [name]
    for each in pending:
        seen = earlier.images.get(each) or earlier.members.get(each)
        if isinstance(seen, Image | Objects):
            return seen if isinstance(seen, Image) else seen.image
        pending += [need for need in steps[each].needs if need not in pending] if each in steps else []
    return next(iter(earlier.images.values()))


def _corrected(
    name: str, sets: Sequence[Objects], change: Correction, last: Override | None, inputs: Mapping[str, Image]
) -> Override:
    """`sets` has the objects as the person saw them, then as the step gave them."""
    shown, last = sets[0], last or Override("")
    known = {item.id: item for each in reversed(sets) for item in each.candidates}
    known = {item.id: item for item in last.removed} | known
    for unknown in {*change.remove, *change.keep}.union(*change.merge) - known.keys():
        raise InputError(f"{name} has no object with the id {unknown}. The ids are in the step's output.")
    if change.image is not None and change.image not in inputs:
        raise InputError(f"There is no image {change.image}. {choices_hint(change.image, inputs)}")
    image = inputs[change.image] if change.image else shown.image.original
    drawn = [_drawn(corners, image, change.label or shown.description) for corners in change.add]
    restored = [replace(known[id_], kept=True, score=1.0) for id_ in change.keep]
    left = [item for item in (*last.added, *restored) if item.id not in change.remove]
    groups = [[known[id_] for id_ in dict.fromkeys(ids)] for ids in change.merge]
    merged = {item.id: item for item in (*last.merged, *(item for group in groups for item in group[1:]))}
    added = {i.id: i for i in (*left, *drawn, *map(_merged, groups)) if i.id not in merged}
    gone = (*last.removed, *(known[id_] for id_ in change.remove))
    removed = {item.id: item for item in gone if not item.drawn and item.id not in change.keep}
    joins = last.joins | {group[0].id for group in groups}
    counts = {
        "removed": len(removed),
        "restored": sum(not i.drawn and i.id not in joins for i in added.values()),
        "merged": len(merged) + len(joins),
        "drew": sum(item.drawn for item in added.values()),
    }
    done = " and ".join(f"{verb} {n} {'box' if n == 1 else 'boxes'}" for verb, n in counts.items() if n)
    if last.value is not None:  # the person had replaced the whole set, which is now theirs to amend
        added = {item.id: item for item in shown if item.id not in change.remove} | added
    return Override(
        f"A person {done or 'confirmed these objects'}.",
        blank=shown.with_candidates(()),
        removed=tuple(removed.values()),
        added=tuple(added.values()),
        merged=tuple(merged.values()),
        joins=joins,
        confirmed=_ids(shown) - set(change.remove),
        dismissed=last.dismissed | _ids(shown.rejected),
        value=None if last.value is None else shown.with_candidates(added.values()),
    )


def _merged(group: Sequence[Object]) -> Object:
    tracks = [item.track for item in group if item.track]
    if len(tracks) < 2:
        raise InputError("Only tracks in a video can be merged. Give the ids of two or more.")
    return replace(group[0], kept=True, score=1.0).following(functools.reduce(operator.or_, tracks))


def _drawn(corners: Sequence[float], image: Image, label: str) -> Object:
    try:
        box = Box(*map(float, corners)) & image.box
    except (TypeError, ValueError):
        box = Box(0, 0, 0, 0)
    if not (box.width >= 1 and box.height >= 1):
        raise InputError(f"The box {corners} must be x0, y0, x1, y1, and cover part of the image.")
    track = Track.fixed(box, image.spans, image.time) if isinstance(image, Video) else None
    return Object(image, box, label, drawn=True, track=track)


def _replaced(step: Step, value: Any, registry: Registry) -> Override:
    try:
        value = tidy(plain(value))
        if step.type in SCALARS and type_of(value) in SCALARS:
            value = CONVERSIONS[step.type](value)
    except StepError as error:
        raise InputError(f"{step.name}: {error}") from None
    if type_of(value) is not step.type:
        raise InputError(f"{step.name} is {step.type.noun}, so it cannot be set to {value!r:.80}.")
    kind = None if step.operator else registry.modules[step.module].meaning.kind
    if kind == "reading" and step.type is Type.TEXT:
        value = printed(value)
    if (kind == "count" or (step.operator and step.module == "len")) and step.type is Type.NUMBER:
        if value < 0 or value != int(value):
            raise InputError(f"{step.name} is a count, so it must be a whole number from 0 up, not {value}.")
        value = int(value)
    value = value if isinstance(value, Image | Images | Objects | Answers) else Uncertain.of(value)
    return Override("A person set this value.", value)


def _sealed(override: Override) -> Override:
    objects = [[item.id, item.label] for item in override.added], [item.id for item in override.removed]
    verdicts = [sorted(ids) for ids in (override.confirmed, override.dismissed, _ids(override.merged))]
    return replace(override, digest=fingerprint([override.value, objects, verdicts], placed=True))


def _ids(items: Iterable[Object]) -> frozenset[str]:
    return frozenset(item.id for item in items)
