"""Whether the answer rests on the objects that the explanation cites."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine import Engine
from ...trace import Trace
from ...values import Box, Image
from ..datasets.items import Item, seeded
from ..scoring import is_correct
from ..summary.statistics import share
from .runs import cited_boxes, rerun
from .store import Record

_PLACINGS = 50


def erase_and_rerun(engine: Engine, seed: int, item: Item, trace: Trace) -> Record | None:
    """Runs the same program without the cited objects, and without as many pixels elsewhere.

    It does not apply when nothing is cited, or the cited objects cover more than half of an image.
    """
    boxes = cited_boxes(trace)
    if trace.answer is None or not any(boxes):
        return None
    images, random = list(map(Image.open, item.images)), np.random.default_rng(seeded(seed, item.id))
    cited = [covered(own, image) for own, image in zip(boxes, images, strict=True)]
    if any(mask.mean() > 0.5 for mask in cited):
        return None
    others = [elsewhere(mask, own, random) for mask, own in zip(cited, boxes, strict=True)]
    fills = [np.median(image.array[~mask], axis=0) for image, mask in zip(images, cited, strict=True)]
    record: Record = {"answer": trace.answer}
    for name, masks in (("cited", cited), ("elsewhere", others)):
        erased = (
            np.where(mask[..., None], fill.astype(np.uint8), image.array)
            for image, mask, fill in zip(images, masks, fills, strict=True)
        )
        record[name] = rerun(engine, trace, erased).answer
    return record


def covered(boxes: Sequence[Box], image: Image) -> np.ndarray:
    """Whole boxes: an erased mask would leave a silhouette that a detector still recognises."""
    mask = np.zeros((image.height, image.width), bool)
    for box in boxes:
        x0, y0, x1, y1 = (box & image.box).pixels()
        mask[y0:y1, x0:x1] = True
    return mask


def elsewhere(cited: np.ndarray, boxes: Sequence[Box], random: np.random.Generator) -> np.ndarray:
    """Exactly as many pixels as `cited`, none of them in it: the same boxes moved, where there is room."""
    rows, columns = cited.shape
    mask, wanted = np.zeros_like(cited), int(cited.sum())
    for box in sorted(boxes, key=lambda box: -box.area):
        width, height = min(round(box.width), columns), min(round(box.height), rows)
        if mask.sum() + width * height > wanted:  # cited boxes can overlap
            continue
        for _ in range(_PLACINGS):
            x, y = random.integers(columns - width + 1), random.integers(rows - height + 1)
            window = np.s_[y : y + height, x : x + width]
            if not (cited[window].any() or mask[window].any()):
                mask[window] = True
                break
    if lacking := wanted - int(mask.sum()):  # one patch around a free point makes up the rest
        free = np.argwhere(~(cited | mask))
        distances = np.abs(free - random.choice(free)).max(axis=1)
        mask[tuple(free[np.argsort(distances, kind="stable")[:lacking]].T)] = True
    return mask


def figures(records: Sequence[Record]) -> dict[str, Any]:
    """The shares of answers that changed. Losing the answer is a change."""
    cited, other = (
        share(not is_correct(r[name], r["answer"]) for r in records) for name in ("cited", "elsewhere")
    )
    ratio = round(cited["count"] / other["count"], 2) if other["count"] else None
    return {"items": len(records), "cited": cited, "elsewhere": other, "ratio": ratio}
