"""From a detector's raw candidates to objects, without duplicates and with honest probabilities."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from visprog import Box, Detections, Image, Object

from .calibration import Boxes
from .matching import logit, sigmoid

_FLOOR = 0.003
_MOST_REJECTED = 30
_DUPLICATE_IOU = 0.7
_MISTAKEN = 0.1  # how often an object of a look-alike class is really of the class sought
_TINY, _TINIEST = (
    0.004,
    0.002,
)  # of the picture: a box needs more evidence as it shrinks from one to the other
_MOST_MISSED = 0.4
_PHRASE_THRESHOLD = 0.27  # a zero-shot detector's score is no probability: this one counts as even odds


def detected(
    found: Detections,
    image: Image,
    classes: Collection[str] | None,
    fit: Boxes,
    closed: bool = True,
    look_alikes: Collection[str] = (),
) -> list[Object]:
    """The candidates for any of `classes` (None: any at all), each labelled with its best class."""
    items, evidence = distinct_boxes(found, image, classes, closed, look_alikes)
    scored = [
        replace(item, score=p, kept=p > 0.5) for item, p in zip(items, weighed(evidence, fit), strict=True)
    ]
    scored.sort(key=lambda item: -item.score)
    return scored[: sum(item.kept for item in scored) + _MOST_REJECTED]


def weighed(evidence: np.ndarray, fit: Boxes) -> np.ndarray:
    return sigmoid(fit.bias + evidence @ (fit.slope, fit.overlap, fit.tiny))


def chance_missed(kept: int, fit: Boxes) -> float:
    """The more there are, the likelier it is that one more is hidden."""
    return min(fit.missed_alone + fit.missed_each * kept, _MOST_MISSED)


def distinct_boxes(
    found: Detections,
    image: Image,
    classes: Collection[str] | None,
    closed: bool,
    look_alikes: Collection[str],
) -> tuple[list[Object], np.ndarray]:
    """Objects with the detector's own scores, and for each a row of the evidence that `Boxes` weighs."""
    columns = [n for n, label in enumerate(found.labels) if classes is None or label in classes]
    if not columns or not len(found.xyxy):
        return [], np.zeros((0, 3))
    scores = found.scores[:, columns]
    if closed:
        alike = found.scores[:, [label in look_alikes for label in found.labels]].sum(1)
        raw = np.minimum(scores.sum(1) + _MISTAKEN * alike, 1.0)
    else:
        raw = sigmoid(1.5 * (logit(scores.max(1)) - logit(_PHRASE_THRESHOLD)))
    items: list[Object] = []
    evidence = []
    for row in np.argsort(-raw)[: np.count_nonzero(raw >= _FLOOR)]:
        box = Box(*found.xyxy[row]).shifted(*image.offset) & image.box
        overlaps = [(box.iou(item.box), item.score) for item in items]
        if not box.area or any(iou > _DUPLICATE_IOU for iou, _ in overlaps):
            continue
        tiny = math.log(_TINY * image.box.area / box.area) / math.log(_TINY / _TINIEST)
        taken = max((iou * score for iou, score in overlaps), default=0.0)
        evidence.append((np.clip(logit(raw[row]), -7, 7), taken, np.clip(tiny, 0, 1)))
        mask = found.masks[row] if found.masks else None
        label = found.labels[columns[int(scores[row].argmax())]]
        items.append(Object(image, box, label, raw[row], mask=mask and mask.shifted(*image.offset)))
    return items, np.reshape(evidence, (-1, 3))
