"""The options that a user gives a back end, checked."""

from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, create_model

from visprog import BackendConfig, InputError

Option = tuple[Any, Any]  # a pydantic type and its field


def Number(default: float, low: float, high: float) -> Option:
    return int | float, Field(default, ge=low, le=high, description=f"a number from {low:g} to {high:g}")


def OneOf(default: Any, others: tuple[Any, ...]) -> Option:
    choices = tuple(sorted((default, *others)))
    among = AfterValidator(lambda value: choices[choices.index(value)])  # Literal would take 1 for true
    return Annotated[type(default), among], Field(default, description=" or ".join(map(str, choices)).lower())


def read_options(config: BackendConfig, role: str, **known: Any) -> dict[str, Any]:
    """Every known option's value. An unknown or unusable one is refused."""
    options = create_model(role, __config__=ConfigDict(extra="forbid", strict=True), **known)
    try:
        return dict(options(**config.options))
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    if name not in known:
        offer = f"Its options are: {', '.join(known)}." if known else "It has none."
        raise InputError(f"This {role} has no option '{name}'. {offer}")
    raise InputError(f"{role}.{name} must be {known[name][1].description}, not {config.options[name]!r}.")
