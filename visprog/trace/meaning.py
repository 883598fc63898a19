"""What a module does and how it is worded. A declaration gives it, and each step of a trace stores it."""

import functools
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

# Beside each kind is what `says` holds for it.
Kind = Literal[
    "search",  # the noun that is looked for: "{phrase}", "face"
    "match",  # the adjectives or noun that an object must fit: "{phrase}"
    "test",  # words that follow "is": "partly hidden", "without {part:a}"
    "relation",  # the relation to the second set of objects: "left of"
    "likeness",  # the attribute that is shared with an anchor: "{attribute}"
    "place",  # a part of the picture: "in the {half} half"
    "extreme",  # a superlative, or words round {noun}: "largest", "{noun} nearest to {anchor}"
    "one",  # nothing: it settles on the one object that a question presupposes
    "naming",  # nothing: it gives the objects new labels
    "passing",  # nothing: its result is its argument, or one of the input pictures
    "summary",  # nothing: it sums up a list, whose items are the evidence
    "count",  # nothing
    "existence",  # nothing
    "attribute",  # the attribute's name: "{attribute}", "name"
    "measure",  # words that follow "the": "area of {target}"
    "question",  # the question that is put to the vision model: "{question}"
    "reading",  # the question that the written words answer, if there is one: "{question}"
    "crop",  # where the part lies from the object: "around", "left of"
    "view",  # a noun for the picture that it makes out of others: "pair of images"
    "edit",  # a clause: "{objects} {is} blurred"
    "refusal",  # nothing: its error is the explanation
    "fact",  # a clause: "{target} {value:shows|does not show} {description!r}"
]


class Meaning(BaseModel):
    """`says` and `step` are templates whose slots are the module's parameters."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind = "fact"
    says: str = ""  # empty: the module is mentioned by its name and summary
    cases: dict[str, str] = {}  # replaces `says` when a text argument is one of these keys
    step: str = ""  # the step as an order, "blur {objects}"; empty: it is worded from `kind` and `says`
    defaults: dict[str, str] = {}  # of parameters, as a step holds only the arguments that were written
    unit: str = ""  # of a measure
    hides: bool = False  # an edit that is meant to conceal something


def meaning_in_format_1(module: str, output_type: str | None) -> Meaning:
    """A built-in's meaning comes from a table, and a plug-in's from the type of its result."""
    plug_in = {"kind": {"image": "edit", "objects": "test"}.get(output_type or "", "fact")}
    return Meaning.model_validate(_format_1_modules().get(module, plug_in))


@functools.cache
def _format_1_modules() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("format1.toml").read_text(encoding="utf-8"))
