"""Judging objects that have been found: their attributes, and the relations between them."""

import math
from collections.abc import Sequence

import numpy as np

from visprog import Context, Domain, Object, Query, with_article

from . import oracle
from .attributes import appearances
from .crops import squared, with_margin
from .matching import logits, sigmoid, softmax
from .vocabulary import ANYTHING, attribute_of, contrasts_for, is_noun, rival_values, tidy

_TOUCHING = 0.05  # of the smaller object's size
_ALTERNATIVES = 3
_AFTER_THE_NOUN = ("with", "without", "in", "on", "made")
_SECOND_COLOUR = 1.0  # a thing is "red" when red is nearly its best colour, as many have two


def matches(items: Sequence[Object], phrase: str, context: Context) -> list[float]:
    """The probability that each object fits a phrase of adjectives, a noun or both."""
    if context.scene:
        return [oracle.matches(context.scene, item, phrase, context) for item in items]
    named, rest = context.domain.read(phrase) if context.domain else ([], phrase.lower().split())
    fits = np.ones(len(items))
    if context.domain and named and items:
        fits *= _domain_values(items, named, context.domain, context)
    other = [word for word in rest if tidy(word) not in ANYTHING and not rival_values(word)]
    for word in rest:
        if rival_values(word):
            fits *= _described(items, word, rival_values(word), context)
    if other and is_noun(text := tidy(" ".join(other))):
        fits *= kind_probabilities(items, text, contrasts_for(text), context)
    elif other:
        fits *= _described(items, " ".join(other), (), context)
    return fits.tolist()


def kind_probabilities(
    items: Sequence[Object], kind: str, rivals: Sequence[str], context: Context
) -> list[float]:
    return softmax(logits([squared(item) for item in items], [kind, *rivals], context))[:, 0].tolist()


def attribute_values(items: Sequence[Object], attribute: str, context: Context) -> list[dict[str, float]]:
    """The likeliest values of an attribute for each object."""
    if context.scene:
        return [{oracle.attribute(context.scene, item, attribute): 1.0} for item in items]
    if context.domain and (known := context.domain.attribute(attribute)):
        return [look.values[known.name] for look in appearances(items, context.domain, context)]

    def question(item: Object) -> str:
        if attribute.lower() in ("kind", "type", "name", "species"):
            return "What is this?"
        return f"What {attribute} is the {item.label}?"

    return context.vqa.answer([Query(with_margin(item), question(item)) for item in items], _ALTERNATIVES)


def relation_holds(pairs: Sequence[tuple[Object, Object]], phrase: str, context: Context) -> list[float]:
    if context.scene:
        return [oracle.holds(context.scene, a, phrase, b) or 0.0 for a, b in pairs]
    close = [
        (a, b)
        for a, b in pairs
        if a.image.frame == b.image.frame
        and a.box.gap(b.box) <= _TOUCHING * math.sqrt(min(a.box.area, b.box.area))
    ]
    queries = [
        Query(
            a.image.crop((a.box | b.box).scaled(1.1)), f"Is the {a.label} {phrase} {with_article(b.label)}?"
        )
        for a, b in close
    ]
    judged = dict(zip(close, context.vqa.choose(queries, ("yes", "no")), strict=True))
    return [judged[pair]["yes"] if pair in judged else 0.001 for pair in pairs]


def _domain_values(
    items: Sequence[Object], named: list[tuple[str, str]], domain: Domain, context: Context
) -> list[float]:
    fits = []
    for item, look in zip(items, appearances(items, domain, context), strict=True):
        p = math.prod(max(look.values[name][value], 1e-3) for name, value in named)
        # An object has one value of each attribute, so the verdict must agree with what `query` would say.
        agrees = all(look.best(name) == value for name, value in named)
        fits.append(max(p, 0.51) if agrees else min(p, 0.49))
        for name, value in named if agrees else ():
            context.observe(item, name, value, look.values[name][value])
    return fits


def _described(items: Sequence[Object], words: str, rivals: Sequence[str], context: Context) -> list[float]:
    """Against the attribute's other values when they are known, and otherwise against the bare noun."""
    first, fits = words.split()[0], []
    after = first.endswith("ing") or first in _AFTER_THE_NOUN
    for item in items:
        own = f"{item.label} {words}" if after and not rivals else f"{words} {item.label}"
        others = [f"{rival} {item.label}" for rival in rivals] or [item.label]
        (scores,) = logits([squared(item)], [own, *others], context)
        fits.append(float(sigmoid(scores[0] - scores[1:].max() + (_SECOND_COLOUR if len(rivals) > 5 else 0))))
        if fits[-1] > 0.5:
            context.observe(item, attribute_of(words), words, fits[-1])
    return fits
