"""Finding faces."""

from dataclasses import replace

import numpy as np

from visprog import INPUT, BackendError, Box, Context, Image, Object, Objects, module, sigmoid, softmax

from .hiding import DOUBTFUL, PLACE, suspected, unclaimed
from .perception.crops import logits, squared

_FACE = "face"
_NO_FACE = "A person was found with no face."
_LARGE = 0.1  # of the picture
_FACES = ("human face", "portrait of a person")
_NO_FACES = ("belly", "hand", "arm", "leg", "animal", "food", "object")
_PLAINLY_NOT = 0.005  # a face left unblurred is the worse error, so the matcher must be nearly certain
_PERSON, _SURE_PERSON, _SAME_PERSON = "person", 0.7, 0.6  # the detector's class, its score, and an IoU
_TINY = 40  # pixels: a person no larger than this is hidden whole
_HEADS = ("human head", "human face")
_FAINT_HEAD = 0.4  # of the open detector's threshold; less will do, since a person is known to be there
_MOST_HEAD, _SAME_HEAD = 0.6, 0.2  # of a person's area; an IoU
_HEAD_DEPTH = 0.35  # of a person's height: a find that starts lower down is not taken for their own face
_GUESS = 0.2  # the score of a head: enough to be hidden, but not to be counted


@module(replay=True, says="face")
def faces(image: Image = INPUT, *, context: Context) -> Objects:
    """People's faces.

    A find that fills a tenth of the picture is checked by the matcher. In a program that hides something,
    the head of a person who has no face is a doubtful face, and a person with no head either is a doubt.
    """
    (found,) = context.faces.faces([image])
    objects = Objects.from_boxes(image, found.xyxy, _FACE, list(found.scores[:, 0]))
    items = [_confirmed(item, context) for item in objects.candidates]
    if context.hiding:
        items += _missed(image, items, context)
    named = (replace(item, id=f"{_FACE}-{item.id}") for item in items)
    return suspected(objects.with_candidates(named), context)


def _confirmed(item: Object, context: Context) -> Object:
    """Shrunk far enough, any patch of skin can pass for a face, and a false one this large ruins an edit."""
    if not item.kept or item.box.area < _LARGE * item.image.box.area:
        return item
    (scores,) = logits([squared(item, 1.3)], [*_FACES, *_NO_FACES], context)
    chance = float(softmax(scores)[: len(_FACES)].sum())
    if chance > _PLAINLY_NOT:
        return item
    context.note("The matcher saw no face in a large find of the face finder, so it was left out.")
    return replace(item, score=item.score * chance, kept=False)


def _missed(image: Image, found: list[Object], context: Context) -> list[Object]:
    """The detector often sees a person whose face is too small, turned or covered for the face finder."""
    try:
        people = _people(image, context)
    except BackendError as error:
        return [
            Object(image, image.box, _FACE, PLACE, False, doubt=f"It was not checked for people. {error}")
        ]
    faces = [item.box for item in found if item.score >= DOUBTFUL]
    faceless = unclaimed(people, faces, _HEAD_DEPTH)
    guesses = [each.box for each in faceless if max(each.box.width, each.box.height) <= _TINY]
    faceless = [each for each in faceless if each.box not in guesses]
    for head in _heads(image, context) if faceless else ():
        holders = [each for each in faceless if head.area < _MOST_HEAD * each.box.area]
        if all(head.iou(face) < _SAME_HEAD for face in faces + guesses):
            claimed = set(holders) - set(unclaimed(holders, [head], _HEAD_DEPTH))
            guesses += [head] if claimed else []
            faceless = [each for each in faceless if each not in claimed]
    return [
        *(Object(image, box, _FACE, _GUESS, False) for box in guesses),
        *(Object(image, _upper(each.box), _FACE, PLACE, False, doubt=_NO_FACE) for each in faceless),
    ]


def _heads(image: Image, context: Context) -> list[Box]:
    """Likeliest first, from any side. Without them, more is left to a person."""
    try:
        (look,) = context.open_detector.look([image])
        if look is None:
            return []
        scores = sigmoid(np.max([look.logits(v) for v in context.open_detector.embed_phrases(_HEADS)], 0))
    except BackendError as error:
        context.note(f"Heads were not looked for. {error}")
        return []
    best = np.argsort(-scores)[: np.count_nonzero(scores >= _FAINT_HEAD * look.threshold)]
    return [Box(*look.xyxy[n]).shifted(*image.offset) & image.box for n in best]


def _upper(person: Box) -> Box:
    return person._replace(y1=person.y0 + min(person.width * 1.2, person.height * 0.6))


def _people(image: Image, context: Context) -> list[Object]:
    (found,) = context.detector.detect([image], (_PERSON,) if context.detector.vocabulary() is None else ())
    if _PERSON not in found.labels:
        raise BackendError("The detector has no such class.")
    scores = found.scores[:, found.labels.index(_PERSON)]
    people: list[Object] = []
    for n in np.argsort(-scores)[: np.count_nonzero(scores >= _SURE_PERSON)]:
        box = Box(*found.xyxy[n]).shifted(*image.offset) & image.box
        if all(box.iou(other.box) < _SAME_PERSON for other in people):
            people.append(Object(image, box, _PERSON))
    return people


def is_face(item: Object) -> bool:
    """True also of a face that has since been given a name."""
    return item.id.startswith(f"{_FACE}-") or item.label.split()[-1:] == [_FACE]
