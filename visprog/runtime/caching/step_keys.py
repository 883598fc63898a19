"""Names for steps that depend on what they compute, not on what a program calls them."""

from collections.abc import Mapping
from typing import Any

from ...language import Argument, Constant, Formula, Operation, Program, Ref
from ...values import Image
from .codec import fingerprint, place


def step_keys(program: Program, images: Mapping[str, Image], changes: Mapping[str, str]) -> dict[str, str]:
    """A key for each input and step. `changes` has a hash for each step whose value was changed.

    A change alters the keys of the steps downstream, and not the changed step's own.
    """
    keys = {name: place(image) for name, image in images.items()}

    def outline(tree: Argument | Operation) -> Any:
        if isinstance(tree, Ref):
            return [keys[tree.name], changes.get(tree.name)]
        if isinstance(tree, Constant):
            return tree.value
        if isinstance(tree, Formula):
            return outline(tree.tree)
        return [tree.operator, *map(outline, tree.arguments)]

    for step in program.steps:
        arguments = [(name, outline(argument)) for name, argument in step.arguments]
        keys[step.name] = fingerprint((step.module, step.operator, arguments))
    return keys
