"""A compiled program: numbered steps, one call or operator each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..values import Scalar, Type

INPUTS = ("image", "left", "right")
IMAGES = "images"  # all of the inputs, however many
PICTURES = (Type.IMAGE, Type.IMAGES)


def input_names(images: int) -> tuple[str, ...]:
    """The inputs' names in a trace. Those of three or more are no identifiers, so no step can have one."""
    if images > 2:
        return tuple(f"image-{n}" for n in range(1, images + 1))
    return INPUTS[:1] if images == 1 else INPUTS[1:]


@dataclass(frozen=True)
class Ref:
    """An input, an earlier step's output or a loop's variable."""

    name: str


@dataclass(frozen=True)
class Constant:
    value: Scalar | tuple[Scalar, ...] | None = field(compare=False)
    _exact: str = field(init=False, repr=False)  # Python holds 1, 1.0 and True equal; programs must not

    def __post_init__(self) -> None:
        object.__setattr__(self, "_exact", repr(self.value))


@dataclass(frozen=True)
class Operation:
    """An operator inside a formula."""

    operator: str
    arguments: tuple["Ref | Constant | Operation", ...]


@dataclass(frozen=True)
class Formula:
    """An expression with {NAME} slots, which stays inside its step."""

    tree: Ref | Constant | Operation


@dataclass(frozen=True)
class Body:
    """What a loop does with each member. Steps that do not depend on the member stand outside the loop."""

    variable: str
    steps: tuple["Step", ...]  # named after the variable: x.0, x.1, ...
    value: Ref | Constant  # the item, or the key
    test: Ref | Constant | None = None

    @cached_property
    def by_name(self) -> dict[str, "Step"]:
        return {step.name: step for step in self.steps}


Argument = Ref | Constant | Formula | Body


def references(argument: Argument | Operation) -> Iterator[str]:
    if isinstance(argument, Ref):
        yield argument.name
    elif isinstance(argument, Formula):
        yield from references(argument.tree)
    elif isinstance(argument, Operation):
        for child in argument.arguments:
            yield from references(child)
    elif isinstance(argument, Body):
        ends = [name for end in (argument.test, argument.value) if end for name in references(end)]
        for name in (*(need for step in argument.steps for need in step.needs), *ends):
            if name != argument.variable and name not in argument.by_name:
                yield name


@dataclass(frozen=True)
class Step:
    name: str
    module: str  # a module's name or an operator's symbol
    arguments: tuple[tuple[str, Argument], ...]
    type: Type
    operator: bool = False
    line: int = field(default=0, compare=False)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, argument in self.arguments for name in references(argument)))

    @property
    def body(self) -> Body | None:
        """Only a loop has one."""
        return next((argument for _, argument in self.arguments if isinstance(argument, Body)), None)

    def walk(self) -> Iterator["Step"]:
        """The steps inside it, at any depth, and then itself."""
        for inner in self.body.steps if self.body else ():
            yield from inner.walk()
        yield self


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    result: str  # a step's name, or an input's
    type: Type
    source: str = field(default="", compare=False)
    picture: str | None = None  # the step of an edit that goes with an answer

    @property
    def edit(self) -> str | None:
        """What gives the picture, or pictures, that it makes: the result, or an edit that goes with it."""
        return self.result if self.type in PICTURES else self.picture

    @cached_property
    def by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @cached_property
    def inputs(self) -> frozenset[str]:
        named = {self.result, *(name for step in self.steps for name in step.needs)}
        return frozenset({*INPUTS, IMAGES} & named)

    def accepts(self, images: int) -> bool:
        """Whether it can run on that many images."""
        return self.inputs <= {*input_names(images), IMAGES}

    @cached_property
    def modules(self) -> frozenset[str]:
        """The modules that the result or its edit depends on."""
        needed, modules = {self.result, self.picture}, set[str]()
        for step in reversed(self.steps):
            if step.name in needed:
                needed.update(step.needs)
                modules.update(inner.module for inner in step.walk() if not inner.operator)
        return frozenset(modules)
