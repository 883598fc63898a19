"""Asking about images and objects, and keeping the objects that fit."""

from collections import defaultdict

from visprog import (
    Context,
    Image,
    InputError,
    Object,
    Objects,
    Query,
    StepError,
    Uncertain,
    canonical,
    module,
)

from .perception import attribute_values, matches, relation_holds
from .perception.crops import with_margin

_WORTH_A_LOOK = 0.15  # a candidate less probable than this is not put to a model
_ALTERNATIVES = 3


@module(replay=True, kind="question")
def ask(target: Image | Object, question: str, context: Context) -> Uncertain[str]:
    """A short answer about an image or one object."""
    (answers,) = context.vqa.answer([Query(_view(target), question)], _ALTERNATIVES)
    return _merged(answers)


@module(replay=True, kind="question")
def choose(target: Image | Object, question: str, options: list[str], context: Context) -> Uncertain[str]:
    """The option that answers the question best."""
    if not options:
        raise StepError('There is nothing to choose from. Give the options, as in ["open", "closed"].')
    (shares,) = context.vqa.choose([Query(_view(target), question)], tuple(dict.fromkeys(map(str, options))))
    return Uncertain.best(shares)


@module(replay=True, kind="attribute")
def query(attribute: str, target: Image | Object, context: Context) -> Uncertain[str]:
    """Its color, material, shape, size, kind or any other attribute."""
    item = target if isinstance(target, Object) else Object(target, target.box, "picture")
    (values,) = attribute_values([item], attribute, context)
    result = _merged(values)
    context.observe(item, attribute, result.value, result.probability)
    return result


@module(replay=True, kind="likeness")
def same(attribute: str, objects: Objects, anchor: Object, context: Context) -> Objects:
    """The others that share the anchor's attribute."""
    objects = objects if context.domain else objects.plausible(_WORTH_A_LOOK)
    items = [anchor, *objects.candidates]
    wanted, *others = values = [_merged(found) for found in attribute_values(items, attribute, context)]
    for item, value in zip(items, values, strict=True):
        context.observe(item, attribute, value.value, value.probability)

    def probability(item: Object, value: Uncertain[str]) -> float:
        if item.is_same(anchor):
            return 0.0
        p = sum(q * value.distribution.get(outcome, 0.0) for outcome, q in wanted.distribution.items())
        return max(p, 0.51) if value.value == wanted.value else min(p, 0.49)  # agrees with `query`

    description = f"{objects.description} with the {attribute} of the {anchor.label}"
    return objects.judged(map(probability, objects.candidates, others), description)


@module(name="filter", replay=True, kind="match")
def filter_(objects: Objects, phrase: str, context: Context) -> Objects:
    """Those that match a phrase."""
    objects = objects if context.domain else objects.plausible(_WORTH_A_LOOK)
    return objects.judged(
        matches(objects.candidates, phrase, context), f"{objects.description} that is {phrase}"
    )


@module(replay=True, kind="question")
def where(objects: Objects, question: str, context: Context) -> Objects:
    """Those for which the answer to a yes/no question is yes.

    The question is put to the VQA model on each object's own crop.
    """
    objects = objects.plausible(_WORTH_A_LOOK)
    answers = context.vqa.choose([Query(_view(item), question) for item in objects.candidates], ("yes", "no"))
    return objects.judged(answer["yes"] for answer in answers)


@module(replay=True, kind="relation", says="{phrase}")
def related(objects: Objects, phrase: str, others: Objects, context: Context) -> Objects:
    """Those that are "holding", "wearing", "on", ... any of the others.

    Geometry proposes the pairs that touch, and the VQA model judges each on a crop around both.
    """
    objects, others = objects.plausible(_WORTH_A_LOOK), others.plausible(_WORTH_A_LOOK)
    pairs = [(a, b) for a in objects.candidates for b in others.candidates if not a.is_same(b)]
    best: dict[str, float] = defaultdict(float)
    for (a, b), p in zip(pairs, relation_holds(pairs, phrase, context), strict=True):
        if p > 0.5 and a.kept and b.kept:
            context.relate(a, phrase, b, p)
            best[a.id] = max(best[a.id], p * b.score, 0.51)
        else:
            best[a.id] = max(best[a.id], min(p * b.score, 0.49))
    description = f"{objects.description} {phrase} the {others.description}"
    return objects.judged((best[item.id] for item in objects.candidates), description)


@module(replay=True, kind="refusal", step="decline a request that is not about the picture")
def decline() -> str:
    """For general knowledge, small talk and all else that needs no picture."""
    raise InputError(
        'That is not a question about the image. Ask about what it shows, as in "What is on the table?"'
    )


def _view(target: Image | Object) -> Image:
    return target if isinstance(target, Image) else with_margin(target)


def _merged(answers: dict[str, float]) -> Uncertain[str]:
    """The first answer, with the probability of others that mean the same ("2" and "two")."""
    spelling: dict[str, str] = {}
    merged: dict[str, float] = defaultdict(float)
    for answer, p in answers.items():
        name = spelling.setdefault(canonical(answer), answer)
        merged[name] = min(merged[name] + p, 1.0)
    return Uncertain.best(merged or {"": 0.0})
