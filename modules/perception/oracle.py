"""Answers read from a known scene, in place of the models'."""

from visprog import Context, Image, Object, Objects, Scene, SceneObject, StepError, singular

from .vocabulary import ANYTHING

_PREFIX = "scene-"


def things(image: Image, scene: Scene) -> Objects:
    items = (
        Object(image, known.box, known.label, id=f"{_PREFIX}{n}") for n, known in enumerate(scene.objects)
    )
    return Objects(image, tuple(item for item in items if item.box.share_inside(image.box) > 0.25))


def matches(scene: Scene, item: Object, phrase: str, context: Context) -> float:
    known = _known(scene, item)
    named, rest = context.domain.read(phrase) if context.domain else ([], phrase.lower().split())
    own = {
        singular(word) for text in (known.label, *known.attributes.values()) for word in text.lower().split()
    }
    fits = all(known.attributes.get(name) == value for name, value in named) and all(
        singular(word) in own | ANYTHING for word in rest
    )
    if fits:
        for name, value in named:
            context.observe(item, name, value, 1.0)
    return float(fits)


def attribute(scene: Scene, item: Object, name: str) -> str:
    known = _known(scene, item)
    value = ({"kind": known.label, "name": known.label} | dict(known.attributes)).get(name.lower())
    if value is None:
        raise StepError(
            f"The scene graph does not give the {name} of the {known.label}. Add it to its attributes."
        )
    return value


def holds(scene: Scene, subject: Object, relation: str, other: Object) -> float | None:
    """None when the scene does not record this kind of relation."""
    if not any(name == relation for _, name, _ in scene.relations):
        return None
    return float((_position(subject), relation, _position(other)) in scene.relations)


def _position(item: Object) -> int | None:
    return int(item.id.removeprefix(_PREFIX)) if item.id.startswith(_PREFIX) else None


def _known(scene: Scene, item: Object) -> SceneObject:
    position = _position(item)
    return SceneObject(item.box, item.label) if position is None else scene.objects[position]
