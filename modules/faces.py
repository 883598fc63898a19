"""Finding faces."""

from dataclasses import replace

from visprog import INPUT, Context, Image, Object, Objects, module

from .perception.crops import squared
from .perception.matching import logits, softmax

_FACE = "face"
_LARGE = 0.1  # of the picture
_FACES = ("human face", "portrait of a person")
_NO_FACES = ("belly", "hand", "arm", "leg", "animal", "food", "object")
_PLAINLY_NOT = 0.005  # a face left unblurred is the worse error, so the matcher must be nearly certain


@module(replay=True, says="face")
def faces(image: Image = INPUT, *, context: Context) -> Objects:
    """People's faces.

    A find that fills a tenth of the picture is checked by the matcher.
    """
    (found,) = context.faces.faces([image])
    objects = Objects.from_boxes(image, found.xyxy, _FACE, list(found.scores[:, 0]))
    items = (_confirmed(item, context) for item in objects.candidates)
    return objects.with_candidates(replace(item, id=f"{_FACE}-{item.id}") for item in items)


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


def is_face(item: Object) -> bool:
    """True also of a face that has since been given a name."""
    return item.id.startswith(f"{_FACE}-") or item.label.split()[-1:] == [_FACE]
