"""Everything in an image that might be an object, whatever its class."""

from collections.abc import Sequence
from dataclasses import replace

from visprog import Context, Image, Object, logit, sigmoid

from .attributes import appearances
from .boxes import detected, named_boxes
from .layout import tuning
from .senses import Sense

_SAME_IOU = 0.6
_FLOOR = 0.05
_SCENERY = 0.8  # of the picture: the open detector calls a whole room a house
_FAIR_MASK = 0.82  # the segmenter's quality at which a region is as likely an object as not
_MASK_WEIGHT = 25.0


@Sense
def things(image: Image, context: Context) -> list[Object]:
    """Whole objects, each with the probability that it is one and a name for it.

    The segmenter proposes in a domain of its own words, and where the detectors know nothing.
    """
    domain, source = context.domain, tuning(context).things
    items = [] if source == "segmenter" else _detected(image, context)
    if source != "segmenter" and not (domain and domain.attributes):
        seen = new_among(seen_things(image, context), [item for item in items if item.kept])
        items = [*new_among(items, [item for item in seen if item.kept], keep=True), *seen]
    sure = [item for item in items if item.kept]
    if source == "detector" or (sure and not (domain and domain.attributes)):
        return items
    from .regions import wholes  # OpenCV is slow to import, and most commands do not need it

    small = [item.box for item in sure if item.box.area < image.box.area / 3]
    regions = [
        region
        for region in new_among(wholes(image, context), sure)
        if not any(region.box.share_inside(box) > 0.9 for box in small)
    ]
    if not (domain and domain.attributes):
        return items + [_verdict(region, "thing", 0.5) for region in regions]
    noun = next((attribute.name for attribute in domain.attributes if attribute.noun), None)
    return items + [
        _verdict(region, look.best(noun) if noun else "thing", look.objectness)
        for region, look in zip(regions, appearances(regions, domain, context), strict=True)
    ]


def seen_things(image: Image, context: Context) -> list[Object]:
    """What the open detector has an everyday name for."""
    (look,) = context.open_detector.look([image])
    named = named_boxes(look, image) if look else []
    return [item for item in named if item.score >= _FLOOR and item.box.area < _SCENERY * image.box.area]


def new_among(items: Sequence[Object], known: Sequence[Object], keep: bool = False) -> list[Object]:
    """Those that are none of the `known` ones; with `keep`, also all that are kept."""
    return [
        item
        for item in items
        if (keep and item.kept) or all(item.box.iou(other.box) <= _SAME_IOU for other in known)
    ]


def _detected(image: Image, context: Context) -> list[Object]:
    closed = context.detector.vocabulary() is not None
    (found,) = context.detector.detect([image], () if closed else ("object",))
    items = detected(found, image, None, context.backend("detector"), closed)
    return [item for item in items if item.score >= _FLOOR]


def _verdict(region: Object, label: str, objectness: float) -> Object:
    p = float(sigmoid(min(float(logit(objectness)), 4.0) + _MASK_WEIGHT * (region.score - _FAIR_MASK)))
    return replace(region, label=label, score=p, kept=p > 0.5)
