"""Finding what a phrase names, by the best route that the models offer."""

from collections.abc import Sequence
from dataclasses import replace

from visprog import Context, Image, Object, Objects, StepError

from . import oracle
from .calibration import Boxes, fitted
from .detected import chance_missed, detected
from .judging import kind_probabilities, matches
from .layout import tuning
from .open_vocabulary import find_by_matching, nested
from .phrases import read_phrase
from .proposals import things
from .taught import find_taught
from .tiles import swept
from .vocabulary import ANYTHING, Noun, is_headwear, is_part_of, look_alikes, read_noun, tidy
from .wearing import crown_box, wears

_WORTH_A_LOOK = 0.1
_SECOND_LOOK = 0.8  # how sure VQA must be of an object that the detector, trained on its class, did not see
_MOST_OWNERS = {"fast": 0, "normal": 3, "thorough": 12}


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
        return _detected(phrase, None, image, context)
    if noun := read_noun(phrase, classes):
        return _narrowed(_by_detector(noun, image, context), noun.modifiers, phrase, context)
    if is_headwear(phrase):
        return _on_heads(phrase, image, context)
    return _with_closer_look_at_owners(find_by_matching(phrase, image, context), classes, context)


def _on_heads(phrase: str, image: Image, context: Context) -> Objects:
    """A hat is too small for a region of its own in most photos, but its wearer is easy to find."""
    people = search("person", image, context).plausible(_WORTH_A_LOOK * 2)
    chances = wears(people.candidates, phrase, people.candidates, context)
    worn = people.with_candidates(
        (
            Object(image, crown_box(person, context), phrase, person.score * p, person.kept and p > 0.5)
            for person, p in zip(people.candidates, chances, strict=True)
        ),
        phrase,
    )
    if len(worn) and context.effort != "thorough":
        context.note(
            f"Only people's heads were searched. --effort thorough also finds a {phrase} that lies about."
        )
        return worn
    loose = find_by_matching(phrase, image, context)
    return worn.with_candidates([*worn.candidates, *_new_beside(loose, worn)])


def _with_closer_look_at_owners(found: Objects, classes: Sequence[str], context: Context) -> Objects:
    """A part, such as a wheel, is also sought within each owner that is too small to show it."""
    phrase, image, most = found.description, found.image, _MOST_OWNERS[context.effort]
    kinds = tuple(name for name in classes if is_part_of(phrase, tidy(name)))
    owners = _detected(phrase, kinds, image, context) if kinds and most else ()
    small = sorted((o for o in owners if o.box.area < image.box.area / 4), key=lambda o: -o.box.area)
    for owner in small[:most]:
        close = find_by_matching(phrase, owner.crop(1.2), context, least=0.5)
        parts = [replace(item, image=image) for item in _new_beside(close, found) if item.kept]
        found = found.with_candidates([*parts, *found.candidates])
    return replace(found, incomplete=found.incomplete or len(small) > most)


def _new_beside(objects: Objects, known: Objects) -> list[Object]:
    return [item for item in objects.candidates if not any(nested(item, other) for other in known)]


def _detected(phrase: str, classes: tuple[str, ...] | None, image: Image, context: Context) -> Objects:
    """By a detector's `classes`, or with None by one that takes any phrase."""
    fit = fitted(Boxes, context)

    def look(view: Image) -> list[Object]:
        (found,) = context.detector.detect([view], () if classes else (phrase,))
        return detected(found, view, classes, fit, bool(classes), look_alikes(classes or ()))

    sweep = swept(image, look, context)
    missed = chance_missed(sum(item.kept for item in sweep.items), fit)
    return Objects(image, tuple(sweep.items), phrase, missed, incomplete=sweep.incomplete)


def _by_detector(noun: Noun, image: Image, context: Context) -> Objects:
    objects = _detected(noun.head, noun.classes, image, context)
    if not noun.group:
        objects = objects.with_candidates(replace(item, label=noun.head) for item in objects.candidates)
    if not len(objects) and tuning(context).second_look:
        matched = find_by_matching(noun.head, image, context, _SECOND_LOOK)
        if len(matched):
            context.note(f"The detector found no {noun.head}; the matcher found what is shown.")
            return matched | objects
        # What the VQA model sees may be there, though neither found it.
        doubt = max([matched.missed, *(item.score for item in matched.candidates)])
        objects = replace(objects, missed=doubt)
    if not noun.rivals:
        return objects
    objects = objects.plausible(_WORTH_A_LOOK)
    return objects.judged(kind_probabilities(objects.candidates, noun.head, noun.rivals, context))


def _narrowed(objects: Objects, modifiers: str, phrase: str, context: Context) -> Objects:
    if not modifiers:
        return objects.with_candidates(objects.candidates, phrase)
    objects = objects if context.domain else objects.plausible(_WORTH_A_LOOK)
    return objects.judged(matches(objects.candidates, modifiers, context), phrase)
