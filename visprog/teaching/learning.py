"""From labels to concepts, and what came of it, as figures and in words."""

import itertools
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..concepts import Concept, name_key
from ..engine import Engine
from ..errors import InputError, choices_hint
from ..values.loading.loader import IMAGE_SUFFIXES
from .classifier import Example, examples_of, learn_property
from .finder import learn_finder
from .labels import read_labels
from .labels.naming import EVERY_NAME, renamed, with_properties
from .labels.photos import Photo, checked
from .views import Progress, Tools, relative_sizes

log = logging.getLogger("visprog")

_FEWEST_BOXES, _FEWEST_PHOTOS, _FEWEST_A_SIDE = 4, 2, 3
_HALVES = ("tuning", "held-out")  # at the even positions, from 0, and at the odd ones
_FEW = 5  # photos
_LIKE_SIZE = 2.5
_LOOKED_AT, _SUGGESTED = 8, 4
_WEAK_F1, _WEAK_ACCURACY = 0.5, 0.7
_MANY_NAMES = 6


@dataclass
class Lesson:
    concepts: list[Concept] = field(default_factory=list)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # by name, from cross-validation
    label_next: list[Path] = field(default_factory=list)  # unlabelled photos that it is least sure of
    hardest: list[Path] = field(default_factory=list)  # labelled photos on which it was most wrong

    def to_dict(self) -> dict[str, Any]:
        concepts = [
            {"name": c.name, "kind": "object" if c.finder else "property", "examples": c.examples}
            | {"photos": c.photos, "held_out": self.figures[c.name]}
            for c in self.concepts
        ]
        label_next, hardest = [*map(str, self.label_next)], [*map(str, self.hardest)]
        return {"concepts": concepts, "label_next": label_next, "hardest": hardest}

    def __str__(self) -> str:
        lines = [f"{concept.origin}. {_held_out(self.figures[concept.name])}" for concept in self.concepts]
        if sum(bool(concept.finder) for concept in self.concepts) >= _MANY_NAMES:
            lines.append("To count all these kinds as one thing, teach them again with --as NAME.")
        if self.label_next:
            lines += ["Label these next. Of those it looked at, it is least sure of them:"]
        elif self.hardest:
            lines += ["Next, check the boxes of these, where it was most wrong, and label more like them:"]
        return "\n".join([*lines, *(f"  {path}" for path in self.label_next or self.hardest)])


def _held_out(figures: dict[str, float]) -> str:
    if "f1" in figures:
        found, boxed, false = (figures[name] for name in ("found", "boxed", "false"))
        text = f"found {found} of the {boxed} and made {false} false find{'s' * (false != 1)}"
        text, weak = f"{text}; its counts were off by {figures['miscount']:.0%}", figures["f1"] < _WEAK_F1
    else:
        accuracy = figures["balanced_accuracy"]
        text, weak = f"told yes from no {accuracy:.0%} of the time", accuracy < _WEAK_ACCURACY
    advice = " That is weak: label more, and see that none was skipped." * weak
    return f"Tested on photos that it had not learned from, it {text}.{advice}"


def teach(
    labels: str | Path,
    engine: Engine,
    *,
    images: Path | None = None,
    names: Mapping[str, str] | None = None,
    properties: Sequence[str] = (),
    with_empty: bool = False,
    half: str | None = None,
    limit: int | None = None,
    suggest: bool = True,
    progress: Progress | None = None,
) -> Lesson:
    """Learn from a COCO file, a YOLO folder or a reviewed batch. `save_concepts` writes the result.

    `names` renames classes, "*" standing for all others. To `suggest` is to try a few unlabelled photos.
    """
    every = read_labels(Path(labels).expanduser(), images, named=EVERY_NAME not in (names or {}))
    every = [replace(p, sought=None) if with_empty and not p.labelled else p for p in every]
    if half and half not in _HALVES:
        raise InputError(f"There is no half '{half}'. {choices_hint(half, _HALVES)}")
    chosen = every[_HALVES.index(half) :: 2] if half else every
    photos = [photo for photo in chosen if photo.labelled][:limit]
    if not photos:
        raise InputError(f"{labels} has no labelled photo. If the photos are elsewhere, give --images.")
    if skipped := sum(not photo.labelled for photo in every):
        log.info("%d photos have no labels, so nothing is learned from them.", skipped)
    lesson = learn_concepts(with_properties(renamed(photos, names or {}), properties), engine, progress)
    if suggest and len(photos) > _FEW:  # with fewer, any photo helps, and choosing takes most of the time
        lesson.label_next = _least_sure(lesson, every, Tools(engine, progress))
    return lesson


