"""Each of perception's senses, answered from a known scene graph in place of the models."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from visprog import Context, Image, Object, Objects, Scene, SceneObject, StepError, Uncertain, singular

from . import belongings, finding, identifying, judging, layout, outlines, proposals, ranking, relations
from .phrases import read_phrase
from .ranking import Before
from .relations import Pair, Relation, read_relation
from .vocabulary import ANYTHING, covers, standard_value, word_list

_PREFIX = "scene-"
_EDGES = {"left": "left of", "right": "right of", "front": "in front of", "back": "behind"}
_OWNING = ("having", "wearing", "holding")
_OWNED = ("part of", "worn by", "held by", "on")


@proposals.things.in_scene
def _things(scene: Scene, image: Image, context: Context) -> list[Object]:
    items = (Object(image, own.box, own.label, id=f"{_PREFIX}{n}") for n, own in enumerate(scene.objects))
    return [item for item in items if item.box.share_inside(image.box) > 0.25]


@finding.candidates.in_scene
def _candidates(scene: Scene, phrase: str, image: Image, context: Context) -> tuple[Objects, str]:
    return Objects(image, tuple(_things(scene, image, context))), phrase


@judging.matches.in_scene
def _matches(
    scene: Scene, items: Sequence[Object], phrase: str, context: Context, *, verify: bool = False
) -> list[float]:
    def fits(item: Object, words: str) -> bool:
        known = _known(scene, item)
        named, rest = context.domain.read(words) if context.domain else ([], words.lower().split())
        agrees = all(known.attributes.get(name) == value for name, value in named) and _fits(known, rest)
        for name, value in named if agrees else ():
            context.observe(item, name, value, 1.0)
        return agrees

    wanted = read_phrase(phrase, context.domain)
    return wanted.chances(lambda words: np.array([fits(item, words) for item in items], float))


@judging.answers_yes.in_scene
def _answers_yes(scene: Scene, objects: Objects, question: str, context: Context) -> Objects:
    return objects.judged(_matches(scene, objects.candidates, _asked(scene, question, context), context))


@judging.best_described.in_scene
def _best_described(scene: Scene, items: Sequence[Object], description: str, context: Context) -> np.ndarray:
    fits = np.array(_matches(scene, items, _asked(scene, description, context), context))
    if not fits.any():
        raise StepError(
            f"No {items[0].label} of the scene graph fits '{description}'. Describe it otherwise."
        )
    return fits


@judging.option_chances.in_scene
def _choice(
    scene: Scene, target: Image | Object, question: str, options: tuple[str, ...], context: Context
) -> dict[str, float]:
    fitting = [o for o in options if isinstance(target, Object) and _matches(scene, [target], o, context)[0]]
    if len(fitting) != 1:
        raise StepError(
            f"The scene graph does not decide between {' and '.join(options)}. It can only tell which one is "
            "an object's label or attribute. Add that to the graph, or run without it."
        )
    return {fitting[0]: 1.0}


@identifying.attribute_values.in_scene
def _values(scene: Scene, items: Sequence[Object], attribute: str, context: Context) -> list[Uncertain[str]]:
    for item in (item for item in items if _attribute(scene, item, attribute) is None):
        raise StepError(
            f"The scene graph does not give the {attribute} of the {item.label}. Add it to its attributes."
        )
    return [Uncertain.of(str(_attribute(scene, item, attribute))) for item in items]


@identifying.unknown_name.in_scene
def _name(scene: Scene, item: Object, context: Context) -> Uncertain[str]:
    return Uncertain.of(item.label)


@outlines.with_outlines.in_scene
def _outlines(scene: Scene, items: Sequence[Object], context: Context) -> list[Object]:
    return list(items)


@layout.nearness.in_scene
def _nearness(scene: Scene, items: Sequence[Object], context: Context) -> list[float]:
    return layout.by_footing(items, "The object that stands lower counts as nearer.", context)


@ranking.size_ranks.in_scene
def _size_ranks(scene: Scene, items: Sequence[Object], context: Context) -> list[dict[int, float]]:
    order, values = ranking.size_order(context), (_attribute(scene, item, "size") for item in items)
    return [{order.index(value): 1.0} if value in order else {} for value in values]


@ranking.stated_first.in_scene
def _stated_first(scene: Scene, measured: Before, start: str, context: Context) -> Before:
    def before(a: Object, b: Object) -> float:
        ahead, behind = (_joined(scene, x, [_EDGES.get(start, start)], y) for x, y in ((a, b), (b, a)))
        return measured(a, b) if ahead == behind else float(ahead)

    return before


@relations.judged_pairs.in_scene
def _pairs(scene: Scene, pairs: Sequence[Pair], relation: Relation, context: Context) -> list[float]:
    return [_relation(scene, a, b, relation, context) for a, b in pairs]


def _relation(scene: Scene, a: Object, b: Object, relation: Relation, context: Context) -> float:
    """From the scene graph's edges if it has any of this kind, and otherwise from its boxes."""
    meant = {name: read_relation(name) for name in {name for _, name, _ in scene.relations}}
    stated = {name: own for name, own in meant.items() if not own.negated}
    names = [name for name, own in stated.items() if own.name == relation.name]
    converses = [name for name, own in stated.items() if own.name == relation.converse]
    if _joined(scene, a, names, b) or _joined(scene, b, converses, a):
        return 1.0
    if names or (converses and (relation.judge == "model" or _joined(scene, a, converses, b))):
        return 0.0
    if relation.judge == "model" and relation.words == relation.name:
        raise StepError(
            f"The scene graph does not say what is '{relation.name}' what. "
            "Add edges with that relation, or run without the scene graph."
        )
    return relations.measured(a, b, relation, context)


