"""From a detector's raw candidates to objects, without duplicates and with honest probabilities."""

import math
from collections.abc import Collection

import numpy as np

from visprog import Box, Detections, Image, Object

from .matching import logit, sigmoid

_FLOOR = 0.003
_MOST_REJECTED = 30
_DUPLICATE_IOU = 0.7
_MISTAKEN = 0.1  # how often an object of a look-alike class is really of the class sought
# A logistic model of whether a candidate is a real object that no better box has taken, for DETR's scores.
_BIAS, _SLOPE, _OVERLAP = -0.3, 0.75, -3.5
_TINY = 0.004  # of the picture: below this area a box needs more evidence, up to a limit
_TINY_WEIGHT, _TINY_LIMIT = 4.0, 2.2
_PHRASE_BIAS, _PHRASE_SLOPE = 2.0, 2.0  # zero-shot detectors score true matches near 0.3


def detected(
    found: Detections,
    image: Image,
    classes: Collection[str] | None,
    closed: bool = True,
    look_alikes: Collection[str] = (),
) -> list[Object]:
    """The candidates for any of `classes` (None: any at all), each labelled with its best class."""
    columns = [n for n, label in enumerate(found.labels) if classes is None or label in classes]
    if not columns or not len(found.xyxy):
        return []
    scores = found.scores[:, columns]
    alike = found.scores[:, [label in look_alikes for label in found.labels]].sum(1)
    raw = np.minimum(scores.sum(1) + _MISTAKEN * alike, 1.0) if closed else scores.max(1)
    bias, slope = (_BIAS, _SLOPE) if closed else (_PHRASE_BIAS, _PHRASE_SLOPE)
    items: list[Object] = []
    for row in np.argsort(-raw):
        box = Box(*found.xyxy[row]).shifted(*image.offset) & image.box
        overlaps = [(box.iou(item.box), item.score) for item in items]
        if raw[row] < _FLOOR or not box.area or any(iou > _DUPLICATE_IOU for iou, _ in overlaps):
            continue
        tiny = min(_TINY_WEIGHT * max(math.log(_TINY * image.box.area / box.area), 0), _TINY_LIMIT)
        taken = max((iou * score for iou, score in overlaps), default=0.0)
        evidence = float(np.clip(logit(raw[row]), -6, 6))
        score = float(sigmoid(bias + slope * evidence + _OVERLAP * taken - tiny))
        mask = found.masks[row] if found.masks else None
        label = found.labels[columns[int(scores[row].argmax())]]
        items.append(Object(image, box, label, score, score > 0.5, mask and mask.shifted(*image.offset)))
    items.sort(key=lambda item: -item.score)
    return items[: sum(item.kept for item in items) + _MOST_REJECTED]
