"""CLEVR's functional programs, rewritten in the compact style that the planner is taught."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InputError
from .world import ATTRIBUTES, Filter, Phrases

FunctionalProgram = Sequence[Mapping[str, Any]]

_RELATIONS = {"left": "left_of", "right": "right_of", "front": "in_front_of", "behind": "behind"}
_CALLS = {"count": "count", "exist": "exists"}
_COMPARISONS = {"less_than": "<", "greater_than": ">", "equal_integer": "=="}
_COMPARISONS |= {f"equal_{name}": "==" for name in ATTRIBUTES}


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
        return _Set(links=((f"{_RELATIONS[values[0]]}(", first),))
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
