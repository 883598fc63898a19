"""Fit the numbers that turn the vision models' scores into probabilities.

    python -m training.calibrate boxes ANNOTATIONS IMAGES [--model detector=NAME]
    python -m training.calibrate helmets ANNOTATIONS IMAGES --worn helmet --bare head
    python -m training.calibrate likeness ANNOTATIONS IMAGES --phrase pill

ANNOTATIONS is a COCO file. Only its tuning half is used: the photos at even positions. The result goes into
the model's file in modules/backends/vision/calibrations. Fit `boxes` before the others, which build on it.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visprog import Box, Context, Engine, Image, Object, write_atomic
from visprog.runtime.context import StepContext
from visprog_modules.perception import search
from visprog_modules.perception.calibration import (
    FORMAT,
    Boxes,
    Calibration,
    Helmets,
    Likeness,
    file_of,
    tables_of,
)
from visprog_modules.perception.detected import chance_missed, distinct_boxes, weighed
from visprog_modules.perception.matching import sigmoid
from visprog_modules.perception.open_vocabulary import (
    best_matches,
    exemplars_of,
    is_crowd,
    likeness,
    of_a_size,
    same_size,
)
from visprog_modules.perception.proposals import proposals
from visprog_modules.perception.vocabulary import look_alikes
from visprog_modules.perception.wearing import asked_if_worn, head_box

from .pattern_search import minimised, surprise

SAME_IOU = 0.35  # a box that counts an object need not fit it closely
MOST_CANDIDATES = 40
SPECK = 0.002  # of the photo: labellers mark smaller things, but a person who counts passes them over
ABSENT = 0.03  # the weight of a search for a class that is not there: people mostly ask about what is


class Photo(NamedTuple):
    image: Image
    boxes: dict[str, list[Box]]  # by class
    crowds: set[str]  # the classes of which not every instance has a box


def tuning_half(annotations: Path, images: Path, limit: int | None, crowded: bool) -> Iterator[Photo]:
    data = json.loads(annotations.read_text(encoding="utf-8"))
    names = {category["id"]: category["name"] for category in data["categories"]}
    boxes = Counter(label["image_id"] for label in data["annotations"] if crowded)
    for record in sorted(data["images"][::2], key=lambda record: -boxes[record["id"]])[:limit]:
        photo = Photo(Image.open(images / record["file_name"]), {}, set())
        for label in (label for label in data["annotations"] if label["image_id"] == record["id"]):
            x, y, width, height = label["bbox"]
            photo.boxes.setdefault(names[label["category_id"]], []).append(Box(x, y, x + width, y + height))
            if label.get("iscrowd"):
                photo.crowds.add(names[label["category_id"]])
        yield photo


def are_real(items: Sequence[Object], truth: Sequence[Box]) -> list[bool]:
    """Each true box vouches for the first item that fits it."""
    left, verdicts = list(truth), []
    for item in items:
        best = max(left, key=item.box.iou, default=None)
        verdicts.append(best is not None and item.box.iou(best) >= SAME_IOU)
        if best and verdicts[-1]:
            left.remove(best)
    return verdicts


def fit_boxes(photos: Sequence[Photo], context: Context) -> tuple[Boxes, int]:
    """For each box's verdict and each class's count together, as errors in the boxes cancel in a count."""
    searches = []
    for photo in photos:
        (found,) = context.detector.detect([photo.image])
        for name in (name for name in found.labels if name not in photo.crowds):
            items, rows = distinct_boxes(found, photo.image, [name], True, look_alikes([name]))
            truth = photo.boxes.get(name, [])
            if truth or (items and items[0].score > 0.05):
                plain = sum(box.area >= SPECK * photo.image.box.area for box in truth)
                searches.append((rows[:MOST_CANDIDATES], are_real(items, truth)[:MOST_CANDIDATES], plain))
    evidence = np.zeros((len(searches), MOST_CANDIDATES, 3))
    real, present = np.zeros((2, len(searches), MOST_CANDIDATES), bool)
    for n, (rows, verdicts, _) in enumerate(searches):
        evidence[n, : len(rows)], real[n, : len(rows)], present[n, : len(rows)] = rows, verdicts, True
    counts = np.minimum([count for *_, count in searches], MOST_CANDIDATES)
    weights = np.where(counts, 1.0, ABSENT)

    def loss(fit: Boxes) -> float:
        if min(fit.missed_alone, fit.missed_each) < 0:
            return np.inf
        chances = weighed(evidence, fit) * present
        missed = [chance_missed(kept, fit) for kept in (chances > 0.5).sum(1)]
        spread = np.eye(1, MOST_CANDIDATES + 2).repeat(len(searches), 0)
        for p in np.column_stack([missed, chances]).T[..., None]:
            spread = spread * (1 - p) + np.roll(spread, 1, axis=1) * p
        right = spread[range(len(searches)), counts]
        return float((surprise(chances, real).sum(1) / 2 - np.log(right + 0.01)) @ weights)

    return minimised(Boxes, loss), int(present.sum())


def fit_helmets(photos: Sequence[Photo], context: Context, worn: str, bare: str) -> tuple[Helmets, int]:
    rows = []
    for photo in photos:
        people = list(search("person", photo.image, context))
        heads = [(box, name == worn) for name in (worn, bare) for box in photo.boxes.get(name, [])]
        opinions = asked_if_worn(people, "helmet", people, context)
        for person, opinion in zip(people, opinions, strict=True):
            own = head_box(person, context)
            box, wearing = max(heads, key=lambda head: head[0].iou(own))
            if box.iou(own) > 0.2:
                rows.append((opinion, wearing))
    asked, wearing = np.array(rows).T
    # Both kinds weigh the same, since how many wear it in one archive says nothing about another.
    weights = np.where(wearing, 0.5 / wearing.mean(), 0.5 / (1 - wearing.mean()))
    return minimised(
        Helmets,
        lambda fit: surprise(sigmoid(fit.bias + fit.slope * asked), wearing) @ weights,
    ), len(rows)


def fit_likeness(photos: Sequence[Photo], context: Context, phrase: str) -> tuple[Likeness, int]:
    """Every box of the annotations counts as a `phrase`."""
    rows = []
    for photo in photos:
        items, fits = best_matches(proposals(photo.image, context), phrase, context)
        if not is_crowd(items, fits):
            continue
        exemplars = exemplars_of(items, fits)
        more = of_a_size(items[0], photo.image, items, context)
        items, fits = best_matches([*items, *more], phrase, context)
        real = are_real(items, [box for boxes in photo.boxes.values() for box in boxes])
        judged = zip(items, fits, likeness(items, exemplars, context), real, strict=True)
        rows += [row for item, *row in judged if same_size(item, exemplars[0])][1:]
    own, alike, real_ones = np.array(rows).T
    return minimised(
        Likeness,
        lambda fit: surprise(sigmoid(fit.bias + fit.slope * own + fit.alike * alike), real_ones).sum(),
    ), len(rows)


def store(fit: Calibration, model: str) -> Path:
    tables = tables_of(model) | {fit.table: asdict(fit)}
    lines = [f"# For {model}. Written by training/calibrate.py.", f"format = {FORMAT}"]
    for table, numbers in tables.items():
        lines += ["", f"[{table}]", *(f"{name} = {number}" for name, number in numbers.items())]
    write_atomic(file_of(model), "\n".join([*lines, ""]).encode())
    tables_of.cache_clear()
    return file_of(model)


def main(arguments: Sequence[str] | None = None, engine: Engine | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["boxes", "helmets", "likeness"])
    parser.add_argument("annotations", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--model", action="append", default=[], metavar="ROLE=NAME")
    parser.add_argument("--limit", type=int, help="the most photos to use")
    parser.add_argument("--crowded", action="store_true", help="those with the most boxes first")
    parser.add_argument("--worn", default="helmet", help="the class of heads in a helmet")
    parser.add_argument("--bare", default="head", help="the class of bare heads")
    parser.add_argument("--phrase", default="pill", help="what the boxes for likeness show")
    options = parser.parse_args(arguments)
    engine = engine or Engine(models=dict(choice.split("=", 1) for choice in options.model))
    context: Context = StepContext(engine.models, None, None)  # type: ignore[assignment]
    photos = list(tuning_half(options.annotations, options.images, options.limit, options.crowded))
    fit, samples = {
        "boxes": lambda: fit_boxes(photos, context),
        "helmets": lambda: fit_helmets(photos, context, options.worn, options.bare),
        "likeness": lambda: fit_likeness(photos, context, options.phrase),
    }[options.what]()
    print(f"{fit}, from {samples} boxes in {len(photos)} photos: {store(fit, context.backend(fit.role))}")


if __name__ == "__main__":
    main()
