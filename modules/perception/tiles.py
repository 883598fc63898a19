"""Looking closer at a crowded picture: in overlapping quarters, and again in those that are still crowded."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from visprog import Box, Context, Image, Object, Objects

from .layout import size

Search = Callable[[Image], list[Object]]

_LEVELS = {"fast": 0, "normal": 2, "thorough": 3}
_OVERLAP = 0.1  # of the view: how far a tile reaches past its quarter
_SMALLEST_TILE = 96  # pixels
_LARGE = 1280  # pixels
_SMALL = 0.07  # of the view's size
_MANY_SMALL = 10
_FULL = 24  # a model that reports this many in one view may have stopped short
_CUT = 0.01  # of a tile: a box this close to its inner border may go on beyond it
_SAME_IOU, _NESTED = 0.4, 0.8


def swept(image: Image, look: Search, context: Context) -> Objects:
    """What `look` finds. An easy picture takes one look, unless the effort is thorough."""
    views = []

    def sweep(view: Image, levels: int, always: bool = False) -> tuple[list[Object], bool]:
        """The objects, and whether a view was still full when no closer look was allowed."""
        views.append(view)
        items = look(view)
        likely = [item for item in items if item.score > 0.3]
        small = sum(size(item) < _SMALL * math.sqrt(view.box.area) for item in likely)
        crowded = len(likely) >= _FULL or (view is image and small >= _MANY_SMALL)
        if not (crowded or always) or not levels or min(view.width, view.height) / 2 < _SMALLEST_TILE:
            return items, crowded
        reach = _OVERLAP * view.width, _OVERLAP * view.height
        tiles = [view.crop(quarter.padded(*reach)) for quarter in _quarters(view.box)]
        inner = [(tile.box, *sweep(tile, levels - 1)) for tile in tiles]
        close = [item for box, own, _ in inner for item in own if _is_whole(item.box, box, view.box)]
        return _merged(close, items, [tile.box for tile in tiles], view.box), any(full for *_, full in inner)

    # What a model cannot make out in a shrunken photo can still be read in the photo that is published.
    always = context.effort == "thorough" or (context.hiding and max(image.width, image.height) > _LARGE)
    items, incomplete = sweep(image, _LEVELS[context.effort], always)
    if len(views) > 1:
        context.note(f"The picture was searched in {len(views) - 1} overlapping parts as well as whole.")
    if incomplete:
        context.note("The picture is too crowded to be sure that all were found.")
    return Objects(image, tuple(replace(item, image=image) for item in items), incomplete=incomplete)


def _quarters(box: Box) -> list[Box]:
    (x, y) = box.center
    spans = itertools.product(((box.x0, x), (x, box.x1)), ((box.y0, y), (y, box.y1)))
    return [Box(x0, y0, x1, y1) for (x0, x1), (y0, y1) in spans]


def _is_whole(box: Box, tile: Box, view: Box) -> bool:
    """Whether it lies in the tile, clear of those borders that cut through the view."""
    reach = box.padded(_CUT * tile.width, _CUT * tile.height) & view
    return reach.share_inside(tile) > 0.999


def _merged(close: Sequence[Object], wide: Sequence[Object], tiles: Sequence[Box], view: Box) -> list[Object]:
    """The wide view has the last word on what no tile holds whole, and the tiles on all else."""
    straddling = [item for item in wide if not any(_is_whole(item.box, tile, view) for tile in tiles)]
    # Where the tiles saw nothing of a sure object, it needed the surroundings that they cut off.
    sure = [item for item in wide if item.score > 0.9 and item not in straddling]
    merged: list[Object] = []
    for item in sorted([*close, *straddling], key=lambda item: -item.score):
        if not any(other.image is not item.image and _is_twin(item, other) for other in merged):
            merged.append(item)
    for item in sure:
        if not any(other.kept and _is_twin(item, other) for other in merged):
            merged = [*(other for other in merged if not _is_twin(item, other)), item]
    return merged


def _is_twin(item: Object, other: Object) -> bool:
    a, b = item.box, other.box
    return a.iou(b) > _SAME_IOU or (max(a.share_inside(b), b.share_inside(a)) > _NESTED and a.iou(b) > 0.2)
