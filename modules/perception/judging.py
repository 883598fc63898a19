"""Judging objects that have been found: whether they fit a phrase, and what their attributes are."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from visprog import Context, Domain, Object, Objects, Query, Uncertain, canonical

from . import oracle
from .attributes import appearances
from .crops import squared, with_margin
from .matching import logits, sigmoid, softmax
from .phrases import read_phrase
from .taught import match_taught
from .vocabulary import ANYTHING, attribute_of, contrasts_for, covers, is_noun, rival_values, tidy

ALTERNATIVES = 3  # how many answers the vision model gives to a question
_WORTH_A_LOOK = 0.15  # a candidate less probable than this is not put to a model
_AFTER_THE_NOUN = ("with", "without", "in", "on", "made")
_SECOND_COLOUR = 1.0  # a thing is "red" when red is nearly its best colour, as many have two


def worth_judging(objects: Objects, context: Context) -> Objects:
    """In a domain every candidate is, as the matcher has already seen them all."""
    return objects if context.domain else objects.plausible(_WORTH_A_LOOK)


def matches(items: Sequence[Object], phrase: str, context: Context) -> list[float]:
    """The probability that each object fits a phrase of adjectives, a noun or both."""
    if not context.scene and (taught := match_taught(items, tidy(phrase), context, matches)) is not None:
        return taught
    wanted = read_phrase(phrase, context.domain)
    fits = np.ones(len(items))
    if wanted.words:
        fits *= _fit(items, wanted.words, context)
    for word in wanted.denied:
        fits *= 1 - _fit(items, word, context)
    for choice in wanted.choices:
        fits *= np.minimum(sum(_fit(items, word, context) for word in choice), 1.0)
    return fits.tolist()


def kind_probabilities(
    items: Sequence[Object], kind: str, rivals: Sequence[str], context: Context
) -> list[float]:
    return softmax(logits([squared(item) for item in items], [kind, *rivals], context))[:, 0].tolist()


def attribute_values(items: Sequence[Object], attribute: str, context: Context) -> list[Uncertain[str]]:
    """The likeliest values of an attribute for each object."""
    if context.scene:
        return [Uncertain.of(oracle.attribute(context.scene, item, attribute)) for item in items]
    if context.domain and (known := context.domain.attribute(attribute)):
        return [
            Uncertain.best(look.values[known.name]) for look in appearances(items, context.domain, context)
        ]
    queries = [Query(with_margin(item), attribute_question(attribute, item.label)) for item in items]
    return [merged(answers) for answers in context.vqa.answer(queries, ALTERNATIVES)]


def attribute_question(attribute: str, subject: str) -> str:
    if attribute.lower() in ("kind", "type", "name", "species"):
        return (
            "What is this?"
            if subject in ANYTHING or attribute == "name"
            else f"What kind of {subject} is this?"
        )
    return f"What {attribute} is the {subject}?"


def merged(*opinions: Mapping[str, float], weights: Sequence[float] = (1.0,)) -> Uncertain[str]:
    """The weighted sum of some sets of answers. Those that mean the same ("2" and "two") count as one."""
    spelling: dict[str, str] = {}
    total: dict[str, float] = defaultdict(float)
    for answers, weight in zip(opinions, weights, strict=True):
        for answer, p in answers.items():
            name = spelling.setdefault(canonical(answer), answer)
            total[name] = min(total[name] + weight * p, 1.0)
    return Uncertain.best(total or {"": 0.0})


def _fit(items: Sequence[Object], phrase: str, context: Context) -> np.ndarray:
    if context.scene:
        return np.array([oracle.matches(context.scene, item, phrase, context) for item in items])
    named, rest = context.domain.read(phrase) if context.domain else ([], phrase.split())
    fits = np.ones(len(items))
    if context.domain and named and items:
        fits *= _domain_values(items, named, context.domain, context)
    other = [word for word in rest if tidy(word) not in ANYTHING and not rival_values(word)]
    for word in rest:
        if rival_values(word):
            fits *= _described(items, word, rival_values(word), context)
    if other and is_noun(text := tidy(" ".join(other))):
        # One that was found under this very noun, or as a kind of it, is not judged a second time.
        unsettled = [n for n, item in enumerate(items) if not covers(text, tidy(item.label))]
        if unsettled:
            fits[unsettled] *= kind_probabilities(
                [items[n] for n in unsettled], text, contrasts_for(text), context
            )
    elif other:
        fits *= _described(items, " ".join(other), (), context)
    return fits


def _domain_values(
    items: Sequence[Object], named: list[tuple[str, str]], domain: Domain, context: Context
) -> list[float]:
    """Each value is weighed against its strongest rival, so the verdict agrees with what `query` says."""
    fits = []
    for item, look in zip(items, appearances(items, domain, context), strict=True):
        chances = []
        for name, value in named:
            own = max(look.values[name][value], 1e-3)
            rival = max((p for other, p in look.values[name].items() if other != value), default=0.0)
            chances.append(own / (own + rival))
        agrees = min(chances) > 0.5
        fits.append(min(chances) if agrees else math.prod(chances))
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
