"""Intervals, paired differences and calibration."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TypedDict

Z = 1.959964  # 95% of a normal distribution
BINS = 10

Scored = tuple[float, bool]  # a confidence, and whether the answer was right


class Share(TypedDict):
    count: int
    total: int
    value: float | None  # None when the total is 0
    low: float
    high: float


class Difference(TypedDict):
    value: float
    low: float
    high: float
    only_first: int
    only_second: int
    p: float


class Bin(TypedDict):
    confidence: float
    accuracy: float
    total: int


def wilson(count: float, total: int) -> tuple[float, float]:
    """Wilson's 95% score interval."""
    if not total:
        return 0.0, 1.0
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def share(outcomes: Iterable[bool]) -> Share:
    outcomes = list(outcomes)
    return share_of(sum(outcomes), len(outcomes))


def share_of(count: int, total: int) -> Share:
    low, high = wilson(count, total)
    value = round(count / total, 4) if total else None
    return Share(count=count, total=total, value=value, low=round(low, 4), high=round(high, 4))


def paired_difference(pairs: Sequence[tuple[bool, bool]]) -> Difference:
    """The first share minus the second, with Newcombe's (1998) paired interval and McNemar's exact test."""
    n = len(pairs)
    both, first, second, neither = (pairs.count(cell) for cell in itertools.product((True, False), repeat=2))
    p1, p2 = (both + first) / n, (both + second) / n
    (low1, high1), (low2, high2) = wilson(both + first, n), wilson(both + second, n)
    margins = (both + first) * (second + neither) * (both + second) * (first + neither)
    cross = both * neither - first * second
    phi = (max(cross - n / 2, 0) if cross > 0 else cross) / math.sqrt(margins) if margins else 0.0

    def reach(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * phi * a * b + b * b, 0.0))

    return Difference(
        value=round(p1 - p2, 4),
        low=round(p1 - p2 - reach(p1 - low1, high2 - p2), 4),
        high=round(p1 - p2 + reach(high1 - p1, p2 - low2), 4),
        only_first=first,
        only_second=second,
        p=_sign_test(min(first, second), first + second),
    )


def _sign_test(fewer: int, total: int) -> float:
    logs = (
        math.lgamma(total + 1) - math.lgamma(k + 1) - math.lgamma(total - k + 1) - total * math.log(2)
        for k in range(fewer + 1)
    )
    return min(2 * sum(map(math.exp, logs)), 1.0)


def accuracy_at(scored: Sequence[Scored], coverages: Iterable[float]) -> list[float]:
    """The accuracy of the most confident share of the items, for each share.

    Items of equal confidence count as their average, so their order cannot flatter the result.
    """
    ranked: list[float] = []
    for _, group in itertools.groupby(sorted(scored, reverse=True), key=lambda pair: pair[0]):
        tied = [right for _, right in group]
        ranked += [sum(tied) / len(tied)] * len(tied)
    totals = list(itertools.accumulate(ranked))
    sizes = (max(math.ceil(round(coverage * len(ranked), 6)), 1) for coverage in coverages)
    return [round(totals[size - 1] / size, 4) for size in sizes]


def calibration_bins(scored: Iterable[Scored]) -> list[Bin]:
    """The occupied ones of ten equal bands of confidence."""
    bands: list[list[Scored]] = [[] for _ in range(BINS)]
    for pair in scored:
        bands[min(int(pair[0] * BINS), BINS - 1)].append(pair)
    return [
        Bin(
            confidence=round(sum(confidence for confidence, _ in band) / len(band), 4),
            accuracy=round(sum(right for _, right in band) / len(band), 4),
            total=len(band),
        )
        for band in bands
        if band
    ]


def calibration_error(bins: Sequence[Bin]) -> float | None:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    total = sum(band["total"] for band in bins)
    gaps = sum(abs(band["confidence"] - band["accuracy"]) * band["total"] for band in bins)
    return round(gaps / total, 4) if total else None
