"""Judging objects that have been found: whether they fit a phrase, and what their attributes are."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visprog import Context, Domain, Image, Object, Objects, Query, logit, softmax

from .attributes import appearances
from .crops import apart, logits, squared, view_of, with_margin
from .phrases import read_phrase
from .senses import Sense
from .taught import match_taught
from .vocabulary import (
    ANYTHING,
    attribute_of,
    covers,
    indefinite,
    is_noun,
    rival_values,
    standard_value,
    tidy,
)
from .weighing import weigh

WORTH_A_LOOK = 0.15  # a candidate less probable than this is not put to a model
# The VQA model is asked too when a probability is this near to 0.5.
DOUBT = {"fast": 0.0, "normal": 0.35, "thorough": 0.49}
_FINALISTS = 4
_SURROUNDINGS = 1.8  # how much wider than an object the view is in which its neighbours show


def worth_judging(objects: Objects, context: Context) -> Objects:
    """In a domain every candidate is, as the matcher has already seen them all."""
    return objects if context.domain else objects.plausible(WORTH_A_LOOK)


@Sense
def matches(items: Sequence[Object], phrase: str, context: Context, *, verify: bool = False) -> list[float]:
    """The probability that each object fits a phrase of adjectives, a noun or both.

    With `verify`, the VQA model is asked even when the matcher is sure.
    """
    if (taught := match_taught(items, tidy(phrase), context, matches)) is not None:
        return taught
    return read_phrase(phrase, context.domain).chances(lambda words: _fit(items, words, context, verify))


@Sense
def answers_yes(objects: Objects, question: str, context: Context) -> Objects:
    """Each is shown alone, with the others greyed out."""
    queries = [Query(apart(item, with_margin(item), list(objects)), question) for item in objects.candidates]
    return replace(objects.judged(chances_of_yes(queries, context)), pooled=True)


@Sense
def best_described(items: Sequence[Object], description: str, context: Context) -> np.ndarray:
    """The matcher ranks them, alone and in their surroundings, and the VQA model looks at the best few."""
    views = [squared(item, grow) for grow in (1.15, _SURROUNDINGS) for item in items]
    scores = logits(views, [description], context, ("{}",)).reshape(2, -1).mean(0)
    finalists = np.argsort(-scores)[:_FINALISTS]
    queries = [Query(with_margin(items[n]), f"Is this {description}?") for n in finalists]
    opinions = logit(chances_of_yes(queries, context))
    scores[finalists] += opinions - opinions.min()
    return softmax(scores / 2)  # the two models see the same pixels, so their evidence is averaged


@Sense
def option_chances(
    target: Image | Object, question: str, options: tuple[str, ...], context: Context
) -> dict[str, float]:
    return context.vqa.choose([Query(view_of(target), question)], options)[0]


def kind_probabilities(
    items: Sequence[Object], kind: str, rivals: Sequence[str], context: Context
) -> list[float]:
    return softmax(logits([squared(item) for item in items], [kind, *rivals], context))[:, 0].tolist()


def chances_of_yes(queries: Sequence[Query], context: Context) -> np.ndarray:
    return np.array([answer["yes"] for answer in context.vqa.choose(queries, ("yes", "no"))])


def _fit(items: Sequence[Object], phrase: str, context: Context, verify: bool) -> np.ndarray:
    named, rest = context.domain.read(phrase) if context.domain else ([], phrase.split())
    fits = np.ones(len(items))
    if context.domain and named and items:
        fits *= _domain_values(items, named, context.domain, context)
    rest = [word for word in rest if tidy(word) not in ANYTHING]
    return fits * [_described(item, rest, context, verify) for item in items] if rest else fits


def _described(item: Object, words: list[str], context: Context, verify: bool) -> float:
    """The matcher judges common attributes. The VQA model judges a doubt, and all other words."""
    values = [word for word in words if rival_values(word)]
    other = " ".join(word for word in words if word not in values)
    if other and covers(tidy(other), tidy(item.label)):  # it was found under this very noun
        words, other = values, ""
    if not words:
        return 1.0
    evidence = {"matcher": matcher_margin(item, values, context)}
    chance = float(weigh("fits", evidence, context.backend("matcher")))
    if other or verify or abs(chance - 0.5) < DOUBT[context.effort]:
        question, yes = asked_if_it_is(item, words, context)
        chance = float(weigh("matches", evidence | {"asked": float(logit(yes))}, context.backend("vqa")))
        if verify:
            context.tabulate("What the VQA model said", [{"question": question, "yes": round(yes, 2)}])
    for said in filter(None, (*values, other)) if chance > 0.5 else ():
        context.observe(item, attribute_of(said), said, chance)
    return chance


def matcher_margin(item: Object, values: Sequence[str], context: Context) -> float:
    """How far the weakest of the values is ahead of its rivals. A thing may well be black and white."""
    margins, wanted = [], set(map(standard_value, values))
    for value in values:
        rivals = [rival for rival in rival_values(value) if rival not in wanted]
        (scores,) = logits([squared(item)], [f"{word} {item.label}" for word in (value, *rivals)], context)
        margins.append(scores[0] - scores[1:].max() if rivals else 0.0)
    return float(min(margins, default=0.0))


def asked_if_it_is(item: Object, words: Sequence[str], context: Context) -> tuple[str, float]:
    """The question that is put to the VQA model on the object's crop, and the probability of a yes."""
    text = " ".join(words)
    if is_noun(tidy(text), context.detector.vocabulary() or ()):
        question = f"Is this {indefinite(tidy(text))}?"
    else:
        several = rival_values(words[0]) and any(map(rival_values, words[1:]))
        question = f"Is the {item.label} {' and '.join(words) if several else text}?"
    return question, float(chances_of_yes([Query(with_margin(item), question)], context)[0])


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
