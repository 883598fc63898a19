"""Finding what a phrase names, by the best route that the models offer."""

from dataclasses import replace

import numpy as np

from visprog import Context, Image, Object, Objects, StepError

from . import oracle
from .detected import detected
from .judging import kind_probabilities, matches
from .matching import logit, sigmoid
from .open_vocabulary import find_by_matching
from .phrases import read_phrase
from .proposals import things
from .taught import find_taught
from .tuning import tuning
from .vocabulary import ANYTHING, Noun, contrasts_for, look_alikes, read_noun, tidy

_WORTH_A_LOOK = 0.1
_SECOND_LOOK = 0.8  # how sure VQA must be of an object that the detector, trained on its class, did not see
_DOUBT, _MOST_DOUBTFUL = 0.42, 10  # how far from even a score may be, and how many crops are worth the time
_FIT_WEIGHT, _FAIR_FIT = 0.45, -1.0  # in log odds
_MISSED_ALONE, _MISSED_EACH, _MISSED_MOST = 0.06, 0.05, 0.4  # the more there are, the likelier one is hidden


def search(phrase: str, image: Image, context: Context) -> Objects:
    phrase = tidy(phrase)
    if not any(character.isalnum() for character in phrase):
        raise StepError('There is nothing to look for. Name it, as in find("cup").')
    found = _search(phrase, image, context)
    return found.with_candidates(replace(item, description=phrase) for item in found.candidates)


def _search(phrase: str, image: Image, context: Context) -> Objects:
    if context.scene:
        return _narrowed(oracle.things(image, context.scene), phrase, phrase, context)
    words = phrase.split()
    for start in range(len(words)):
        if (taught := find_taught(" ".join(words[start:]), image, context)) is not None:
            return _narrowed(taught, " ".join(words[:start]), phrase, context)
    modifiers, _, head = phrase.rpartition(" ")
    in_domain = context.domain is not None and read_phrase(phrase, context.domain).is_of(context.domain)
    if in_domain or head in ANYTHING:
        everything = Objects(image, tuple(things(image, context)))
        return _narrowed(everything, phrase if in_domain else modifiers, phrase, context)
    classes = context.detector.vocabulary()
    if classes is None:
        (found,) = context.detector.detect([image], (phrase,))
        return _found(image, detected(found, image, None, closed=False), phrase)
    if noun := read_noun(phrase, classes):
        return _narrowed(_by_detector(noun, image, context), noun.modifiers, phrase, context)
    return _found(image, find_by_matching(phrase, image, context), phrase)


def _found(image: Image, items: list[Object], phrase: str) -> Objects:
    missed = min(_MISSED_ALONE + _MISSED_EACH * sum(item.kept for item in items), _MISSED_MOST)
    return Objects(image, tuple(items), phrase, missed)


def _by_detector(noun: Noun, image: Image, context: Context) -> Objects:
    (found,) = context.detector.detect([image])
    items = detected(found, image, noun.classes, look_alikes=look_alikes(noun.classes))
    if tuning(context).second_look:
        items = _looked_at_closely(items, context)
    objects = _found(
        image, items if noun.group else [replace(item, label=noun.head) for item in items], noun.head
    )
    if not len(objects) and tuning(context).second_look:
        matched = _found(image, find_by_matching(noun.head, image, context, _SECOND_LOOK), noun.head)
        if len(matched):
            context.note(f"The detector found no {noun.head}; the matcher found what is shown.")
            return matched | objects
    if not noun.rivals:
        return objects
    objects = objects.plausible(_WORTH_A_LOOK)
    return objects.judged(kind_probabilities(objects.candidates, noun.head, noun.rivals, context))


def _looked_at_closely(items: list[Object], context: Context) -> list[Object]:
    """The detector's doubtful candidates, with the matcher's opinion of each one's crop added."""
    doubtful = [item for item in items if abs(item.score - 0.5) < _DOUBT]
    revised = {}
    for item in sorted(doubtful, key=lambda item: abs(item.score - 0.5))[:_MOST_DOUBTFUL]:
        (fit,) = kind_probabilities([item], item.label, contrasts_for(item.label), context)
        opinion = _FIT_WEIGHT * (float(np.clip(logit(fit), -6, 4)) - _FAIR_FIT)
        score = float(sigmoid(logit(item.score) + opinion))
        revised[item.id] = replace(item, score=score, kept=score > 0.5)
    return [revised.get(item.id, item) for item in items]


def _narrowed(objects: Objects, modifiers: str, phrase: str, context: Context) -> Objects:
    if not modifiers:
        return objects.with_candidates(objects.candidates, phrase)
    objects = objects if context.domain else objects.plausible(_WORTH_A_LOOK)
    return objects.judged(matches(objects.candidates, modifiers, context), phrase)
