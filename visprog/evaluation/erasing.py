"""Whether an answer rests on what its explanation points at: the cited objects, or the hottest cells."""

import random
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..engine import Engine, Result
from ..errors import BackendError
from ..explanations import explain
from ..illustrate import add_heat_maps, probability_without
from ..trace import Trace
from ..trace.schema import HeatMap
from ..values import Box, Image, ImageSource
from .datasets.items import Item, seeded
from .scoring import is_correct
from .summary.statistics import share

Record = dict[str, Any]  # what a measure found on one item

_PLACINGS = 50

_HIDDEN = 0.25  # of the cells
_DRAWS = 3


def cited_boxes(trace: Trace) -> list[list[Box]]:
    """For each input image, in order."""
    cited = explain(trace).cited
    return [[Box(*o.box) for o in cited if trace.pictures[o.picture].slot == slot] for slot in trace.inputs]


def rerun(engine: Engine, trace: Trace, images: Iterable[ImageSource]) -> Result:
    """A model's failure is raised: it must not pass for a changed answer."""
    result = engine.run(trace.program, *images)
    if isinstance(result.failure, BackendError):
        raise result.failure
    return result


def erase_and_rerun(engine: Engine, seed: int, item: Item, trace: Trace) -> Record | None:
    """Runs the same program without the cited objects, and without as many pixels elsewhere.

    It does not apply when nothing is cited, or the cited objects cover more than half of an image.
    """
    boxes = cited_boxes(trace)
    if trace.answer is None or not any(boxes):
        return None
    images, draw = list(map(Image.open, item.images)), np.random.default_rng(seeded(seed, item.id))
    cited = [covered(own, image) for own, image in zip(boxes, images, strict=True)]
    if any(mask.mean() > 0.5 for mask in cited):
        return None
    others = [elsewhere(mask, own, draw) for mask, own in zip(cited, boxes, strict=True)]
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


def elsewhere(cited: np.ndarray, boxes: Sequence[Box], draw: np.random.Generator) -> np.ndarray:
    """Exactly as many pixels as `cited`, none of them in it: the same boxes moved, where there is room."""
    rows, columns = cited.shape
    mask, wanted = np.zeros_like(cited), int(cited.sum())
    for box in sorted(boxes, key=lambda box: -box.area):
        width, height = min(round(box.width), columns), min(round(box.height), rows)
        if mask.sum() + width * height > wanted:  # cited boxes can overlap
            continue
        for _ in range(_PLACINGS):
            x, y = draw.integers(columns - width + 1), draw.integers(rows - height + 1)
            window = np.s_[y : y + height, x : x + width]
            if not (cited[window].any() or mask[window].any()):
                mask[window] = True
                break
    if lacking := wanted - int(mask.sum()):  # one patch around a free point makes up the rest
        free = np.argwhere(~(cited | mask))
        distances = np.abs(free - draw.choice(free)).max(axis=1)
        mask[tuple(free[np.argsort(distances, kind="stable")[:lacking]].T)] = True
    return mask


def erasing_figures(records: Sequence[Record]) -> dict[str, Any]:
    """The shares of answers that changed. Losing the answer is a change."""
    cited, other = (
        share(not is_correct(r[name], r["answer"]) for r in records) for name in ("cited", "elsewhere")
    )
    ratio = round(cited["count"] / other["count"], 2) if other["count"] else None
    return {"items": len(records), "cited": cited, "elsewhere": other, "ratio": ratio}


def delete_cells(engine: Engine, seed: int, item: Item, trace: Trace) -> Record | None:
    """It does not apply when no step put a picture to the VQA model or the matcher."""
    if trace.answer is None or not {"vqa", "matcher"} & trace.models.keys():
        return None
    result, draw = rerun(engine, trace, item.images), random.Random(seeded(seed, item.id))
    add_heat_maps(result)
    maps = [_drops(result, heat_map, draw) for heat_map in result.trace.heat_maps]
    return {"maps": maps} if maps else None


def _drops(result: Result, heat_map: HeatMap, draw: random.Random) -> Record:
    """How much probability the step's output loses without the hottest cells, and without random ones."""
    heat = {(y, x): value for y, row in enumerate(heat_map.grid) for x, value in enumerate(row)}
    count = max(round(_HIDDEN * len(heat)), 2)  # the hottest cell alone would win by definition
    hottest = sorted(heat, key=lambda cell: -heat[cell])[:count]
    whole = probability_without(result, heat_map, [])
    others = (probability_without(result, heat_map, draw.sample(list(heat), count)) for _ in range(_DRAWS))
    return {
        "step": heat_map.step,
        "hottest": round(whole - probability_without(result, heat_map, hottest), 4),
        "random": round(whole - fmean(others), 4),
    }


def heat_figures(records: Sequence[Record]) -> dict[str, Any]:
    """A tie is not a win."""
    maps = [each for record in records for each in record["maps"]]
    drops = {
        f"{k}_drop": round(fmean(m[k] for m in maps), 4) if maps else None for k in ("hottest", "random")
    }
    return {"items": len(records), "hottest_wins": share(m["hottest"] > m["random"] for m in maps), **drops}
