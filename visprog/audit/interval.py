"""The model's total, corrected by its errors on a random sample, with a 95% interval.

The sampled items count at their truths, so only the others are uncertain. A model misses more where there
is more, so an item's error is taken to grow with its answer: this is the ratio estimator of survey sampling.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_Z = 1.959964
_GROSS = 2.0  # in standard deviations of the answers
_MISSES = 0.5  # the rare large errors of a count, which a sample may lack, are things missed


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def corrected_total(answers: Sequence[float | None], truths: Mapping[int, float], yes_no: bool) -> Interval:
    """`answers` has None where the model gave none. `truths` is by position, and has two or more, or all."""
    if len(truths) == len(answers):
        return Interval(*[float(sum(truths.values()))] * 3)
    model = np.array(answers, float)
    sampled = np.isin(np.arange(len(model)), list(truths))
    truth = np.zeros(len(model))
    truth[list(truths)] = list(truths.values())
    answered = ~np.isnan(model)
    if (answered & sampled).sum() < 2:  # too few to learn the model's errors from
        answered[:] = False
    whole = all(value.is_integer() for value in (*model[answered], *truth))
    # The least error worth allowing for when the sample shows none.
    unit = max(float(whole), 0.1 * float(np.abs([*model[answered], *truth[sampled]]).mean()))
    total, variance, lean = _answered(model[answered], truth[answered], sampled[answered], unit, yes_no)
    others = int((~answered & ~sampled).sum())
    more, more_variance = _unanswered(truth[~answered & sampled], truth[sampled], others, unit)
    known, t = float(truth.sum()), _student(len(truths) - 1)
    estimate = known + total + more
    # A score interval, like Wilson's: were the total further out, the errors would vary more too.
    shift = t**2 * lean / 2
    margin = math.sqrt(t**2 * (variance + more_variance) + shift**2)
    least = known if min((*model[answered], *truth)) >= 0 else -math.inf
    most = known + int((~sampled).sum()) if yes_no else math.inf
    return Interval(
        *(
            min(max(value, least), most)
            for value in (estimate, estimate + shift - margin, estimate + shift + margin)
        )
    )


def _answered(
    model: np.ndarray, truth: np.ndarray, sampled: np.ndarray, unit: float, yes_no: bool
) -> tuple[float, float, float]:
    """The total of the items that were not sampled, its variance, and how fast that grows with the total."""
    if sampled.all():
        return 0.0, 0.0, 0.0
    sizes = np.ones(len(model)) if yes_no else np.abs(model) + (np.abs(model).mean() or 1)
    errors, seen, unseen = (truth - model)[sampled], sizes[sampled], sizes[~sampled].sum()
    rate, reach = errors.sum() / seen.sum(), unseen / seen.sum()
    rest = errors - rate * seen
    # Two errors are imagined besides those seen, as a sample with none does not show that there are none.
    # For a count, so is a gross one, on the scale on which the photos differ: a whole group overlooked.
    imagined = 2 * unit**2 + (0 if yes_no else (_GROSS * model.std()) ** 2)
    spread = ((rest**2 / seen).sum() + imagined / sizes.mean()) / (len(seen) - 1)
    skew = (rest**3).sum() / ((rest**2).sum() + 2 * unit**2 or 1) + (0 if yes_no else _MISSES * unit)
    return (
        float(model[~sampled].sum() + rate * unseen),
        float(spread * unseen * (1 + reach)),
        float(skew * reach),
    )


def _unanswered(theirs: np.ndarray, everyone: np.ndarray, others: int, unit: float) -> tuple[float, float]:
    """Items with no answer go by the truths of their own kind or, if none was drawn, by everyone's mean."""
    alike = theirs if len(theirs) else everyone.mean(keepdims=True)
    spread = max(alike.var(), everyone.var(ddof=1)) + 2 * unit**2 / len(everyone)
    return others * float(alike.mean()), float(spread * others * (1 + others / len(alike)))


def _student(freedom: int) -> float:
    """Student's t at 97.5%: exact for one and two degrees of freedom, and by Fisher's series beyond."""
    series = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    return {1: 12.706, 2: 4.303}.get(freedom, series + 2.56 / freedom**3)
