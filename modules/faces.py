"""Finding faces."""

from dataclasses import replace

from visprog import INPUT, Context, Image, Object, Objects, module

_FACE = "face"


@module(replay=True, says="face")
def faces(image: Image = INPUT, *, context: Context) -> Objects:
    """People's faces."""
    (found,) = context.faces.faces([image])
    objects = Objects.from_boxes(image, found.xyxy, _FACE, list(found.scores[:, 0]))
    return objects.with_candidates(replace(item, id=f"{_FACE}-{item.id}") for item in objects.candidates)


def is_face(item: Object) -> bool:
    """True also of a face that has since been given a name."""
    return item.id.startswith(f"{_FACE}-") or item.label.split()[-1:] == [_FACE]
