"""The steps of a program while it is compiled: each made once, named, and kept out of loops if it can be."""

import ast
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..limits import MAX_STEPS
from ..values import Type
from .parser import Source
from .steps import IMAGES, INPUTS, Argument, Ref, Step, references

Arguments = tuple[tuple[str, Argument], ...]


@dataclass
class Scope:
    """The program itself, or the body of a loop."""

    variable: str | None = None
    steps: dict[str, Step] = field(default_factory=dict)
    seen: dict[tuple[str, bool, Arguments], str] = field(default_factory=dict)


class StepTable:
    def __init__(self, source: Source, statements: Sequence[ast.stmt]) -> None:
        nodes = [node for line in statements for node in ast.walk(line)]
        targets = [node.target for node in nodes if isinstance(node, ast.comprehension)]
        bound = {node.id for node in targets if isinstance(node, ast.Name)}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.source = source
        self.reserved = bound | {node.id for node in nodes if isinstance(node, ast.Name)}
        self.unusable = bound | {IMAGES}  # inside a loop, a step of such a name could not be told from it
        self.scopes = [Scope()]
        self.target: tuple[ast.expr, str] | None = None  # the expression being assigned, and its name
        self.made = 0

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self.scopes[0].steps.values())

    def depth(self, name: str) -> int:
        """The innermost scope that gives the name."""
        return max((n for n, s in enumerate(self.scopes) if name == s.variable or name in s.steps), default=0)

    def step(self, ref: Ref) -> Step | None:
        """None for an input or a loop's variable."""
        return self.scopes[self.depth(ref.name)].steps.get(ref.name)

    def add(self, module: str, arguments: Arguments, kind: Type, node: ast.expr, operator: bool) -> Ref:
        """Add a step to the outermost scope that has all that it needs, unless the same call is there."""
        needs = [name for _, argument in arguments for name in references(argument)]
        scope = self.scopes[max(map(self.depth, needs), default=0)]
        key = (module, operator, arguments)
        if key not in scope.seen:
            if self.made >= MAX_STEPS:
                raise self.source.error(node, f"the program has too many steps: the limit is {MAX_STEPS}")
            self.made += 1
            name = f"{scope.variable}.{len(scope.steps)}" if scope.variable else self._name(node, kind)
            scope.seen[key] = name
            scope.steps[name] = Step(name, module, arguments, kind, operator, node.lineno)
        return Ref(scope.seen[key])

    def unused_name(self, stem: str) -> str:
        taken = self.reserved | self.scopes[0].steps.keys()
        return next(name for n in itertools.count() if (name := f"{stem}{n}") not in taken)

    def _name(self, node: ast.expr, kind: Type) -> str:
        # A chain such as `a and b and c` makes several steps from one node, so none can claim its name.
        chained = len(getattr(node, "values", ())) > 2 and isinstance(node, ast.BoolOp)
        chained = chained or len(getattr(node, "ops", ())) > 1
        if self.target and self.target[0] is node and not chained:
            name = self.target[1]
            if name not in self.scopes[0].steps and name not in self.unusable and name.lower() not in INPUTS:
                return name
        return self.unused_name(kind.upper())
