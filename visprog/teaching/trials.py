"""Judging the learners by what they found in photos that they had not seen: thresholds, figures, a winner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..concepts.concept import NEAR_MISS
from ..concepts.finders import Candidates, Finder, LookFinder
from ..values.geometry import overlaps
from .linear import logistic
from .views import View

SAME_OBJECT, _WELL_FITTED = 0.3, 0.5  # the IoUs from which a box has found an object, and fits it
_THRESHOLDS = np.linspace(0.2, 0.7, 26)
_PULL = 8.0  # towards a threshold of one half, in objects wrong for each unit of distance
_ODDS_FREEDOM = np.sqrt([0.5, 2.0])  # how far the slope and the offset are expected to move from 1 and 0
_CLEAR_LEAD = 2.0  # in standard deviations

Trial = tuple[View, Candidates]  # a view, and what a finder that had not learned from its photo saw in it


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


class Attempt(NamedTuple):
    """A learner's finder, and a trial of each photo."""

    finder: Finder
    trials: list[Trial]
    thresholds: Sequence[float] = ()  # by kind

    def tuned(self, photos: set[int]) -> "Attempt":
        """With the probabilities and thresholds that suit the trials of those photos."""
        kinds = range(len(self.finder.kinds.bias))
        if isinstance(self.finder, LookFinder):  # it gives probabilities, which a few photos only make worse
            return self._replace(thresholds=[0.5 for _ in kinds])
        odds = _fit_odds(self.on(photos).trials)
        trials = [(view, found.calibrated(odds)) for view, found in self.trials]
        known = [trial for trial in trials if trial[0].photo in photos]
        return Attempt(replace(self.finder, odds=odds), trials, [_threshold(known, kind) for kind in kinds])

    def on(self, photos: set[int]) -> "Attempt":
        return self._replace(trials=[trial for trial in self.trials if trial[0].photo in photos])

    def tallies(self, iou: float = SAME_OBJECT) -> list[Tally]:
        return [_tally(self.trials, kind, least, iou) for kind, least in enumerate(self.thresholds)]

    @property
    def wrong(self) -> float:
        """A box that fits only loosely counts as wrong."""
        return sum(tally.wrong for tally in self.tallies(_WELL_FITTED))

    def unseen_share(self, kind: int) -> float:
        """Half an object is added, as a few photos cannot show that none is ever missed."""
        loose = _tally(self.trials, kind, NEAR_MISS)
        return round((loose.true - loose.matched + 0.5) / (loose.true + 1), 4)


def better(attempts: Sequence[Attempt], photos: set[int]) -> Attempt:
    """Of the head and the networks, or the only one that was tried: by those photos, and tuned on them.

    The trials flatter the head: each tests one network alone, where the finder is the mean of four. So
    the head must lead by more than chance, taking mistakes to be Poisson counts.
    """
    tuned = [attempt.tuned(photos) for attempt in attempts]
    head, networks = tuned[0].on(photos).wrong, tuned[-1].on(photos).wrong
    return tuned[0] if networks - head >= _CLEAR_LEAD * np.sqrt(networks + head) else tuned[-1]


def trial_of(view: View, found: Candidates) -> Trial:
    """Without the candidates in regions that the labels say nothing about."""
    known = hits(found.boxes, view.boxes) | ~view.ignores(found.boxes)
    return view, Candidates(*(part[known] for part in found))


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
    log_odds = np.concatenate([found.log_odds for _, found in trials])
    real = np.concatenate([hits(found.boxes, view.boxes) for view, found in trials])
    inputs = np.column_stack([log_odds, np.ones_like(log_odds)]) * _ODDS_FREEDOM
    slope, offset = logistic(inputs, log_odds, real) * _ODDS_FREEDOM
    return np.array([max(1 + slope, 0.1), offset], np.float32)


def _tally(trials: Sequence[Trial], kind: int, threshold: float, iou: float = SAME_OBJECT) -> Tally:
    rows = []
    for view, candidates in trials:
        found = candidates.boxes[candidates.verdicts([kind], threshold)[1]]
        true = view.boxes[view.kinds == kind]
        rows.append((len(true), len(found), hits(found, true, iou).sum(), abs(len(found) - len(true))))
    return Tally(*np.sum(rows, 0).tolist())


def _threshold(trials: Sequence[Trial], kind: int) -> float:
    """The one with the fewest wrong boxes and the least miscount, smoothed, as the photos are few."""
    wrong = np.array([_tally(trials, kind, threshold).wrong for threshold in _THRESHOLDS])
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.06) ** 2))
    smooth = nearness @ wrong / nearness.sum(1) + _PULL * abs(_THRESHOLDS - 0.5)
    return round(float(_THRESHOLDS[smooth.argmin()]), 2)
