"""The options that a user gives a back end, checked."""

from typing import NamedTuple

from visprog import BackendConfig, InputError


class Number(NamedTuple):
    default: float
    low: float
    high: float

    def allows(self, value: object) -> bool:
        return (
            not isinstance(value, bool) and isinstance(value, int | float) and self.low <= value <= self.high
        )

    def __str__(self) -> str:
        return f"a number from {self.low:g} to {self.high:g}"


class OneOf(NamedTuple):
    default: int
    others: tuple[int, ...]

    def allows(self, value: object) -> bool:
        return type(value) is type(self.default) and value in (self.default, *self.others)

    def __str__(self) -> str:
        return " or ".join(map(str, sorted((self.default, *self.others)))).lower()


def read_options(config: BackendConfig, role: str, **known: Number | OneOf) -> dict[str, float]:
    """Every known option's value. An unknown or unusable one is refused."""
    for name, value in config.options.items():
        if name not in known:
            offer = f"Its options are: {', '.join(known)}." if known else "It has none."
            raise InputError(f"This {role} has no option '{name}'. {offer}")
        if not known[name].allows(value):
            raise InputError(f"{role}.{name} must be {known[name]}, not {value!r}.")
    return {name: config.options.get(name, option.default) for name, option in known.items()}
