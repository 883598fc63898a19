"""Probabilities, thresholds and figures, from what was found in photos that a network had not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..concepts import grids
from ..concepts.concept import NEAR_MISS, verdicts
from ..concepts.heads import sigmoid
from .views import View

IOU = 0.5  # of a reported match
SAME_OBJECT = 0.3  # a looser box still counts the object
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
    def miscount(self) -> float:
        return self.miscounted / max(self.true, 1)


def hits(found: np.ndarray, true: np.ndarray, least: float) -> np.ndarray:
    """Whether each box, taken in order, is the first on some true box."""
    overlaps, hit = grids.ious(found, true), np.zeros(len(found), bool)
    for n in np.flatnonzero(overlaps.max(1, initial=0) >= least):
        if overlaps[n].max() >= least:
            hit[n] = True
            overlaps[:, overlaps[n].argmax()] = 0
    return hit


def fit_odds(trials: Sequence[Trial]) -> np.ndarray:
    """Platt's scaling, drawn gently towards leaving the log odds as they are."""
    log_odds = np.concatenate([trial.log_odds for trial in trials])
    real = np.concatenate([hits(trial.boxes, trial.view.boxes, SAME_OBJECT) for trial in trials])
    x, start = np.stack([log_odds, np.ones_like(log_odds)], 1).astype(float), np.array([1.0, 0.0])
    odds, pull = start, np.diag([2.0, 0.5])
    for _ in range(60):
        p = sigmoid(x @ odds)
        curvature = x.T * (p * (1 - p)) @ x + pull
        odds = odds - np.linalg.solve(curvature, x.T @ (p - real) + pull @ (odds - start)).clip(-0.3, 0.3)
    return np.array([max(odds[0], 0.1), odds[1]], np.float32)


def tally(trials: Sequence[Trial], odds: np.ndarray, kind: int, threshold: float, iou: float = IOU) -> Tally:
    rows = []
    for trial in trials:
        found = trial.boxes[verdicts(trial.chances(odds), [kind], threshold)[1]]
        true = trial.view.boxes[trial.view.kinds == kind]
        rows.append((len(true), len(found), hits(found, true, iou).sum(), abs(len(found) - len(true))))
    return Tally(*np.sum(rows, 0).tolist())


def unseen_share(trials: Sequence[Trial], odds: np.ndarray, kind: int) -> float:
    """Half an object is added, as a few photos cannot show that none is ever missed."""
    loose = tally(trials, odds, kind, NEAR_MISS, SAME_OBJECT)
    return round((loose.true - loose.matched + 0.5) / (loose.true + 1), 4)


def choose_threshold(trials: Sequence[Trial], odds: np.ndarray, kind: int) -> float:
    """The one with the fewest wrong boxes and the least miscount, smoothed, as the photos are few."""
    tallies = [tally(trials, odds, kind, threshold, SAME_OBJECT) for threshold in _THRESHOLDS]
    wrong = np.array([t.miscounted + (t.true + t.found - 2 * t.matched) / 2 for t in tallies])
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.06) ** 2))
    smooth = nearness @ wrong / nearness.sum(1) + _PULL * abs(_THRESHOLDS - 0.5)
    return round(float(_THRESHOLDS[smooth.argmin()]), 2)
