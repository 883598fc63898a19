"""Text, numbers and truth values that carry their alternatives."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from ..errors import StepError

T = TypeVar("T")
U = TypeVar("U")

_MAX_OUTCOMES = 40


@dataclass(frozen=True)
class Uncertain(Generic[T]):
    """A value and the probability of each outcome. What is missing from 1 belongs to unlisted outcomes."""

    value: T
    distribution: Mapping[T, float]

    def __post_init__(self) -> None:
        ranked = sorted(self.distribution.items(), key=lambda pair: (pair[0] != self.value, -pair[1]))
        if not all(-1e-6 <= p <= 1 + 1e-3 for _, p in ranked):
            raise ValueError("probabilities must lie between 0 and 1")
        kept = {outcome: min(max(float(p), 0.0), 1.0) for outcome, p in ranked[:_MAX_OUTCOMES]}
        object.__setattr__(self, "distribution", kept)

    @classmethod
    def of(cls, value: "T | Uncertain[T]") -> "Uncertain[T]":
        """`value` as it is, or as a certainty."""
        return value if isinstance(value, Uncertain) else cls(value, {value: 1.0})

    @classmethod
    def best(cls, distribution: Mapping[T, float]) -> "Uncertain[T]":
        return cls(max(distribution, key=lambda outcome: distribution[outcome]), distribution)

    @staticmethod
    def truth(probability: float, value: bool | None = None) -> "Uncertain[bool]":
        value = bool(probability > 0.5) if value is None else value
        return Uncertain(value, {True: probability, False: 1 - probability})

    @staticmethod
    def successes(probabilities: Iterable[float], value: int) -> "Uncertain[int]":
        """How many of some independent events happen (the Poisson binomial distribution)."""
        counts = [1.0]
        for p in probabilities:
            counts = [a * (1 - p) + b * p for a, b in zip([*counts, 0.0], [0.0, *counts], strict=True)]
        return Uncertain(value, {n: p for n, p in enumerate(counts) if p > 1e-4 or n == value})

    @property
    def probability(self) -> float:
        return self.distribution.get(self.value, 0.0)

    @property
    def runner_up(self) -> tuple[T, float] | None:
        """The likeliest other outcome and its probability."""
        return next(((v, p) for v, p in self.distribution.items() if v != self.value and p > 0), None)

    def scaled(self, factor: float) -> Self:
        """When it holds only if something else does, whose probability is `factor`."""
        return replace(self, distribution={outcome: p * factor for outcome, p in self.distribution.items()})

    def map(self, function: Callable[[T], U]) -> "Uncertain[U]":
        return combine(function, self)


def combine(function: Callable[..., U], *inputs: Uncertain[Any]) -> Uncertain[U]:
    """Apply `function` to independent uncertain inputs.

    An error on the actual values is raised. An alternative on which it fails becomes an unlisted outcome.
    """
    value = function(*(item.value for item in inputs))
    distribution: dict[U, float] = defaultdict(float)
    for outcomes in itertools.product(*(item.distribution.items() for item in inputs)):
        try:
            distribution[function(*(v for v, _ in outcomes))] += math.prod(p for _, p in outcomes)
        except StepError:
            continue
    return Uncertain(value, {outcome: min(p, 1.0) for outcome, p in distribution.items()})


def plain(value: Any) -> Any:
    """A value without its alternatives."""
    return value.value if isinstance(value, Uncertain) else value
