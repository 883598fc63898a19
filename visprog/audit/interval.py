"""How likely each item is to be drawn, and the total that a sample then gives, with a 95% interval.

Checked items count at their truths, so only the others are uncertain. An item that was drawn with chance p
stands for about 1/p - 1 unchecked ones, and the interval comes from drawing those numbers at random many
times (a Bayesian bootstrap). Rare large errors then give a lopsided interval, as they should. A sample with
no such error does not show that there is none, so each bound imagines one more checked item that is badly
wrong in its direction (as Gaffke's bound does). A count's upper bound also leaves room for a crowd that was
overlooked in as many photos as the sample could miss. benchmarks/audit.py measures the constants' effect.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

LEVEL = 0.95
_DRAWS = 2000
_BY_SIZE, _FULLEST, _FULLEST_SHARE = 0.75, 0.7, 0.08  # beside a weight of 1 that all items have alike
_NO_CONFIDENCE, _AT_LEAST = 2.5, 2.0  # how many times likelier these make an item to be drawn
_INVENTED = 0.3  # the imagined overcount, in mean answers
_CROWD = 2.0  # an overlooked crowd, in imagined undercounts


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def weights(
    answers: Sequence[float | None], confidences: Sequence[float], at_least: Sequence[bool], yes_no: bool
) -> np.ndarray:
    """Higher where an error is likely or would be large."""
    doubt = 1 + (_NO_CONFIDENCE - 1) * (1 - np.clip(confidences, 0, 1))
    if yes_no:
        return doubt
    size = np.abs(_filled(answers))
    ranked = np.sort(size)
    fuller = 1 - (np.searchsorted(ranked, size) + np.searchsorted(ranked, size, "right")) / 2 / len(size)
    top = np.exp(-fuller / _FULLEST_SHARE)
    bulk = 1 + _BY_SIZE * size / (size.mean() or 1) + _FULLEST * top / top.mean()
    return bulk * doubt * np.where(at_least, _AT_LEAST, 1)


def corrected_total(
    answers: Sequence[float | None], chances: np.ndarray, truths: Mapping[int, float], yes_no: bool
) -> Interval:
    """`chances` are every item's of being in the sample, and `truths` are the sample's, by position."""
    known = float(sum(truths.values()))
    if len(truths) == len(answers):
        return Interval(known, known, known)
    model, sampled, truth = _filled(answers), list(truths), np.array(list(truths.values()), float)
    unseen = np.delete(np.arange(len(model)), sampled)
    typical = max(np.abs(model).mean(), np.abs(truth).mean() / 2)
    tail, crowd = (1 - LEVEL) / 2, 0.0
    sizes = np.abs(model) + (typical or 1)  # a model misses more where there is more
    if yes_no:
        sizes, imagined = np.ones(len(model)), (-1.0, 1.0)
    elif all(float(value).is_integer() for value in (*filter(None, answers), *truth)):
        imagined = -max(_INVENTED * typical, 1), max(typical + model.std() / 2, 1)
        crowd = _CROWD * imagined[1] * (1 - tail ** (1 / len(truth))) / sizes[unseen].mean()
    else:
        imagined = -typical - model.std(), typical + model.std()
    errors, seen, chance = truth - model[sampled], sizes[sampled], np.minimum(chances[sampled], 0.999)
    stands_for, dice = 1 / chance - 1, np.random.default_rng(0)
    drawn = dice.standard_gamma(1 - chance, (_DRAWS, len(chance))) / chance
    extra = dice.standard_exponential(_DRAWS) * (stands_for @ seen) / len(seen)
    lower, upper = (
        (drawn @ errors + extra * error / sizes[unseen].mean()) / (drawn @ seen + extra) for error in imagined
    )
    rate = stands_for @ errors / (stands_for @ seen)
    rates = rate, min(np.quantile(lower, tail), rate), max(np.quantile(upper, 1 - tail), rate + crowd)
    least = 0 if min(*model, *truth) >= 0 else -math.inf
    rest = model[unseen].sum() + np.array(rates) * sizes[unseen].sum()
    return Interval(*(known + rest.clip(least, len(unseen) if yes_no else None)).tolist())


def missable_share(weights: np.ndarray, checked: int, unchecked: np.ndarray) -> float:
    """The largest share of all items that `checked` draws would miss whole, one time in twenty.

    The worst case is taken, in which they are the unchecked items that were least likely to be drawn.
    """
    missed = (1 - np.cumsum(np.sort(unchecked)) / weights.sum()) ** checked
    return min(int((missed >= 1 - LEVEL).sum()) + 1, len(unchecked)) / len(weights)


def _filled(answers: Sequence[float | None]) -> np.ndarray:
    """An item with no answer starts from the others' mean, and the sample corrects that too."""
    given = [answer for answer in answers if answer is not None] or [0.0]
    return np.nan_to_num(np.array(answers, float), nan=float(np.mean(given)))
