"""Answers read from a known scene, in place of the models'."""

import re
from collections.abc import Collection

from visprog import Context, Image, Object, Objects, Scene, SceneObject, StepError, singular

from .vocabulary import ANYTHING, covers, standard_value, word_list

_PREFIX = "scene-"


def things(image: Image, scene: Scene) -> Objects:
    items = (
        Object(image, known.box, known.label, id=f"{_PREFIX}{n}") for n, known in enumerate(scene.objects)
    )
    return Objects(image, tuple(item for item in items if item.box.share_inside(image.box) > 0.25))


def matches(scene: Scene, item: Object, phrase: str, context: Context) -> float:
    known = _known(scene, item)
    named, rest = context.domain.read(phrase) if context.domain else ([], phrase.lower().split())
    fits = all(known.attributes.get(name) == value for name, value in named) and _fits(known, rest)
    if fits:
        for name, value in named:
            context.observe(item, name, value, 1.0)
    return float(fits)


def attribute(scene: Scene, item: Object, name: str) -> str:
    value = attribute_if_known(scene, item, name)
    if value is None:
        raise StepError(
            f"The scene graph does not give the {name} of the {item.label}. Add it to its attributes."
        )
    return value


def attribute_if_known(scene: Scene, item: Object, name: str) -> str | None:
    known = _known(scene, item)
    given = dict.fromkeys(("kind", "type", "name"), known.label) | dict(known.attributes)
    return {_spelled(key): value for key, value in given.items()}.get(_spelled(name))


def has_attribute_for(scene: Scene, item: Object, part: str) -> bool | None:
    """What its attributes say of the part (hat = "yes", wearing = "red hat"); None if nothing."""
    for name, value in _known(scene, item).attributes.items():
        if covers(part, singular(name.lower().replace("_", " "))):
            return value.lower() not in ("no", "none", "false", "0", "")
        if _words(part) <= _words(value):
            return True
    return None


def subject_of(scene: Scene, question: str, context: Context) -> str:
    """The words that a yes/no question asks of an object, which must all be words of the graph."""
    words = [word for word in re.findall(r"[\w'-]+", question.lower()) if word not in word_list("asking")]
    unknown = [word for word in words if word not in ("not", "or") and not knows(scene, word, context)]
    if unknown or not words:
        raise StepError(
            f"The scene graph cannot answer '{question}': no object's label or attributes say "
            f"'{' '.join(unknown) or question}'. Add that to the graph, or run without it."
        )
    return " ".join(words)


def knows(scene: Scene, word: str, context: Context) -> bool:
    in_domain = context.domain is not None and word in context.domain.words
    return in_domain or any(_fits(known, [word]) for known in scene.objects)


def joined(scene: Scene, subject: Object, names: Collection[str], other: Object) -> bool:
    """Whether an edge with one of the names leads from the subject to the other."""
    return any((_position(subject), name, _position(other)) in scene.relations for name in names)


def _fits(known: SceneObject, words: list[str]) -> bool:
    """The last words may be another name for its label or its group. The others must be its own."""
    own = _words(" ".join((known.label, *known.attributes.values()))) | ANYTHING
    label = singular(known.label.lower())
    nouns = (n for n in range(len(words)) if covers(singular(" ".join(words[n:])), label))
    return _words(" ".join(words[: next(nouns, len(words))])) <= own


def _words(text: str) -> set[str]:
    return {standard_value(singular(word)) for word in text.lower().replace("-", " ").split()}


def _spelled(name: str) -> str:
    return name.lower().replace("colour", "color")


def _position(item: Object) -> int | None:
    return int(item.id.removeprefix(_PREFIX)) if item.id.startswith(_PREFIX) else None


def _known(scene: Scene, item: Object) -> SceneObject:
    position = _position(item)
    return SceneObject(item.box, item.label) if position is None else scene.objects[position]
