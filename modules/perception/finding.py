"""Finding what a phrase names: detectors propose, the VQA model settles a doubt, and weights decide."""

from dataclasses import replace

import numpy as np

from visprog import Context, Image, Object, Objects, Query, StepError, logit, sigmoid

from .boxes import Proposals, detected, scored
from .judging import WORTH_A_LOOK, chances_of_yes, kind_probabilities, matches
from .layout import tuning
from .phrases import read_phrase
from .proposals import new_among, seen_things, things
from .senses import Sense
from .taught import find_taught
from .tiles import swept
from .vocabulary import ANYTHING, Noun, covers, indefinite, read_noun, tidy
from .weighing import weigh

# The VQA model is asked whether a thing is there when its probability is between these.
DOUBTFUL = {"fast": (0.5, 0.5), "normal": (0.4, 0.95), "thorough": (0.01, 0.99)}
# Taken off the log odds then. The weights suit a thing that is often there, and in a folder most are rare.
_RARITY = 0.8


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

    def presence(own: Proposals) -> float:
        chance = weigh("presence", own.presence(), model) if own.items else 0.0
        if own.items and overlooked is not None:
            chance = weigh("overlooked", overlooked_evidence(float(chance), overlooked), model)
        return float(chance)

    overall = _verified(presence(whole), phrase, image, context)

    def look(view: Image) -> list[Object]:
        seen = None if view is image else context.open_detector.look([view])[0]
        own = Proposals.of(seen, view, phrase, context) if seen else whole
        if not own.items:
            return []
        surest, chance = (whole, overall) if view is image or overall > 0.5 else (own, presence(own))
        chances = weigh("instances", own.instances(surest), model) * (1.0 if chance > 0.5 else chance)
        if surest is own:  # if there is one, it is the best box
            chances[0] = max(chance, chances[1:].max(initial=0.0))
        return scored(own.items, chances)

    found = swept(image, look, context)
    return replace(found, missed=_chance_missed(found, model), pooled=not len(found))


def _chance_missed(found: Objects, model: str) -> float:
    return float(weigh("missed", {"found": np.log1p(len(found))}, model))


def overlooked_evidence(chance: float, candidates: Objects) -> dict[str, float]:
    best = max([0.01, *(item.score for item in candidates.candidates)])
    return {"seen": float(logit(chance)), "detector": float(logit(best))}


def _verified(chance: float, phrase: str, image: Image, context: Context) -> float:
    low, high = DOUBTFUL[context.effort]
    if context.hiding and low < high:  # a miss would leak, so fainter signs are followed up
        low = min(low, WORTH_A_LOOK)
    if not low < chance < high:
        return chance
    asked = chance_present(phrase, image, context)
    evidence = {"seen": logit(chance), "asked": logit(asked)}
    verified = float(weigh("verified", evidence, context.backend("open_detector")))
    verified = max(chance, verified) if context.hiding else float(sigmoid(logit(verified) - _RARITY))
    chances = {"open detector": chance, "VQA model": asked, "both": verified}
    context.tabulate(f"Is there {indefinite(phrase)}?", [{who: round(p, 2) for who, p in chances.items()}])
    return verified


def chance_present(phrase: str, image: Image, context: Context) -> float:
    return float(chances_of_yes([Query(image, f"Is there {indefinite(phrase)} in the picture?")], context)[0])
