"""Labelled masks for everything in a picture: things, and stuff such as sky and grass."""

from collections import defaultdict

import numpy as np

from visprog import INPUT, Context, Image, Mask, Object, Objects, module, softmax

from .find import segment
from .painting.shapes import bitmap_of, joined, working_size
from .perception import search
from .perception.crops import logits, squared
from .perception.vocabulary import word_list

_MOST_REGIONS = 16
_LEAST_AREA = 0.005  # of the picture, for a region that is not a found object
_MOSTLY_NEW = 0.6


@module(planned=False, replay=True, step="outline and name everything in {image}")
def everything(image: Image = INPUT, *, context: Context) -> Objects:
    """Labelled masks for things, and for stuff such as sky and grass.

    Things come from `find`. The segmenter proposes regions for the rest, and the matcher names them.
    """
    found = search("thing", image, context)
    things = list(segment(found.with_candidates(found), context.segmenter))
    regions = _unclaimed(image, [item.mask for item in things if item.mask], context)
    return Objects(image, (*things, *_named(image, regions, context)), "region")


def _unclaimed(image: Image, claimed: list[Mask], context: Context) -> list[Mask]:
    """The largest proposed regions that lie mostly outside `claimed` and one another."""
    size = working_size(image.box, 256)
    taken = bitmap_of(claimed, image.box, size)
    (proposals,) = context.segmenter.propose([image])
    regions = []
    for mask in sorted((region.mask.shifted(*image.offset) for region in proposals), key=lambda m: -m.area):
        bitmap = bitmap_of([mask], image.box, size)
        if (bitmap & ~taken).mean() >= max(_LEAST_AREA, _MOSTLY_NEW * bitmap.mean()):
            regions.append(mask)
            taken |= bitmap
    return regions[:_MOST_REGIONS]


def _named(image: Image, regions: list[Mask], context: Context) -> list[Object]:
    """Stuff has no instances, so its regions are joined by name."""
    names = word_list("background")
    crops = [squared(Object(image, mask.box, mask=mask), grow=1.0, isolate=True) for mask in regions]
    groups: dict[str, list[tuple[Mask, float]]] = defaultdict(list)
    for mask, shares in zip(regions, softmax(logits(crops, names, context)), strict=True):
        groups[names[int(shares.argmax())]].append((mask, float(shares.max())))
    items = []
    for name, parts in groups.items():
        masks, scores = zip(*parts, strict=True)
        whole, score = joined(masks), np.average(scores, weights=[mask.area for mask in masks])
        items.append(Object(image, whole.box, name, float(score), mask=whole))
    return items
