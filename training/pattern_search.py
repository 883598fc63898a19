"""Fitting a few numbers to a loss that may have steps in it."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any, TypeVar

import numpy as np

PULL = 0.5  # towards the defaults, so that a small sample cannot give wild numbers

Fit = TypeVar("Fit", bound=Any)


def minimised(kind: type[Fit], loss: Callable[[Fit], float]) -> Fit:
    """`kind` is a dataclass of numbers, and the search starts from its defaults."""
    start = np.array(astuple(kind()))

    def total(point: np.ndarray) -> float:
        return loss(kind(*point)) + PULL * float(np.sum((point - start) ** 2))

    point, least = start, total(start)
    for step in 0.5 ** np.arange(1, 10):
        improved = True
        while improved:
            improved = False
            for move in np.vstack([np.eye(len(start)), -np.eye(len(start))]) * step:
                if (value := total(point + move)) < least - 1e-3:
                    point, least, improved = point + move, value, True
    return kind(*point.round(3).tolist())


def surprise(chances: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return -np.log(np.where(outcomes, chances, 1 - chances).clip(1e-4))
