"""Calling a module: its arguments converted, its result checked, and anything it raises made ours."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..errors import Absent, StepError, VisprogError
from ..language import Parameter
from ..limits import MAX_LIST_ITEMS, MAX_TEXT_CHARS
from ..registry import Module
from ..registry.modules import CONTEXT
from ..values import (
    SCALARS,
    Answers,
    Items,
    Object,
    Objects,
    Printed,
    Type,
    Uncertain,
    plain,
    to_number,
    to_text,
    to_truth,
    type_of,
)
from ..values.convert import bounded, quote
from ..values.english import with_article
from .context import StepContext
from .models import NeedsModel, cause_of

CONVERSIONS: dict[Type, Callable[[Any], Any]] = {
    Type.TEXT: to_text,
    Type.NUMBER: to_number,
    Type.TRUTH: to_truth,
}


def call_module(module: Module, values: Mapping[str, Any], context: StepContext, returns: Type) -> Any:
    """The module's result as it returned it: plain, or Uncertain."""
    parameters = {parameter.name: parameter for parameter in module.signature.parameters}
    arguments = {name: _argument(value, parameters[name]) for name, value in values.items()}
    for name, role in module.injected.items():
        arguments[name] = context if role == CONTEXT else getattr(context, role)
    try:
        result = module.function(**arguments)
    except (VisprogError, NeedsModel):
        raise
    except BaseException as error:
        # asyncio is told by its name, since importing it would slow every start.
        if not isinstance(error, Exception | SystemExit) and type(error).__name__ != "CancelledError":
            raise
        raise StepError(f"{module.name}() failed: {cause_of(error, module.function)}") from error
    checked = partial(_result, module=module, returns=returns)
    if isinstance(result, Items):
        checked(result.value)
        return result
    if not isinstance(result, Uncertain):
        return checked(result)
    if returns in (Type.IMAGE, Type.IMAGES, Type.OBJECTS, Type.RECORD):
        raise StepError(
            f"{module.name}() returned an Uncertain, but it is declared to return {returns.noun}."
        )
    return result.map(checked)


def _result(value: Any, module: Module, returns: Type) -> Any:
    try:
        value = tidy(value)
    except StepError as error:
        raise StepError(f"{module.name}() returned a value that cannot be used. {error}") from None
    if module.signature.gives_item and type_of(value) in SCALARS:
        value = CONVERSIONS[returns](value)
    kind = type_of(value)
    handed_on = module.signature.returns is None and {kind, returns} <= SCALARS
    if kind is not returns and not handed_on:
        found = kind.noun if kind else with_article(type(value).__name__)
        raise StepError(f"{module.name}() returned {found}, but it is declared to return {returns.noun}.")
    return value


def _argument(value: Any, parameter: Parameter) -> Any:
    if isinstance(value, Objects) and parameter.single:
        if not len(value):
            raise Absent(f"No {value.description} was found.")
        return value[0]
    if isinstance(value, Answers):
        return value if parameter.grouped or parameter.uncertain else value.value
    if isinstance(value, Items) and (parameter.grouped or parameter.uncertain):
        return value
    if not isinstance(value, Uncertain):
        return value
    converted = value.map(partial(_convert, parameter=parameter))
    if parameter.grouped:
        return Items.gather(converted.value)
    if parameter.uncertain:
        return converted
    return list(converted.value) if isinstance(converted.value, tuple) else converted.value


def _convert(value: Any, parameter: Parameter) -> Any:
    if type_of(value) not in parameter.types:
        value = next(convert for kind, convert in CONVERSIONS.items() if kind in parameter.types)(value)
    if parameter.whole and isinstance(value, float):
        if not value.is_integer():
            raise StepError(f"{parameter.name} must be a whole number, not {value}.")
        return int(value)
    if parameter.choices and isinstance(value, str) and value not in parameter.choices:
        raise StepError(f"{parameter.name} must be one of {parameter.kind}, not {quote(value)}.")
    return value


def tidy(value: Any) -> Any:
    """A result as the language holds it, within the limits."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Object):
        return Objects(value.image, (value,), value.label)
    if isinstance(value, dict | Answers):
        entries = value.entries if isinstance(value, Answers) else value
        names = tidy([str(name) for name in entries])
        return Answers(dict(zip(names, map(_entry, entries.values()), strict=True)))
    if isinstance(value, list | tuple):
        if len(value) > MAX_LIST_ITEMS:
            raise StepError(f"A list has {len(value):,} items; the limit is {MAX_LIST_ITEMS:,}.")
        if any(type_of(item) not in SCALARS for item in value if not isinstance(item, np.generic)):
            raise StepError("A list can hold only text, numbers and truth values.")
        return tuple(tidy(plain(item)) for item in value)
    if isinstance(value, str):
        if len(value) > MAX_TEXT_CHARS:
            raise StepError(f"A text has {len(value):,} characters; the limit is {MAX_TEXT_CHARS:,}.")
        return value if isinstance(value, Printed) else value.encode(errors="replace").decode()
    return bounded(value) if isinstance(value, int | float) else value


def _entry(value: Any) -> Uncertain[Any] | None:
    if type_of(tidy(plain(value))) not in SCALARS | {Type.LIST, Type.NONE}:
        raise StepError("A record can hold only text, numbers, truth values and lists.")
    if value is None or isinstance(value, Items):
        return value
    return value.map(tidy) if isinstance(value, Uncertain) else Uncertain.of(tidy(value))
