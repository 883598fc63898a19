"""The @module declaration: one typed function gives the check, the grammar, the prompt and the docs."""

import inspect
import keyword
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeVar

from ..errors import InputError
from ..language import ALL_INPUTS, INPUT, INPUTS, REQUIRED, Parameter, Signature
from ..trace.meaning import Kind, Meaning
from ..values import SCALARS, Answers, Items, Object, Type, Uncertain
from ..values.types import PYTHON_TYPES
from .context import Context
from .meanings import read_meaning
from .roles import ROLES
from .sources import source_digest

Value = TypeVar("Value")
"""Annotates a parameter of any type, and a result of the same type as that first parameter."""

Expression = Annotated[Value, "formula"]
"""Annotates a parameter that programs write as text with {NAME} slots. The module gets its value."""

OnVideo = Literal["frames", "together", "covers", "tracks"]

CONTEXT = "context"
_COMPARING = ("extreme", "likeness")
_ALLOWED = "Image, Images, Objects, Object, str, int, float, bool, list[str], Items or dict"


@dataclass(frozen=True, eq=False)
class Module:
    """A declared module. Calling it calls the plain function."""

    function: Callable[..., Any]
    signature: Signature
    injected: Mapping[str, str]  # each parameter that the runtime fills, and with which role
    examples: Mapping[str, str]
    planned: bool
    replay: bool
    cache: bool
    meaning: Meaning = field(default_factory=Meaning)
    replaces: bool = False
    source: str | None = None  # a hash of its code when it was declared
    video: OnVideo = "frames"

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def module(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    examples: Mapping[str, str] | None = None,
    planned: bool | None = None,
    replay: bool = False,
    cache: bool = True,
    kind: Kind | None = None,
    says: str | Mapping[str, str] | None = None,
    step: str = "",
    unit: str = "",
    hides: bool = False,
    video: OnVideo | None = None,
    replaces: bool = False,
) -> Any:
    """Declare a typed function as a module.

    `examples` maps questions to programs, and teaches the planner to use it. `planned=False` keeps it
    from the planner, as is the default for upper-case names. `replay=True` says that, models aside, it
    is quick and has no side effect, so it may be run again to find the weakest step. `cache=False`
    is for a module whose result depends on more than its arguments. `replaces=True` lets it take the
    place of a loaded module of the same name. `hides=True` marks an edit that is meant to conceal
    something, so its report shows no unedited picture.

    On a video it is run on single "frames". `video` asks for something else: "together", all the objects in
    one call, to compare them; "covers", boxes that are generous in time and place, the default when it
    `hides`; or "tracks", the video and its objects as they are.

    `kind`, `says`, `step` and `unit` tell explanations what it does and how to word it (see `Meaning`).
    `says` may map values of a text argument to wordings, with "*" for the rest.
    """

    def declare(function: Callable[..., Any]) -> Module:
        if video not in (None, *typing.get_args(OnVideo)):
            raise InputError(
                f"video={video!r} is not known. Use one of: {', '.join(typing.get_args(OnVideo))}."
            )
        signature, injected = _read_signature(function, name or function.__name__)
        signature = replace(signature, settles=kind == "one" and bool(signature.parameters))
        offered = not signature.name.isupper() if planned is None else planned
        meaning = read_meaning(signature, kind, says, step, unit, hides)
        mode = video or ("covers" if hides else "together" if meaning.kind in _COMPARING else "frames")
        shown, source = dict(examples or {}), source_digest(function)
        return Module(
            function, signature, injected, shown, offered, replay, cache, meaning, replaces, source, mode
        )

    return declare(function) if function else declare


def _read_signature(function: Callable[..., Any], name: str) -> tuple[Signature, dict[str, str]]:
    if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name) or name.lower() in INPUTS:
        raise InputError(
            f"A module cannot be called '{name}'. Use a plain name: not image, left, right or a keyword."
        )
    hints = typing.get_type_hints(function, include_extras=True)
    roles = {cls: role for role, cls in ROLES.items()} | {Context: CONTEXT}  # plug-ins add to ROLES
    parameters, injected = [], {}
    for declared in inspect.signature(function).parameters.values():
        hint = hints.get(declared.name)
        if isinstance(hint, type) and hint in roles:
            injected[declared.name] = roles[hint]
            continue
        where = f"The parameter {declared.name} of {name}()"
        if declared.kind not in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY):
            raise InputError(f"{where} must be an ordinary named parameter.")
        default = REQUIRED if declared.default is declared.empty else declared.default
        parameter = _read_parameter(declared.name, hint, default, where)
        if default is INPUT and Type.IMAGE not in parameter.types:
            raise InputError(f"{where} has the default INPUT, so it must be annotated as Image.")
        if default is ALL_INPUTS and Type.IMAGES not in parameter.types:
            raise InputError(f"{where} has the default ALL_INPUTS, so it must be annotated as Images.")
        parameters.append(parameter)
    returns, gives_item = None, False
    if not (hints.get("return") is Value and parameters and parameters[0].default is REQUIRED):
        kinds = _read_parameter("return", hints.get("return"), REQUIRED, f"The result of {name}()").types
        first = parameters[0] if parameters else None
        if kinds == SCALARS and first and first.types == {Type.LIST} and first.default is REQUIRED:
            kinds, gives_item = frozenset({Type.TEXT}), True
        if len(kinds) != 1 or Type.NONE in kinds:
            raise InputError(f"The result of {name}() must have one type: {_ALLOWED}.")
        (returns,) = kinds
    summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    return Signature(name, tuple(parameters), returns, summary, gives_item), injected


def _read_parameter(name: str, hint: Any, default: Any, where: str) -> Parameter:
    if hint is Value or hint == Expression:
        kinds = frozenset(Type) - {Type.NONE}
        return Parameter(name, kinds, default, formula=hint is not Value, uncertain=True)
    uncertain = typing.get_origin(hint) is Uncertain
    hint = typing.get_args(hint)[0] if uncertain else hint
    members = typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)
    choices = tuple(c for m in members if typing.get_origin(m) is Literal for c in typing.get_args(m))
    known = PYTHON_TYPES | {Object: Type.OBJECTS, Literal: Type.TEXT, Sequence: Type.LIST}
    origins = [typing.get_origin(member) or member for member in members]
    if not all(origin in known for origin in origins) or not all(isinstance(c, str) for c in choices):
        raise InputError(f"{where} needs a type annotation: {_ALLOWED}.")
    return Parameter(
        name,
        frozenset(known[origin] for origin in origins),
        default,
        single=Object in members,
        uncertain=uncertain,
        whole=int in members and float not in members,
        choices=choices,
        grouped=hint in (Items, Answers),
    )
