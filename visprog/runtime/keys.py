"""Names for steps that depend on what they compute, not on what a program calls them."""

from typing import Any

from ..language import IMAGES, Argument, Body, Constant, Formula, Operation, Ref, Step
from ..values import Image, Objects
from .caching.codec import fingerprint, place
from .execution import Execution


class Keys:
    """Two hashes for each value of a run.

    Its identity says which computation it is, so a correction finds its step in an edited program. Its key
    also covers the corrections and reversals upstream of it, so equal keys mean equal results.
    """

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.identity = {name: place(image) for name, image in execution.images.items()}
        self.identity[IMAGES] = fingerprint(list(self.identity.values()))
        self.key = dict(self.identity)
        self._changes: dict[str, str] = {}
        for step in execution.program.steps:
            self.add(step)

    def add(self, step: Step) -> None:
        """The values that it needs must have been added."""
        identity = self.identity[step.name] = fingerprint(_outline(step, self.identity, {}))
        untouched = all(self.key[n] == self.identity[n] and n not in self._changes for n in step.needs)
        self.key[step.name] = identity if untouched else fingerprint(_outline(step, self.key, self._changes))
        if self.execution.zones and (step.body or step.module in self.execution.zoned):
            self.key[step.name] = fingerprint([self.key[step.name], self.execution.zones])
        overrides = self.execution.overrides.items()
        changes: list[Any] = [o.digest for own, o in overrides if own == identity or (step.body and o.looped)]
        changes += [
            (r.step.removeprefix(step.name), r.change, r.item and r.item.id, r.value)
            for r in self.execution.reversals
            if r.step == step.name or r.step.startswith(f"{step.name}[")
        ]
        if changes:
            self._changes[step.name] = repr(changes)

    def add_member(self, name: str, member: Any) -> None:
        """A member is known by what it is, so its round outlives a change to the rest of the loop."""
        if isinstance(member, Objects):
            item = member[0]
            spans = item.track and item.track.spans
            key = fingerprint([place(item.image), item.id, item.label, item.area, spans])
        else:
            key = place(member) if isinstance(member, Image) else fingerprint(repr(member))
        self.key[name] = self.identity[name] = key


def _outline(step: Step, keys: dict[str, str], changes: dict[str, str], own: tuple[str, ...] = ()) -> Any:
    """`own` has the names that the enclosing loops give, which count only by their order."""

    def tree(node: Argument | Operation | None, own: tuple[str, ...]) -> Any:
        if isinstance(node, Ref):
            inner = [n for n, name in enumerate(own) if name == node.name]
            return ["own", inner[-1]] if inner else [keys[node.name], changes.get(node.name)]
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Formula):
            return tree(node.tree, own)
        if isinstance(node, Body):
            own = (*own, node.variable, *node.by_name)
            steps = [_outline(inner, keys, changes, own) for inner in node.steps]
            return [steps, tree(node.value, own), tree(node.test, own)]
        return node and [node.operator, *(tree(child, own) for child in node.arguments)]

    return step.module, step.operator, [(name, tree(argument, own)) for name, argument in step.arguments]
