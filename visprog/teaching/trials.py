"""Judging the learners by what they found in photos that they had not seen: thresholds, figures, a winner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..concepts.concept import NEAR_MISS
from ..concepts.finders import SAME_OBJECT, Candidates, Finder, Part
from ..concepts.grids import partners
from .linear import logistic
from .views import Labels

_WELL_FITTED = 0.5  # the IoU from which a box fits its object
_THRESHOLDS = np.linspace(0.2, 0.7, 26)
_PULL = 8.0  # towards a threshold of one half, in objects wrong for each unit of distance
_SLOPE_FREEDOM, _OFFSET_FREEDOM = 0.7, 1.4  # how far a finder's odds are expected to move from a plain mean
_CLEAR_LEAD = 2.0  # in standard deviations

Trial = tuple[Labels, Candidates]  # a photo, and what a finder that had not learned from it saw there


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
    """A finder, its threshold for each kind, and a trial of each photo."""

    finder: Finder
    thresholds: Sequence[float]
    trials: list[Trial]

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


Learned = tuple[tuple[Part, ...], list[Trial]]  # models, and trials with what they found side by side


def tuned(learned: Learned, photos: set[int]) -> Attempt:
    """With the probabilities and thresholds that suit the trials of those photos."""
    parts, trials = learned
    # The head alone gives probabilities, which a few photos only make worse.
    alone = parts[-1].role == "open_detector"
    odds = np.array([1.0, 0.0]) if alone else _fit_odds([each for each in trials if each[0].photo in photos])
    finder, trials = Finder(parts, odds), [(labels, found.weighed(odds)) for labels, found in trials]
    known = [each for each in trials if each[0].photo in photos]
    return Attempt(finder, [0.5 if alone else _threshold(known, kind) for kind in finder.kinds], trials)


def better(tried: Sequence[Learned], photos: set[int]) -> Attempt:
    """Of the head alone and the head with the networks, if both were tried: by those photos.

    The trials flatter the head: each tests one network, where the finder has the mean of four. So the head
    must lead by more than chance, taking mistakes to be Poisson counts.
    """
    attempts = [tuned(each, photos) for each in tried]
    head, both = attempts[0].on(photos).wrong, attempts[-1].on(photos).wrong
    return attempts[0] if both - head >= _CLEAR_LEAD * np.sqrt(both + head) else attempts[-1]


def trial_of(labels: Labels, found: Candidates) -> Trial:
    """Without the candidates in regions that the labels say nothing about."""
    return labels, found.only(hits(found.boxes, labels.boxes) | ~labels.ignores(found.boxes))


def hits(found: np.ndarray, true: np.ndarray, least: float = SAME_OBJECT) -> np.ndarray:
    """Whether each box, taken in order, is the first on some true box."""
    return partners(found, true, least) >= 0


def _fit_odds(trials: Sequence[Trial]) -> np.ndarray:
    """Platt's scaling, drawn gently towards the plain mean of the models' log odds."""
    log_odds = np.concatenate([found.log_odds for _, found in trials])
    real = np.concatenate([hits(found.boxes, labels.boxes) for labels, found in trials])
    inputs = np.column_stack([log_odds * _SLOPE_FREEDOM, np.full(len(real), _OFFSET_FREEDOM)])
    moved = logistic(inputs, log_odds.mean(1), real)
    slopes = 1 / log_odds.shape[1] + moved[:-1] * _SLOPE_FREEDOM
    return np.append(slopes.clip(min=0.1), moved[-1] * _OFFSET_FREEDOM)


def _tally(trials: Sequence[Trial], kind: int, threshold: float, iou: float = SAME_OBJECT) -> Tally:
    rows = []
    for labels, candidates in trials:
        found = candidates.boxes[candidates.verdicts([kind], threshold)[1]]
        true = labels.boxes[labels.kinds == kind]
        rows.append((len(true), len(found), hits(found, true, iou).sum(), abs(len(found) - len(true))))
    return Tally(*np.sum(rows, 0).tolist())


def _threshold(trials: Sequence[Trial], kind: int) -> float:
    """The one with the fewest wrong boxes and the least miscount, smoothed, as the photos are few."""
    wrong = np.array([_tally(trials, kind, threshold).wrong for threshold in _THRESHOLDS])
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.06) ** 2))
    smooth = nearness @ wrong / nearness.sum(1) + _PULL * abs(_THRESHOLDS - 0.5)
    return round(float(_THRESHOLDS[smooth.argmin()]), 2)
