"""From labels to concepts."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ..concepts import Concept, name_key
from ..concepts.concept import Patches
from ..engine import Engine
from ..errors import InputError
from ..runtime.time_limit import outside_steps
from ..values import Image
from ..values.loading.loader import IMAGE_SUFFIXES
from .finder import amount_of_work, learn_finder
from .labels import half_of, read_labels
from .labels.checking import checked
from .labels.naming import EVERY_NAME, renamed, with_properties
from .labels.photos import Photo
from .lesson import Lesson
from .properties import Example, examples_of, learn_property
from .views import relative_sizes

log = logging.getLogger("visprog")

Progress = Callable[[str, int, int], object]  # the stage, how much of it is done, and how much there is

_FEWEST_BOXES, _FEWEST_PHOTOS, _FEWEST_A_SIDE = 4, 2, 3
_LIKE_SIZE = 2.5
_LOOKED_AT, _SUGGESTED = 8, 4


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
    photos = [photo for photo in half_of(every, half) if photo.labelled][:limit]
    if not photos:
        raise InputError(f"{labels} has no labelled photo. If the photos are elsewhere, give --images.")
    if skipped := sum(not photo.labelled for photo in every):
        log.info("%d photos have no labels, so nothing is learned from them.", skipped)
    lesson = learn_concepts(with_properties(renamed(photos, names or {}), properties), engine, progress)
    if suggest:
        lesson.label_next = _least_sure(lesson, _unlabelled(every), features_of(engine), progress)
    return lesson


def features_of(engine: Engine) -> Patches:
    """Each call has the time that a step has."""
    models, seconds = engine.models, engine.interpreter.step_timeout

    def patches(images: Sequence[Image], cells: int) -> list[np.ndarray]:
        call = partial(models.call, "features", "patches", images, cells)
        return outside_steps("Looking at a photo", seconds, call, models)

    return SimpleNamespace(patches=patches)


def learn_concepts(photos: Sequence[Photo], engine: Engine, progress: Progress | None = None) -> Lesson:
    photos = checked(photos)
    names, properties = _teachable(photos)
    families = [(family, _sought_in(family[0], photos)) for family in _families(names, photos)]
    total = sum(amount_of_work(chosen, family) for family, chosen in families)
    total += sum(len({example[0] for example in examples}) for examples in properties.values())
    steps = itertools.count()

    def done() -> None:
        if progress:
            progress("Learning", next(steps), total)

    done()
    features, model = features_of(engine), engine.models.name("features")
    lesson, errors = Lesson(), Counter[Path]()
    for family, chosen in families:
        learned = learn_finder(chosen, family, features, done)
        for kind, (name, tally) in enumerate(zip(family, learned.tallies, strict=True)):
            fitted = learned.finder, kind, learned.thresholds[kind], learned.unseen[kind]
            boxes, places = _amount(name, chosen)
            lesson.concepts.append(Concept(name, boxes, places, model, *fitted))
            lesson.figures[name] = {"miscount": round(tally.miscount, 4), "f1": round(tally.f1, 4)}
        errors.update({chosen[n].path: wrong for n, wrong in learned.errors.items() if wrong})
        for n, count in learned.unboxed.items():
            log.warning(
                "%s seems partly labelled: about %d more look like the examples. They were neither learned "
                "from nor scored. Box them, if they are real.",
                *(chosen[n].path.name, count),
            )
    for name, examples in properties.items():
        judge, accuracy = learn_property(examples, photos, features, done)
        lesson.concepts.append(
            Concept(name, len(examples), len({e[0] for e in examples}), model, judge=judge)
        )
        lesson.figures[name] = {"balanced_accuracy": round(accuracy, 4)}
    lesson.hardest = [path for path, _ in errors.most_common(_SUGGESTED)]
    return lesson


def _amount(name: str, photos: Sequence[Photo]) -> tuple[int, int]:
    """How many boxes have the name, and in how many photos."""
    counts = [sum(mark.name == name and not mark.crowd for mark in photo.marks) for photo in photos]
    return sum(counts), sum(map(bool, counts))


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


def _unlabelled(photos: Sequence[Photo]) -> list[Path]:
    """Those that the labels list, and any others in the same folders."""
    folders = {photo.path.parent for photo in photos if photo.time is None}
    beside = {f for folder in folders for f in folder.glob("[!.]*") if f.suffix.lower() in IMAGE_SUFFIXES}
    return sorted(beside - {photo.path for photo in photos if photo.labelled})


def _least_sure(
    lesson: Lesson, paths: Sequence[Path], features: Patches, progress: Progress | None
) -> list[Path]:
    finders = dict.fromkeys(concept.finder for concept in lesson.concepts if concept.finder)
    sample = paths[:: len(paths) // _LOOKED_AT or 1][:_LOOKED_AT] if finders else []

    def doubts() -> Iterator[tuple[float, Path]]:
        for n, path in enumerate(sample, 1):
            try:
                image = Photo(path, ()).open()
                chances = [finder(image, features)[1] for finder in finders]
                yield sum(float((each * (1 - each)).sum()) for each in chances), path
            except InputError as error:
                log.warning("%s", error)
            if progress:
                progress("Choosing photos", n, len(sample))

    return [path for _, path in sorted(doubts(), reverse=True)[:_SUGGESTED]]
