"""Masks for everything in an image, from as few point prompts as will do.

Each prompt goes where the masks so far explain the picture worst: to a patch that no mask covers, or one
whose colour stands out from the smallest mask that holds it. A plain wall then costs a few prompts, and a
small object on it still gets its own.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from visprog import Box

_BATCH = 6
_MIN_CELLS = 6
_SAME_IOU = 0.8
_UNCOVERED = 40.0  # how much a cell in no mask needs a prompt, on the scale of colour differences
_ENOUGH = 12.0  # a cell that needs one less than this gets none
_SMALL = 0.005  # of the picture: a mask below this is not searched for things inside it

Decode = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Proposal(NamedTuple):
    logits: np.ndarray
    cells: np.ndarray
    area: int
    box: Box
    quality: float


def find_masks(decode: Decode, picture: np.ndarray, options: Mapping[str, float]) -> list[Proposal]:
    """Stable, distinct masks, best first.

    `picture` has one RGB pixel for each cell of a mask. `decode` takes (x, y) cells, and gives the logits
    and the quality of some masks for each.
    """
    colours = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab).astype(np.float32)
    spacing = max(picture.shape[:2]) / options["points"]
    found: list[Proposal] = []
    distance = np.full(picture.shape[:2], max(picture.shape[:2]), np.float32)  # to the nearest prompt
    budget = int(options["max_points"])
    while budget > 0:
        points = _next_points(_need(colours, found), distance, spacing, min(_BATCH, budget))
        if not points:
            break
        budget -= len(points)
        for masks, qualities in zip(*decode(np.array(points)), strict=True):
            for logits, quality in zip(masks, qualities, strict=True):
                if quality >= options["quality"] and _stability(logits) >= options["stability"]:
                    _keep(found, _proposal(logits, float(quality)))
    return sorted(found, key=lambda proposal: -proposal.quality)


def _stability(logits: np.ndarray) -> float:
    """How little the mask changes when its threshold moves."""
    return int(np.count_nonzero(logits > 1)) / max(int(np.count_nonzero(logits > -1)), 1)


def _proposal(logits: np.ndarray, quality: float) -> Proposal | None:
    """The mask without its stray specks, which would stretch its box."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if count < 2 or areas.max() < _MIN_CELLS:
        return None
    kept = np.concatenate([[False], areas >= 0.1 * areas.max()])
    cells = kept[pieces]
    logits = np.where(cells, logits, -np.abs(logits))
    x, y, width, height = cv2.boundingRect(cells.astype(np.uint8))
    return Proposal(logits, cells, int(cells.sum()), Box(x, y, x + width, y + height), quality)


def _keep(found: list[Proposal], new: Proposal | None) -> None:
    """Add `new` in place of its duplicates, unless one of them is better."""
    if new is None:
        return

    def same(old: Proposal) -> bool:
        if min(old.area, new.area) < _SAME_IOU * max(old.area, new.area):
            return False
        shared = int(np.count_nonzero(old.cells & new.cells))
        return shared >= _SAME_IOU * (old.area + new.area - shared)

    duplicate = [same(old) for old in found]
    if all(new.quality > old.quality for old, twin in zip(found, duplicate, strict=True) if twin):
        found[:] = [*(old for old, twin in zip(found, duplicate, strict=True) if not twin), new]


def _need(colours: np.ndarray, found: list[Proposal]) -> np.ndarray:
    """How badly each cell is explained."""
    need = np.full(colours.shape[:2], _UNCOVERED, np.float32)
    for proposal in sorted(found, key=lambda proposal: -proposal.area):
        if proposal.area < _SMALL * need.size:
            need[proposal.cells] = 0
            continue
        # Against the mask's own colour nearby, so that a gradient of light does not stand out.
        inside = proposal.cells.astype(np.float32)
        reach = (max(need.shape) // 4 | 1,) * 2
        usual = (
            cv2.blur(colours * inside[..., None], reach)[proposal.cells]
            / cv2.blur(inside, reach)[proposal.cells, None]
        )
        need[proposal.cells] = np.linalg.norm(colours[proposal.cells] - usual, axis=1).clip(max=_UNCOVERED)
    # Seams between masks are a cell wide, and the middle of a patch is the best place for a prompt.
    return cv2.blur(cv2.erode(need, np.ones((3, 3), np.uint8)), (3, 3))


def _next_points(need: np.ndarray, distance: np.ndarray, spacing: float, count: int) -> list[tuple[int, int]]:
    """Needy cells far from earlier prompts, so coarse to fine. Updates `distance`."""
    rows, columns = np.indices(need.shape)
    points = []
    for _ in range(count):
        urge = need * np.sqrt(distance) * (need >= _ENOUGH) * (distance >= spacing)
        y, x = np.unravel_index(urge.argmax(), urge.shape)
        if not urge[y, x]:
            break
        points.append((int(x), int(y)))
        np.minimum(distance, np.hypot(rows - y, columns - x), out=distance)
    return points
