"""A domain's attributes, read off each object by the matcher."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visprog import Attribute, Context, Domain, Object, sigmoid, softmax

from .crops import logits, squared
from .layout import perspective

_MOST_COMBINATIONS = 200
_SIZE_SHARPNESS = 20.0


@dataclass(frozen=True)
class Appearance:
    values: dict[str, dict[str, float]]  # the probability of each value, by attribute
    objectness: float  # the probability that it is not background

    def best(self, attribute: str) -> str:
        return max(self.values[attribute], key=self.values[attribute].__getitem__)


def appearances(items: Sequence[Object], domain: Domain, context: Context) -> list[Appearance]:
    """Every combination of values is one caption, as the matcher knows "red cube" better than "red"."""
    seen = [attribute for attribute in domain.attributes if attribute.threshold is None]
    together = math.prod(len(attribute.values) for attribute in seen) <= _MOST_COMBINATIONS
    crops = [squared(item, 1.25, isolate=True) for item in items]
    values: list[dict[str, dict[str, float]]] = [{} for _ in items]
    foreground = np.zeros(len(items))
    for group in [seen] if together else [[attribute] for attribute in seen]:
        phrases = [
            _phrase(group, combination) for combination in itertools.product(*(a.values for a in group))
        ]
        scores = logits(crops, phrases, context, domain.captions)
        foreground = scores.max(1)
        joint = softmax(scores).reshape(len(items), *(len(attribute.values) for attribute in group))
        for axis, attribute in enumerate(group, 1):
            marginals = joint.sum(tuple(n for n in range(1, joint.ndim) if n != axis))
            for own, row in zip(values, marginals.tolist(), strict=True):
                own[attribute.name] = dict(zip(attribute.values, row, strict=True))
    for attribute in domain.attributes:
        if attribute.threshold is not None:
            for own, item in zip(values, items, strict=True):
                large = float(
                    sigmoid(_SIZE_SHARPNESS * math.log(extent(item, context) / attribute.threshold))
                )
                own[attribute.name] = dict(zip(attribute.values, (1 - large, large), strict=True))
    objectness = np.ones(len(items))
    if domain.background:
        objectness = sigmoid(foreground - logits(crops, domain.background, context).max(1))
    return [Appearance(own, float(p)) for own, p in zip(values, objectness, strict=True)]


def extent(item: Object, context: Context) -> float:
    """An object's longer side, as a share of the picture's height, as if it stood in the middle."""
    longer = max(item.box.width, item.box.height, 1.0)
    return longer / item.image.original.height * perspective(item, context)


def _phrase(attributes: Sequence[Attribute], values: Sequence[str]) -> str:
    words = [
        attribute.looks.get(value, (value,))[0] for attribute, value in zip(attributes, values, strict=True)
    ]
    return " ".join(words if any(attribute.noun for attribute in attributes) else [*words, "object"])
