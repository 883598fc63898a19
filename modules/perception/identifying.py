"""What an object is called, and what its attributes are."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from visprog import Context, Object, Query, Scalar, Uncertain, canonical

from .attributes import appearances
from .crops import with_margin
from .finding import search
from .proposals import things
from .senses import Sense
from .vocabulary import ANYTHING, covers, tidy
from .weighing import Evidence, weigh

Answers = dict[str, float]

_ANSWERS = 5  # how many the VQA model gives to a question
_UNSAID = 0.01  # the probability of one that it did not give
_NAMING = ("kind", "type", "name", "species")


def subject_of(item: Object, context: Context) -> str:
    """Words that tell the object from all others in its picture, or "" if there are none."""
    if context.domain or not item.description:
        return ""
    alone = _is_placed(item) or len(search(item.description, item.image, context)) < 2
    return item.description if alone else ""


def _is_placed(item: Object) -> bool:
    """Whether it was picked out by its relation to another, as "thing left of the cup" was."""
    return " the " in item.description


@Sense
def attribute_values(items: Sequence[Object], attribute: str, context: Context) -> list[Uncertain[str]]:
    """The likeliest values of an attribute for each object."""
    if context.domain and (known := context.domain.attribute(attribute)):
        looks = appearances(items, context.domain, context)
        return [Uncertain.best(look.values[known.name]) for look in looks]
    if len(items) == 1 and (subject := subject_of(items[0], context)):
        return [_weighed(*answers_about(items[0], attribute, subject, context), context)]
    queries = [Query(with_margin(item), _question(attribute, item.label)) for item in items]
    return [merged(answers) for answers in context.vqa.answer(queries, _ANSWERS)]


def identify(item: Object, context: Context) -> Uncertain[str]:
    attributes = context.domain.attributes if context.domain else ()
    if noun := next((attribute.name for attribute in attributes if attribute.noun), None):
        return attribute_values([item], noun, context)[0]
    sought = item.label not in ANYTHING and f" {item.label} " in f" {item.description} "
    if sought and not _is_placed(item):  # of "the red car or the blue car", the answer is not "car"
        return Uncertain.of(item.description if item.description.endswith(f" {item.label}") else item.label)
    if not item.description or (sought and " or " in item.description):
        return Uncertain.of(item.label)
    # Whoever asks for the name of "the utensil left of the cup" knows already that it is a utensil.
    return unknown_name(item, context)


@Sense
def unknown_name(item: Object, context: Context) -> Uncertain[str]:
    """Of an object that was not sought by its name."""
    subject = subject_of(item, context)
    if not subject and item.label not in ANYTHING:  # on a crop alone, the VQA model often names the room
        return Uncertain.of(item.label)
    return _weighed(*answers_about(item, "name", subject, context), context)


def answers_about(item: Object, attribute: str, subject: str, context: Context) -> tuple[list[str], Evidence]:
    """What the object's crop, the whole picture and the detectors suggest, with the evidence for each."""
    queries = [Query(with_margin(item), _question(attribute, item.label))]
    queries += [Query(item.image, _question(attribute, subject, whole=True))] if subject else []
    said = [dict(merged(answers).distribution) for answers in context.vqa.answer(queries, _ANSWERS)]
    for query, answers in zip(queries, said, strict=True):
        rows: list[dict[str, Scalar]] = [
            {"answer": answer, "probability": round(p, 2)} for answer, p in answers.items()
        ]
        context.tabulate(
            f"{'The whole picture' if query.image is item.image else 'Its crop'}: {query.question}", rows
        )
    own = [item.label] if attribute == "name" and item.label not in (*ANYTHING, *subject.split()[:2]) else []
    names = list({canonical(name): name for name in (*own, *said[0], *said[-1])}.values())
    if attribute == "name":  # asked what is beside a door, the VQA model is apt to say "door"
        names = [
            name for name in names if name in own or not f" {subject}".endswith(f" {tidy(name)}")
        ] or names
    shown = {each.label for each in things(item.image, context) if each.kept} if attribute == "name" else ()

    def logarithms(answers: Answers) -> np.ndarray:
        chances = {canonical(answer): p for answer, p in answers.items()}
        return np.log([chances.get(canonical(name), 0.0) + _UNSAID for name in names])

    def is_among(labels: Sequence[str]) -> np.ndarray:
        return np.array([any(covers(tidy(label), tidy(name)) for label in labels) for name in names])

    return names, {
        "close": logarithms(said[0]),
        "whole": logarithms(said[-1]),
        "label": is_among(own) * item.score,
        "shown": is_among(list(shown)) * 1.0,
    }


def _weighed(names: list[str], evidence: Evidence, context: Context) -> Uncertain[str]:
    chances = weigh("answers", evidence, context.backend("vqa"))
    return Uncertain.best(dict(zip(names, chances / max(chances.sum(), 1.0), strict=True)))


def _question(attribute: str, subject: str, whole: bool = False) -> str:
    if attribute.lower() not in _NAMING:
        return f"What {attribute} is the {subject}?"
    if whole:
        first, _, place = subject.partition(" ")
        return f"What is {place}?" if first in ANYTHING and place else f"What kind of {subject} is it?"
    return (
        "What is this?" if subject in ANYTHING or attribute == "name" else f"What kind of {subject} is this?"
    )


def merged(answers: Answers) -> Uncertain[str]:
    """Answers that mean the same ("2" and "two") count as one, under the likelier spelling."""
    spelling: dict[str, str] = {}
    total: Answers = defaultdict(float)
    for answer, p in answers.items():
        name = spelling.setdefault(canonical(answer), answer)
        total[name] = min(total[name] + p, 1.0)
    return Uncertain.best(total or {"": 0.0})
