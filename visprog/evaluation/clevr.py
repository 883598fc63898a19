"""CLEVR's scenes and functional programs, as this project's scene graphs and compact programs."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..values import Box, Scene, SceneObject

Filter = tuple[str, str]  # an attribute and its value

ATTRIBUTES = ("size", "color", "material", "shape")  # in the order in which English says them
_WORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"small": ("tiny",), "large": ("big",)},
    "color": dict.fromkeys(("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"), ()),
    "material": {"metal": ("metallic", "shiny"), "rubber": ("matte",)},
    "shape": {"cube": ("block",), "sphere": ("ball",), "cylinder": ()},
}
MEANING: dict[str, Filter] = {
    word: (attribute, value)
    for attribute, values in _WORDS.items()
    for value, synonyms in values.items()
    for word in (value, *synonyms)
}
_NOUNS = [word for word, (attribute, _) in MEANING.items() if attribute == "shape"]
_ADJECTIVES = [word for word in MEANING if word not in _NOUNS]
_PHRASE = re.compile(rf"\b((?:(?:{'|'.join(_ADJECTIVES)}) )*(?:{'|'.join(_NOUNS)}|thing|object))s?\b")

_RELATIONS = {"left": "left of", "right": "right of", "front": "in front of", "behind": "behind"}
_FOCAL_LENGTH = 525.0  # in pixels: a 35 mm lens on a 32 mm sensor, 480 pixels wide
_RADIUS = {"small": 0.35, "large": 0.7}
_OUTLINE = {"sphere": (1.0, 1.0), "cylinder": (1.05, 1.3), "cube": (1.3, 1.35)}  # in radii, from the camera

FunctionalProgram = Sequence[Mapping[str, Any]]

_CALLS = {"count": "count", "exist": "exists"}
_COMPARISONS = {"less_than": "<", "greater_than": ">", "equal_integer": "=="}
_COMPARISONS |= {f"equal_{name}": "==" for name in ATTRIBUTES}


def filters_of(phrase: str) -> frozenset[Filter]:
    return frozenset(MEANING[word] for word in phrase.split() if word in MEANING)


class Phrases:
    """Hands out a question's noun phrases, in the singular, each to the filters that it spells."""

    def __init__(self, question: str | None) -> None:
        self._all: list[str] = _PHRASE.findall(" ".join((question or "").lower().split()))
        self._unused = list(self._all)

    def take(self, filters: Iterable[Filter]) -> str:
        """The first unused phrase that fits, else any that fits, else CLEVR's own values."""
        wanted = frozenset(filters)
        phrase = next((p for p in (*self._unused, *self._all) if filters_of(p) == wanted), None)
        if phrase in self._unused:
            self._unused.remove(phrase)
        if phrase:
            return phrase
        ordered = sorted(wanted, key=lambda pair: (ATTRIBUTES.index(pair[0]), pair[1]))
        noun = [] if any(attribute == "shape" for attribute, _ in wanted) else ["thing"]
        return " ".join([value for _, value in ordered] + noun)


def scene_from_clevr(record: Mapping[str, Any]) -> Scene:
    """One entry of a scenes file's "scenes". Objects keep their order."""
    try:
        relations = tuple(
            (int(subject), name, anchor)
            for key, name in _RELATIONS.items()
            for anchor, subjects in enumerate(record["relationships"][key])
            for subject in subjects
        )
        return Scene(tuple(map(_object, record["objects"])), relations)
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"That is not a CLEVR scene ({type(error).__name__}: {error}). "
            'It needs "objects", with their attributes and "pixel_coords", and "relationships".'
        ) from error


def _object(record: Mapping[str, Any]) -> SceneObject:
    """CLEVR gives each object's centre and no box, so this box is nominal."""
    x, y, depth = record["pixel_coords"]
    radius = _FOCAL_LENGTH * _RADIUS[record["size"]] / depth
    across, up = (radius * share for share in _OUTLINE[record["shape"]])
    box = Box(x - across, y - up, x + across, y + up)
    return SceneObject(box, record["shape"], {name: record[name] for name in ATTRIBUTES})


