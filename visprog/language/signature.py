"""What the checker and the grammar know about a module."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..values import Type

THE = "the"  # the built-in module that settles on one object


class _Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


REQUIRED: Any = _Marker("REQUIRED")
INPUT: Any = _Marker("image")
"""The default for an image parameter: the program's input image."""
ALL_INPUTS: Any = _Marker("images")
"""The default for an Images parameter: all of the program's input images."""


@dataclass(frozen=True)
class Parameter:
    name: str
    types: frozenset[Type]
    default: Any = REQUIRED
    single: bool = False  # takes one object, not a set
    formula: bool = False  # takes an expression with {NAME} slots, written as text
    uncertain: bool = False  # is given the alternatives too
    whole: bool = False  # takes only whole numbers
    choices: tuple[str, ...] = ()
    grouped: bool = False  # is given a list as Items, or a record as Answers

    @property
    def kind(self) -> str:
        if self.formula:
            return "expression"
        if self.choices:
            return " | ".join(f'"{choice}"' for choice in self.choices)
        if len(self.types) >= len(Type) - 1:
            return "any"
        return " | ".join(
            "object" if self.single and t is Type.OBJECTS else t for t in Type if t in self.types
        )

    def __str__(self) -> str:
        name = self.name if self.kind == self.name else f"{self.name}: {self.kind}"
        return name if self.default is REQUIRED else f"{name} = {self.default!r}"


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    returns: Type | None  # None: the type of the first argument
    summary: str = ""
    gives_item: bool = False  # its result is an item of its first argument: text, unless that type is known
    settles: bool = False  # it picks the one object that a question presupposes

    def __str__(self) -> str:
        returns = "item" if self.gives_item else self.returns or "any"
        return f"{self.name}({', '.join(map(str, self.parameters))}) -> {returns}"


def settling_module(signatures: Mapping[str, Signature]) -> Signature | None:
    """The module that the compiler inserts where one object is needed."""
    return next((signature for signature in signatures.values() if signature.settles), None)