@belongings.possession.in_scene
def _possession(scene: Scene, objects: Objects, part: str, context: Context) -> belongings.Possession:
    """By the owner's attributes, by edges to the thing, or else by where the thing lies."""
    if not (owners := objects.candidates):
        return belongings.Possession(np.zeros(0))
    things = finding.search(part, owners[0].image, context)
    stated = [_has_attribute_for(scene, owner, part) for owner in owners]
    if not len(things) and stated == [None] * len(owners) and not _knows(scene, part.split()[-1], context):
        raise StepError(
            f"The scene graph says nothing of any {part}. Add it as an object or as an attribute, "
            "or run without the scene graph."
        )
    meanings = {name: read_relation(name).name for _, name, _ in scene.relations}
    owning, owned = ([name for name in meanings if meanings[name] in names] for names in (_OWNING, _OWNED))
    linked = [
        any(_joined(scene, owner, owning, thing) or _joined(scene, thing, owned, owner) for thing in things)
        for owner in owners
    ]
    if not owning and not any(linked):
        linked = (belongings.shared_out([things], owners) > 0.5).tolist()
    has = [link if said is None else said for said, link in zip(stated, linked, strict=True)]
    return belongings.Possession(np.array(has, float))


def _attribute(scene: Scene, item: Object, name: str) -> str | None:
    known = _known(scene, item)
    given = dict.fromkeys(("kind", "type", "name"), known.label) | dict(known.attributes)
    return {_spelled(key): value for key, value in given.items()}.get(_spelled(name))


def _has_attribute_for(scene: Scene, item: Object, part: str) -> bool | None:
    """What its attributes say of the part (hat = "yes", wearing = "red hat"); None if nothing."""
    for name, value in _known(scene, item).attributes.items():
        if covers(part, singular(name.lower().replace("_", " "))):
            return value.lower() not in ("no", "none", "false", "0", "")
        if _words(part) <= _words(value):
            return True
    return None


def _asked(scene: Scene, question: str, context: Context) -> str:
    """The words that a yes/no question asks of an object, which must all be words of the graph."""
    words = [word for word in re.findall(r"[\w'-]+", question.lower()) if word not in word_list("asking")]
    unknown = [word for word in words if word not in ("not", "or") and not _knows(scene, word, context)]
    if unknown or not words:
        raise StepError(
            f"The scene graph cannot answer '{question}': no object's label or attributes say "
            f"'{' '.join(unknown) or question}'. Add that to the graph, or run without it."
        )
    return " ".join(words)


def _knows(scene: Scene, word: str, context: Context) -> bool:
    in_domain = context.domain is not None and word in context.domain.words
    return in_domain or any(_fits(known, [word]) for known in scene.objects)


def _joined(scene: Scene, subject: Object, names: Collection[str], other: Object) -> bool:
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
