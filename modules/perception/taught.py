"""Where concepts that a user has taught take the place of the pretrained models."""

from collections.abc import Callable, Sequence

import numpy as np

from visprog import Concept, Context, Image, Object, Objects, StepError

Judge = Callable[[Sequence[Object], str, Context], list[float]]


def find_taught(phrase: str, image: Image, context: Context) -> Objects | None:
    """None when no object was taught under that name."""
    if not (kinds := context.concepts.kinds_of(phrase)):
        return None
    _using(kinds, context)
    return context.concepts.find(phrase, image, context)


def match_taught(items: Sequence[Object], phrase: str, context: Context, judge: Judge) -> list[float] | None:
    """The probability that each object fits; None when the phrase holds no taught name.

    `judge` is given the words that are left over, as "white" is in "white damaged".
    """
    concepts = context.concepts
    if not (concepts and items):
        return None
    # Asked of a stall, "empty" is the taught "empty stall".
    whole = f"{phrase} {items[0].description}"
    mention = concepts.mentioned(whole if phrase not in concepts and whole in concepts else phrase)
    if mention is None:
        return None
    _using(concepts.kinds_of(mention.name) or [concepts[mention.name]], context)
    fits = np.array(concepts.match(mention.name, items, context))
    fits = 1 - fits if mention.denied else fits
    return (fits * judge(items, mention.rest, context) if mention.rest else fits).tolist()


def _using(concepts: Sequence[Concept], context: Context) -> None:
    for concept in concepts:
        for role, taught_on in concept.models.items():
            if taught_on != (model := context.backend(role)):
                raise StepError(
                    f'"{concept.name}" was taught on {taught_on or "another model"}, not '
                    f"{model or 'this one'}. Choose that model with --model {role}=..., or teach it again."
                )
        context.note(concept.origin, caveat=True)
