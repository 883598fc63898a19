"""Putting a picture into words, and checking words against a picture."""

import math
import re
from collections import Counter

from visprog import (
    Box,
    Context,
    Image,
    Object,
    Objects,
    Query,
    StepError,
    Uncertain,
    module,
    plural,
    with_article,
)

from .changes import changed_parts
from .perception import search
from .perception.crops import with_margin
from .places import locate

_REQUEST = "Give a short caption for this image."
_MOST_TOKENS, _MOST_SENTENCES = 56, 2
_PREAMBLE = re.compile(r"in (this|the) (image|picture|photo),? (we|i) can see\b", re.IGNORECASE)
_MOST_CHANGES = 5


@module(replay=True, kind="measure", says="description of {target}")
def describe(target: Image | Object, context: Context) -> Uncertain[str]:
    """A sentence or two on what it shows.

    Its probability is the model's for an average word of it, as no one wording is likely.
    """
    (reply,) = context.vlm.write([Query(_view(target), _REQUEST)], _MOST_TOKENS)
    for note in reply.notes:
        context.note(note)
    sentences = re.split(r"(?<=[.!?])\s+", _PREAMBLE.sub("It shows", " ".join(reply.text.split())))
    if reply.truncated and not sentences[-1].endswith((".", "!", "?")):
        sentences = sentences[:-1] or [f"{sentences[0]}..."]
    if not sentences[0]:
        raise StepError("The VLM wrote no description. Choose another with --model vlm=NAME.")
    typical = 0.5 if reply.probability is None else reply.probability ** (1 / len(reply.text.split()))
    return Uncertain.best({" ".join(sentences[:_MOST_SENTENCES]): typical})


@module(
    replay=True,
    says="{target} {value:shows|does not show} {description!r}",
    step="check whether {target} shows {description!r}",
)
def shows(target: Image | Object, description: str, context: Context) -> Uncertain[bool]:
    """Whether it shows what a phrase or a statement says."""
    if not any(character.isalnum() for character in description):
        raise StepError('There is nothing to check. Describe it, as in shows(image, "it is raining").')
    question = f'Is this true of the picture? "{description.strip().rstrip(".")}"'
    (shares,) = context.vlm.choose([Query(_view(target), question)], ("yes", "no"))
    return Uncertain.truth(shares["yes"])


@module(replay=True, kind="measure", says="difference between {first} and {second}")
def differences(first: Image, second: Image, context: Context) -> Uncertain[str]:
    """What differs between two pictures.

    Two takes of one scene are compared place by place; others by their descriptions and their objects.
    """
    if first.digest == second.digest:
        return Uncertain.of("They are the same picture.")
    parts = changed_parts(first, second)
    if parts is None:
        told = _between_scenes(first, second, context)
    elif not parts:
        told = [Uncertain.of("They show the same scene, and no part of it differs noticeably.")]
    else:
        told = [_change(first, second, *boxes, context) for boxes in parts[:_MOST_CHANGES]]
        if more := len(parts[_MOST_CHANGES:]):
            told.append(Uncertain.of(f"Smaller parts that differ too: {more}."))
    text = " ".join(dict.fromkeys(sentence.value for sentence in told))
    return Uncertain.best({text: min(sentence.probability for sentence in told)})


def _change(first: Image, second: Image, before: Box, after: Box, context: Context) -> Uncertain[str]:
    items = Object(first, before), Object(second, after)
    place = locate(Objects(first, items[:1])).capitalize()

    def ask(question: str) -> tuple[str, str, float]:
        found = context.vqa.answer([Query(with_margin(item), question) for item in items])
        a, b = (Uncertain.best(answers or {"nothing": 0.0}) for answers in found)
        return a.value, b.value, math.sqrt(a.probability * b.probability)

    thing, other, p = ask("What is this?")
    if thing != other:
        return Uncertain.best({f"{place}: {thing} in the first, {other} in the second.": p})
    color, other, q = ask(f"What color is the {thing}?")
    if color != other:
        return Uncertain.best({f"{place}, the {thing} is {color} in the first and {other} in the second.": q})
    return Uncertain.best({f"{place}, the {thing} looks different.": p})


def _between_scenes(first: Image, second: Image, context: Context) -> list[Uncertain[str]]:
    told = [
        describe(first, context).map("First: {}".format),
        describe(second, context).map("Second: {}".format),
    ]
    here, there = (Counter(search("thing", image, context).labels) for image in (first, second))
    for which, own, other in (("first", here, there), ("second", there, here)):
        only = [
            with_article(k) if n == 1 else f"{n} {plural(k)}" for k, n in own.most_common() if not other[k]
        ]
        if only:
            told.append(Uncertain.of(f"Found only in the {which}: {', '.join(only[:_MOST_CHANGES])}."))
    unequal = [kind for kind in here if 0 < there[kind] != here[kind]][:_MOST_CHANGES]
    counts = (f"{plural(k).capitalize()}: {here[k]} in the first, {there[k]} in the second." for k in unequal)
    return [*told, *map(Uncertain.of, counts)]


def _view(target: Image | Object) -> Image:
    return target if isinstance(target, Image) else with_margin(target)