@dataclass(frozen=True)
class _Call:
    """`template` with its parts filled in."""

    template: str
    parts: tuple["_Node", ...]


@dataclass(frozen=True)
class _Set:
    """The objects of the scene, or of `source`, that pass the filters and stand in each relation."""

    source: _Call | None = None
    filters: tuple[Filter, ...] = ()
    links: tuple[tuple[str, "_Set"], ...] = ()  # a call's opening text, and its anchor

    @property
    def only_related(self) -> bool:
        return bool(self.links) and not self.filters and not self.source


_Node = _Call | _Set


def convert_program(functional_program: FunctionalProgram, question: str | None = None) -> str:
    """The same program as one expression. With `question`, each phrase is in the question's own words."""
    nodes: list[_Node] = []
    try:
        for step in functional_program:
            values = step.get("value_inputs", step.get("side_inputs", []))
            nodes.append(_node(_function(step), [nodes[n] for n in step["inputs"]], values))
        return _text(nodes[-1], Phrases(question))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"That is not a CLEVR program: step {len(nodes)} is not valid ({error}). "
            'Each step needs "function", "inputs" and "value_inputs".'
        ) from error


def question_type(functional_program: FunctionalProgram) -> str:
    """The CLEVR paper's five kinds of question, told by the last function."""
    last = _function(functional_program[-1])
    if last in ("less_than", "greater_than", "equal_integer"):
        return "compare_number"
    return {"equal": "compare_attribute", "query": "query_attribute"}.get(last.partition("_")[0], last)


def _function(step: Mapping[str, Any]) -> str:
    return str(step["function"] if "function" in step else step["type"])


def _node(function: str, inputs: Sequence[_Node], values: Sequence[str]) -> _Node:
    if function == "scene":
        return _Set()
    if function in _COMPARISONS:
        return _Call(f"{{}} {_COMPARISONS[function]} {{}}", (inputs[0], inputs[1]))
    sets = [node for node in inputs if isinstance(node, _Set)]
    if not sets or len(sets) < len(inputs):
        raise ValueError(f"{function} needs objects")
    first = sets[0]
    verb, _, attribute = function.partition("_")
    if function == "unique":
        return first
    if function in _CALLS:
        return _Call(f"{_CALLS[function]}({{}})", (first,))
    if function == "relate":
        return _Set(links=((f"{_RELATIONS[values[0]].replace(' ', '_')}(", first),))
    if function == "intersect" and first.only_related and sets[1].only_related:
        return _Set(links=first.links + sets[1].links)
    if function in ("union", "intersect"):
        return _Set(_Call("{} | {}" if function == "union" else "{} & {}", (first, sets[1])))
    if attribute in ATTRIBUTES and verb == "filter":
        return replace(first, filters=(*first.filters, (attribute, str(values[0]))))
    if attribute in ATTRIBUTES and verb == "same":
        return _Set(links=((f'same("{attribute}", ', first),))
    if attribute in ATTRIBUTES and verb == "query":
        return _Call(f'query("{attribute}", {{}})', (first,))
    raise ValueError(f"there is no function {function}")


def _text(node: _Node, phrases: Phrases, operand: bool = False) -> str:
    """Outer phrases are taken before inner ones, which is the order in which most questions say them."""
    if isinstance(node, _Call):
        infix = node.template.startswith("{}")
        text = node.template.format(*(_text(part, phrases, infix) for part in node.parts))
        return f"({text})" if infix and operand else text
    phrase = json.dumps(phrases.take(node.filters))
    if node.source:
        inner = _text(node.source, phrases, operand and not node.filters)
        return f"filter({inner}, {phrase})" if node.filters else inner
    text = f"find({phrase})"
    for opening, anchor in node.links:
        text = f"{opening}{text}, {_text(anchor, phrases)})"
    return text
