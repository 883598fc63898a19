"""Everything in an image that might be an object, whatever its class."""

from dataclasses import replace

import numpy as np

from visprog import Box, Context, Domain, Image, Object, Objects

from . import oracle
from .attributes import appearances
from .calibration import Boxes, fitted
from .crops import squared
from .detected import detected
from .layout import tuning
from .matching import logit, logits, sigmoid, softmax
from .vocabulary import word_list

_MOST = 24  # each costs a pass through the matcher
_MOST_DETECTED = 10
_SAME_IOU = 0.6
_FAIR_MASK = 0.82  # the segmenter's quality at which a region is as likely an object as not
_MASK_WEIGHT = 25.0


def proposals(image: Image, context: Context) -> list[Object]:
    """The detector's boxes and the segmenter's regions, parts included. Scores are the proposer's own."""
    items = _boxes(image, context, 0.15)[:_MOST_DETECTED]
    for item in regions(image, context):
        if len(items) < _MOST and _is_new(item.box, items):
            items.append(item)
    return items


def regions(image: Image, context: Context) -> list[Object]:
    """The segmenter's regions of a size that an object may have, best first."""
    settings = tuning(context)
    if settings.things == "detector":
        return []
    (found,) = context.segmenter.propose([image])
    # Of equally good masks the larger come first, since the matcher can make little of a speck.
    ranked = sorted(found, key=lambda region: -region.score - 0.02 * np.log(region.mask.area))
    masks = ((region.mask.shifted(*image.offset), region.score) for region in ranked)
    return [
        Object(image, mask.box, "thing", score, mask=mask)
        for mask, score in masks
        if settings.min_area <= mask.area / image.box.area <= settings.max_area
    ]


def things(image: Image, context: Context) -> list[Object]:
    """Whole objects, each with the probability that it is one and a name for it."""
    from .regions import wholes  # OpenCV is slow to import, and most commands do not need it

    items = _boxes(image, context, 0.05)
    if tuning(context).things == "detector":
        return items
    sure = [item for item in items if item.kept]
    regions = [
        region
        for region in wholes(image, context)
        if _is_new(region.box, items)
        and not any(
            region.box.share_inside(item.box) > 0.9 and item.box.area < image.box.area / 3 for item in sure
        )
    ]
    domain = context.domain
    return items + (
        _of_domain(regions, domain, context)
        if domain and domain.attributes
        else _named(regions[:_MOST], context)
    )


def obstacles(image: Image, context: Context) -> Objects:
    """What might stand in front of something. Outside a domain, only detected objects will do."""
    if context.scene:
        return oracle.things(image, context.scene)
    return Objects(image, tuple(things(image, context) if context.domain else _boxes(image, context, 0.5)))


def _boxes(image: Image, context: Context, floor: float) -> list[Object]:
    if tuning(context).things == "segmenter":
        return []
    closed = context.detector.vocabulary() is not None
    (found,) = context.detector.detect([image], () if closed else ("object",))
    return [
        item for item in detected(found, image, None, fitted(Boxes, context), closed) if item.score >= floor
    ]


def _is_new(box: Box, items: list[Object]) -> bool:
    return all(box.iou(item.box) <= _SAME_IOU for item in items)


def _of_domain(regions: list[Object], domain: Domain, context: Context) -> list[Object]:
    noun = next((attribute.name for attribute in domain.attributes if attribute.noun), None)
    return [
        _verdict(region, look.best(noun) if noun else "thing", look.objectness)
        for region, look in zip(regions, appearances(regions, domain, context), strict=True)
    ]


def _named(regions: list[Object], context: Context) -> list[Object]:
    names = word_list("contrasts")
    background = (*word_list("background"), *(context.domain.background if context.domain else ()))
    fits = softmax(logits([squared(region) for region in regions], names + background, context))[
        :, : len(names)
    ]
    return [
        _verdict(region, names[row.argmax()], row.sum()) for region, row in zip(regions, fits, strict=True)
    ]


def _verdict(region: Object, label: str, objectness: float) -> Object:
    p = float(sigmoid(min(float(logit(objectness)), 4.0) + _MASK_WEIGHT * (region.score - _FAIR_MASK)))
    return replace(region, label=label, score=p, kept=p > 0.5)