def learn_concepts(
    photos: Sequence[Photo], engine: Engine, progress: Progress | None = None, quick: bool = False
) -> Lesson:
    """When `quick`, or from a few photos, the slower learner is tried only if the quick one does badly."""
    photos, tools = checked(photos, engine.models), Tools(engine, progress)
    names, properties = _teachable(photos)
    lesson, errors = Lesson(), Counter[Path]()
    for family in _families(names, photos):
        chosen = _sought_in(family[0], photos)
        best, tallies = learn_finder(chosen, family, tools, quick or len(chosen) <= _FEW)
        models = {role: engine.models.name(role) for role in best.finder.roles}
        for kind, name in enumerate(family):
            fitted = best.finder, kind, best.thresholds[kind], best.unseen_share(kind)
            boxes, places = _amount(name, chosen)
            lesson.concepts.append(Concept(name, boxes, places, models, *fitted))
            lesson.figures[name] = tallies[kind].figures
        errors.update({photo.path: round(2 * best.on({n}).wrong) for n, photo in enumerate(chosen)})
    for name, examples in properties.items():
        judge, accuracy = learn_property(examples, photos, tools)
        amount = len(examples), len({example[0] for example in examples})
        lesson.concepts.append(
            Concept(name, *amount, {"features": engine.models.name("features")}, judge=judge)
        )
        lesson.figures[name] = {"balanced_accuracy": round(accuracy, 4)}
    lesson.hardest = [path for path, _ in (+errors).most_common(_SUGGESTED)]
    return lesson


def _amount(name: str, photos: Sequence[Photo]) -> tuple[int, int]:
    """How many boxes have the name, and in how many photos."""
    sources = [photo.source for photo in photos for m in photo.marks if m.name == name and not m.crowd]
    return len(sources), len(set(sources))


def _teachable(photos: Sequence[Photo]) -> tuple[list[str], dict[str, list[Example]]]:
    """The objects and the properties that have enough examples."""
    marks = [mark for photo in photos for mark in photo.marks]
    names, properties, lacking = [], {}, []
    for name in sorted({mark.name for mark in marks} - {""}):
        boxes, places = _amount(name, photos)
        if boxes >= _FEWEST_BOXES and places >= _FEWEST_PHOTOS:
            names.append(name)
        else:
            has = f"{boxes} box{'es' * (boxes != 1)} in {places} photo{'s' * (places != 1)}"
            lacking.append(f'"{name}" has {has}, and needs {_FEWEST_BOXES} in at least {_FEWEST_PHOTOS}.')
    for name in sorted({name for mark in marks for name, _ in mark.properties}):
        examples = examples_of(name, photos)
        yes = sum(example[2] for example in examples)
        if name_key(name) in map(name_key, names):
            lacking.append(f'"{name}" is an object, so it cannot be a property too.')
        elif min(yes, len(examples) - yes) >= _FEWEST_A_SIDE:
            properties[name] = examples
        elif yes:  # labelling tools write attributes that nobody has set as false
            lacking.append(
                f'"{name}" has {yes} yes and {len(examples) - yes} no, and needs {_FEWEST_A_SIDE} of each.'
            )
    if not names and not properties:
        causes = " ".join(lacking[:5]) or "The photos have no boxes."
        raise InputError(f"There are too few examples to learn from. {causes} Label some more.")
    for cause in lacking:
        log.warning("Not taught: %s", cause)
    return names, properties


def _sought_in(name: str, photos: Sequence[Photo]) -> list[Photo]:
    return [photo for photo in photos if photo.sought is None or name in photo.sought]


def _families(names: Sequence[str], photos: Sequence[Photo]) -> list[list[str]]:
    """Names that can share a finder, so that a rare kind learns from a common one what an object is."""
    size = {name: float(np.median(np.sqrt(relative_sizes(photos, [name]).prod(1)))) for name in names}
    doubled = Counter(
        frozenset((a.name, b.name))
        for photo in photos
        for a, b in itertools.combinations(photo.marks, 2)
        if a.name != b.name and a.box.iou(b.box) > 0.5
    )

    def alike(a: str, b: str) -> bool:
        exclusive = doubled[frozenset((a, b))] < 0.2 * min(_amount(name, photos)[0] for name in (a, b))
        return size[b] < _LIKE_SIZE * size[a] and exclusive and _sought_in(a, photos) == _sought_in(b, photos)

    families: list[list[str]] = []
    for name in sorted(names, key=size.__getitem__):
        if family := next((each for each in families if all(alike(other, name) for other in each)), None):
            family.append(name)
        else:
            families.append([name])
    return [sorted(family) for family in families]


def _least_sure(lesson: Lesson, photos: Sequence[Photo], tools: Tools) -> list[Path]:
    """Of a few unlabelled photos: those that the labels list, and any others in the same folders."""
    folders = {photo.path.parent for photo in photos if photo.time is None}
    beside = {f for folder in folders for f in folder.glob("[!.]*") if f.suffix.lower() in IMAGE_SUFFIXES}
    paths = sorted(beside - {photo.path for photo in photos if photo.labelled})
    finders, doubts = dict.fromkeys(c.finder for c in lesson.concepts if c.finder), {}
    for path in tools.steps("Choosing photos", paths[:: len(paths) // _LOOKED_AT or 1][:_LOOKED_AT]):
        try:
            chances = [finder(Photo(path).open(tools.models), tools).chances for finder in finders]
            doubts[path] = sum(float((each * (1 - each)).sum()) for each in chances)
        except InputError as error:
            log.warning("%s", error)
    return sorted(doubts, key=doubts.__getitem__, reverse=True)[:_SUGGESTED] if finders else []
