"""Finding what a phrase names: detectors propose, other models settle a doubt, and weights decide."""

from dataclasses import replace

import numpy as np

from visprog import Context, Image, Object, Objects, StepError

from .boxes import Proposals, detected, scored
from .judging import WORTH_A_LOOK, kind_probabilities, matches
from .layout import tuning
from .phrases import read_phrase
from .presence import chance_asked, chance_seen, verified
from .proposals import new_among, seen_things, things
from .senses import Sense
from .taught import find_taught
from .tiles import swept
from .vocabulary import ANYTHING, Noun, covers, read_noun, tidy
from .weighing import weigh

_PLAINLY_THERE = 0.7


def search(phrase: str, image: Image, context: Context) -> Objects:
    phrase = tidy(phrase)
    if not any(character.isalnum() for character in phrase):
        raise StepError('There is nothing to look for. Name it, as in find("cup").')
    found, modifiers = candidates(phrase, image, context)
    if modifiers:
        found = found if context.domain else found.plausible(WORTH_A_LOOK)
        found = found.judged(matches(found.candidates, modifiers, context))
    return found.with_candidates((replace(item, description=phrase) for item in found.candidates), phrase)


@Sense
def candidates(phrase: str, image: Image, context: Context) -> tuple[Objects, str]:
    """What fits the phrase's noun, and the words that are still to be judged."""
    words = phrase.split()
    for start in range(len(words)):
        if (taught := find_taught(" ".join(words[start:]), image, context)) is not None:
            return taught, " ".join(words[:start])
    in_domain = context.domain is not None and read_phrase(phrase, context.domain).is_of(context.domain)
    if in_domain or words[-1] in ANYTHING:
        return Objects(image, tuple(things(image, context))), phrase if in_domain else " ".join(words[:-1])
    classes = context.detector.vocabulary()
    if classes is None:
        return _detected("detector", phrase, None, image, context), ""
    noun = read_noun(phrase, classes)
    found = _by_class(noun, image, context) if noun.classes else _in_looks(noun.head, image, context)
    return found, noun.modifiers


def as_surroundings(objects: Objects, context: Context) -> Objects:
    """In a close-up, a table has no outline to find. If the VQA model sees one, the picture stands for it."""
    image, name = objects.image, objects.description
    if len(objects) or not 0 < len(name.split()) < 3 or context.domain or context.scene:
        return objects
    # One that was found, and then ruled out by a test or by a person, stays ruled out.
    if len(candidates(tidy(name), image, context)[0]):
        return objects
    if (chance := chance_asked(name, image, context)) < _PLAINLY_THERE:
        return objects
    note = f"No {name} was found, but the VQA model sees one. The whole picture stands for it."
    context.note(note, caveat=True)
    return objects.with_candidates([Object(image, image.box, name, chance)])


def _detected(
    role: str, phrase: str, classes: tuple[str, ...] | None, image: Image, context: Context
) -> Objects:
    """By a detector's `classes`, or with None by one that takes any phrase."""
    model = context.backend(role)

    def look(view: Image) -> list[Object]:
        (found,) = getattr(context, role).detect([view], () if classes else (phrase,))
        return detected(found, view, classes, model, bool(classes))

    found = swept(image, look, context)
    return replace(found, missed=_chance_missed(found, model))


def _by_class(noun: Noun, image: Image, context: Context) -> Objects:
    found = _detected("detector", noun.head, noun.classes, image, context)
    look_again = tuning(context).second_look and context.effort != "fast"
    if not noun.group:
        found = found.with_candidates(replace(item, label=noun.head) for item in found.candidates)
    elif look_again:  # the group may have members that are not among the detector's classes
        members = [
            item
            for item in seen_things(image, context)
            if covers(noun.head, item.label) and not read_noun(item.label, noun.classes).classes
        ]
        found = found.with_candidates([*found.candidates, *new_among(members, list(found))])
    if not len(found) and look_again:
        other = _in_looks(noun.head, image, context, found)
        if len(other):
            context.note(f"The detector found no {noun.head}. The open detector found what is shown.")
            return other | found if context.hiding else other
        found = replace(found, missed=0.0) | other
    if not noun.rivals:
        return found
    found = found.plausible(WORTH_A_LOOK)
    return found.judged(kind_probabilities(found.candidates, noun.head, noun.rivals, context))


def _in_looks(phrase: str, image: Image, context: Context, overlooked: Objects | None = None) -> Objects:
    """First whether there is one at all, and then which boxes are more of it.

    `overlooked` has the closed-set detector's candidates, if it knows the phrase and kept none.
    """
    model = context.backend("open_detector")
    (first,) = context.open_detector.look([image])
    if first is None:
        return _detected("open_detector", phrase, None, image, context)
    whole = Proposals.of(first, image, phrase, context)
    overall = verified(chance_seen(whole, overlooked, context), whole, context)

    def look(view: Image) -> list[Object]:
        seen = None if view is image else context.open_detector.look([view])[0]
        own = Proposals.of(seen, view, phrase, context) if seen else whole
        if not own.items:
            return []
        surest = whole if overall > 0.5 else own
        chance = overall if surest is whole else chance_seen(own, overlooked, context)
        chances = weigh("instances", own.instances(surest), model) * (1.0 if chance > 0.5 else chance)
        if surest is own:  # if there is one, it is the best box
            chances[0] = max(chance, chances[1:].max(initial=0.0))
        return scored(own.items, chances)

    found = swept(image, look, context)
    return replace(found, missed=_chance_missed(found, model), pooled=not len(found))


def _chance_missed(found: Objects, model: str) -> float:
    return float(weigh("missed", {"found": np.log1p(len(found))}, model))
