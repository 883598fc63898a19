"""Probabilities, thresholds and figures, from what was found in photos that a learner had not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..concepts.concept import NEAR_MISS, Finder, LookFinder, verdicts
from ..concepts.heads import sigmoid
from ..values.geometry import overlaps
from .views import View

SAME_OBJECT = 0.3  # the IoU from which a box counts as having found an object
_WELL_FITTED = 0.6
_THRESHOLDS = np.linspace(0.2, 0.7, 26)
_PULL = 8.0  # towards a threshold of one half, in objects wrong for each unit of distance


class Trial(NamedTuple):
    """A held-out view, and the candidates in it, best first."""

    view: View
    boxes: np.ndarray
    log_odds: np.ndarray
    kinds: np.ndarray  # boxes x kinds, as probabilities

    def chances(self, odds: np.ndarray) -> np.ndarray:
        return sigmoid(self.log_odds * odds[0] + odds[1])[:, None] * self.kinds


class Tally(NamedTuple):
    true: int
    found: int
    matched: int
    miscounted: int

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.true + self.found, 1)

    @property
    def figures(self) -> dict[str, float]:
        shares = {"miscount": round(self.miscounted / max(self.true, 1), 4), "f1": round(self.f1, 4)}
        return shares | {"boxed": self.true, "found": self.matched, "false": self.found - self.matched}

    @property
    def wrong(self) -> float:
        """Both wrong boxes and wrong counts matter."""
        return self.miscounted + (self.true + self.found - 2 * self.matched) / 2


class Setting(NamedTuple):
    """What turns a learner's log odds into verdicts."""

    odds: np.ndarray
    thresholds: list[float]  # by kind

    @classmethod
    def of(cls, finder: Finder, trials: Sequence[Trial]) -> "Setting":
        """A head on looks gives probabilities already, and setting them on a few photos makes them worse."""
        kinds = range(len(finder.kinds.bias))
        if isinstance(finder, LookFinder):
            return cls(finder.odds, [0.5 for _ in kinds])
        odds = _fit_odds(trials)
        return cls(odds, [_threshold(trials, odds, kind) for kind in kinds])

    def tallies(self, trials: Sequence[Trial]) -> list[Tally]:
        return [_tally(trials, self.odds, kind, least) for kind, least in enumerate(self.thresholds)]

    def wrong(self, trials: Sequence[Trial]) -> float:
        """For choosing between learners, so a box that fits only loosely counts for something too."""
        kinds = enumerate(self.thresholds)
        strict = [_tally(trials, self.odds, kind, least, _WELL_FITTED) for kind, least in kinds]
        return sum(tally.wrong for tally in (*self.tallies(trials), *strict))


def hits(found: np.ndarray, true: np.ndarray, least: float = SAME_OBJECT) -> np.ndarray:
    """Whether each box, taken in order, is the first on some true box."""
    ious, hit = overlaps(found, true)[0], np.zeros(len(found), bool)
    for n in np.flatnonzero(ious.max(1, initial=0) >= least):
        if ious[n].max() >= least:
            hit[n] = True
            ious[:, ious[n].argmax()] = 0
    return hit


def _fit_odds(trials: Sequence[Trial]) -> np.ndarray:
    """Platt's scaling, drawn gently towards leaving the log odds as they are."""
    log_odds = np.concatenate([trial.log_odds for trial in trials])
    real = np.concatenate([hits(trial.boxes, trial.view.boxes) for trial in trials])
    x, start = np.stack([log_odds, np.ones_like(log_odds)], 1).astype(float), np.array([1.0, 0.0])
    odds, pull = start, np.diag([2.0, 0.5])
    for _ in range(60):
        p = sigmoid(x @ odds)
        curvature = x.T * (p * (1 - p)) @ x + pull
        odds = odds - np.linalg.solve(curvature, x.T @ (p - real) + pull @ (odds - start)).clip(-0.3, 0.3)
    return np.array([max(odds[0], 0.1), odds[1]], np.float32)


def _tally(
    trials: Sequence[Trial], odds: np.ndarray, kind: int, threshold: float, iou: float = SAME_OBJECT
) -> Tally:
    rows = []
    for trial in trials:
        found = trial.boxes[verdicts(trial.chances(odds), [kind], threshold)[1]]
        true = trial.view.boxes[trial.view.kinds == kind]
        rows.append((len(true), len(found), hits(found, true, iou).sum(), abs(len(found) - len(true))))
    return Tally(*np.sum(rows, 0).tolist())


def unseen_share(trials: Sequence[Trial], odds: np.ndarray, kind: int) -> float:
    """Half an object is added, as a few photos cannot show that none is ever missed."""
    loose = _tally(trials, odds, kind, NEAR_MISS)
    return round((loose.true - loose.matched + 0.5) / (loose.true + 1), 4)


def _threshold(trials: Sequence[Trial], odds: np.ndarray, kind: int) -> float:
    """The one with the fewest wrong boxes and the least miscount, smoothed, as the photos are few."""
    wrong = np.array([_tally(trials, odds, kind, threshold).wrong for threshold in _THRESHOLDS])
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.06) ** 2))
    smooth = nearness @ wrong / nearness.sum(1) + _PULL * abs(_THRESHOLDS - 0.5)
    return round(float(_THRESHOLDS[smooth.argmin()]), 2)
