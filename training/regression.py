"""Logistic regression on named evidence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from visprog import sigmoid

_PULL = 1.0  # towards the starting weights, so that a small sample cannot give wild ones
_ROUNDS = 25


class Sample(NamedTuple):
    """Some verdicts, and the evidence for each."""

    evidence: Mapping[str, np.ndarray | float]
    outcomes: Sequence[bool]
    weight: float = 1.0
    group: str = ""  # a check leaves out whole groups, such as nouns


def fit(samples: Sequence[Sample], start: Mapping[str, float]) -> dict[str, float]:
    """`start` has a weight for each kind of evidence, and perhaps a bias."""
    rows, outcomes, importance = _table(samples, start)
    first = weights = np.array(list(start.values()), float)

    def loss(tried: np.ndarray) -> float:
        misses = importance @ _log_losses(rows @ tried, outcomes)
        return float(misses + _PULL * ((tried - first) ** 2).sum() / 2)

    for _ in range(_ROUNDS):  # Newton's method. From a start that is too sure, a whole step overshoots
        chances = sigmoid(rows @ weights)
        slope = rows.T @ (importance * (chances - outcomes)) + _PULL * (weights - first)
        curvature = (rows.T * importance * chances * (1 - chances)) @ rows + _PULL * np.eye(len(first))
        step = np.linalg.solve(curvature, slope)
        weights = min((weights - step / 2**n for n in range(12)), key=loss)
    return dict(zip(start, weights.round(3).tolist(), strict=True))


def surprise(samples: Sequence[Sample], weights: Mapping[str, float]) -> float:
    """The mean log loss."""
    rows, outcomes, importance = _table(samples, weights)
    odds = rows @ np.array(list(weights.values()))
    return float(np.average(_log_losses(odds, outcomes), weights=importance))


def checked(samples: Sequence[Sample], start: Mapping[str, float]) -> str:
    """How weights that are fitted on half of the groups do on the other half."""
    groups = sorted({sample.group for sample in samples})
    halves = [[sample for sample in samples if sample.group in groups[n::2]] for n in (0, 1)]
    if not all(halves):
        return "too few groups for a check"
    fitted = np.mean([surprise(test, fit(train, start)) for train, test in (halves, halves[::-1])])
    default = np.mean([surprise(half, start) for half in halves])
    return f"log loss {fitted:.3f} on groups left out of the fit, and {default:.3f} with the default weights"


def _log_losses(odds: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(outcomes, -odds, odds))


def _table(samples: Sequence[Sample], names: Mapping[str, float]) -> tuple[np.ndarray, ...]:
    def column(sample: Sample, name: str) -> np.ndarray:
        return np.broadcast_to(sample.evidence.get(name, float(name == "bias")), len(sample.outcomes))

    rows = np.vstack([np.column_stack([column(sample, name) for name in names]) for sample in samples])
    importance = np.concatenate([np.full(len(sample.outcomes), sample.weight) for sample in samples])
    return rows, np.concatenate([sample.outcomes for sample in samples]), importance
