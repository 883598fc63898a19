"""Learns to find one family of objects in two ways, cross-validates both by photo, and picks one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..concepts import grids
from ..concepts.concept import Finder, GridFinder, LookFinder
from ..concepts.heads import Classifier, Layout, look_rows, search, search_look
from ..values.geometry import overlaps
from .calibration import Setting, Tally, Trial, hits
from .classifier import fit_classifier
from .labels.photos import Photo
from .linear import LEAST_OVERLAP, examples_in, fit_head
from .network import Samples, first_samples, mistakes, train
from .views import Tools, View, cells_for, labels_of, make_views, relative_sizes

log = logging.getLogger("visprog")

FOLDS = 4
STEPS = 600
_GOOD_ENOUGH = 0.3  # the F1 below which the networks are tried, even when the learning should be quick
_SHAPE_STEP = 1.7  # between the sizes of window
_LEAST_GRID_OVERLAP = 0.35
_FEWEST_UNBOXED = 3
_UNSET = np.array([1, 0], np.float32)  # odds that change nothing
Learner = tuple[list[View], Callable[[list[View]], "Attempt"]]  # what it learns from, and how


class Attempt(NamedTuple):
    finder: Finder
    trials: list[Trial]  # each from a finder that had not seen its photo


def learn_finder(
    photos: Sequence[Photo], names: Sequence[str], tools: Tools, quick: bool
) -> tuple[Attempt, Setting, list[Tally]]:
    """The better attempt, its setting, and a tally by kind.

    Each fold is tallied with the attempt and the setting that the other folds would choose.
    """
    folds, warned = _folds(photos), set[int]()

    def careful(views: list[View], attempt: Callable[[list[View]], Attempt]) -> Attempt:
        first = attempt(views)
        unboxed = _unboxed(first.trials)
        for n in sorted(unboxed.keys() - warned):
            warned.add(n)
            log.warning(
                "%s seems partly labelled: about %d more look like the examples. They were neither learned "
                "from nor scored. Box them, if they are real.",
                *(photos[n].path.name, len(unboxed[n])),
            )
        views = [v for v in views if v.plain or v.photo not in unboxed]
        views = [replace(v, ignored=np.vstack([v.ignored, *unboxed.get(v.photo, ())])) for v in views]
        return attempt(views) if unboxed else first

    def choose(without: int | None) -> tuple[Attempt, Setting]:
        known = [[t for t in attempt.trials if folds[t.view.photo] != without] for attempt in attempts]
        settings = [Setting.of(a.finder, trials) for a, trials in zip(attempts, known, strict=True)]
        best = min(range(len(attempts)), key=lambda n: settings[n].wrong(known[n]))
        return attempts[best], settings[best]

    attempts = [careful(*learner)] if (learner := _on_looks(photos, names, folds, tools)) else []
    quickly = [Setting.of(*attempt).tallies(attempt.trials) for attempt in attempts if quick]
    if not quickly or max(tally.f1 for tally in quickly[0]) < _GOOD_ENOUGH:
        attempts.append(careful(*_on_grids(photos, names, folds, tools)))
    tallies = []
    for fold in np.unique(folds).tolist():
        attempt, setting = choose(fold)
        tallies.append(setting.tallies([t for t in attempt.trials if folds[t.view.photo] == fold]))
    return *choose(None), [Tally(*row) for row in np.sum(tallies, 0).tolist()]


def _on_looks(
    photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools
) -> Learner | None:
    """A linear head for each kind. None if the open-vocabulary detector gives no looks."""
    looks = [tools.open_detector.look([p.open(tools.models)])[0] for p in tools.steps("Looking", photos)]
    if not all(looks):
        return None
    vectors = tools.open_detector.embed_phrases(list(names))

    def head(views: Sequence[View]) -> Classifier:
        rows, fitted = np.vstack([view.grid for view in views]), []
        heeded = np.concatenate([~view.ignores(looks[view.photo].xyxy) for view in views])
        for kind, vector in enumerate(vectors):
            yes, no = np.hstack([examples_in(looks[v.photo], v.boxes[v.kinds == kind]) for v in views])
            fitted.append(fit_head(rows, yes, no & heeded, vector))
        return Classifier(np.transpose(fitted)[:-1], np.transpose(fitted)[-1])

    def attempt(views: list[View]) -> Attempt:
        overlap = _overlap(views, LEAST_OVERLAP)
        without = {f: head([v for v in views if folds[v.photo] != f]) for f in np.unique(folds)}
        trials = [_trial(v, *search_look(without[folds[v.photo]], looks[v.photo], overlap)) for v in views]
        return Attempt(LookFinder(overlap, _UNSET, head(views)), trials)

    labels = (labels_of(photo, names, np.tile(photo.size or (), 2)) for photo in photos)
    return [View(n, True, look_rows(looks[n]), *own) for n, own in enumerate(labels)], attempt


def _on_grids(photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools) -> Learner:
    """The networks that are each tested on one fold are, together, the finder."""
    sizes = relative_sizes(photos, names)
    cells = cells_for(sizes)
    every, centre, axes = make_views(photos, names, cells, tools)
    layout = Layout(_shapes(sizes * cells), _overlap(every, _LEAST_GRID_OVERLAP))
    rows = np.vstack([grids.appearance(view.grid, view.boxes) for view in every])
    groups = np.concatenate([np.full(len(view.boxes), folds[view.photo]) for view in every])
    kinds, without = fit_classifier(rows, np.concatenate([view.kinds for view in every]), groups, len(names))

    def attempt(views: list[View]) -> Attempt:
        samples = first_samples(views, layout)
        first = train(samples, np.arange(len(samples.fit)), STEPS // 3, seed=FOLDS)
        samples = Samples.joined([samples, mistakes(first, views, layout)])
        networks, trials = [], []
        for fold in tools.steps("Learning", range(FOLDS)):  # one with no photos learns from all of them
            networks.append(train(samples, np.flatnonzero(folds[samples.photo] != fold), STEPS, seed=fold))
            for view in (view for view in views if view.plain and folds[view.photo] == fold):
                boxes, log_odds = search(networks[-1:], view.grid, layout)
                which = without.get(fold, kinds)(grids.appearance(view.grid, boxes))
                trials.append(_trial(view, boxes, log_odds, which))
        return Attempt(GridFinder(cells, layout, centre, axes, tuple(networks), _UNSET, kinds), trials)

    return every, attempt


def _trial(view: View, boxes: np.ndarray, log_odds: np.ndarray, kinds: np.ndarray) -> Trial:
    known = hits(boxes, view.boxes) | ~view.ignores(boxes)
    return Trial(view, boxes[known], log_odds[known], kinds[known])


def _shapes(sizes: np.ndarray) -> np.ndarray:
    """Windows from the smallest examples' size to the largest's, in their usual proportions."""
    low, high = np.quantile(np.sqrt(sizes.prod(1)), [0.05, 0.95]) * [0.9, 1.1]
    count = int(np.ceil(np.log(high / low) / np.log(_SHAPE_STEP))) + 1
    stretch = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1]))
    return np.outer(np.geomspace(max(low, 1), max(high, 1), count), [stretch, 1 / stretch]).astype(np.float32)


def _overlap(views: Sequence[View], least: float) -> float:
    """More than usual where the examples' own boxes overlap, as those of slanted neighbours do."""
    others = (overlaps(view.boxes, view.boxes)[0] - np.eye(len(view.boxes)) for view in views)
    nearest = np.concatenate([ious.max(1, initial=0) for ious in others])
    return float(np.clip(np.quantile(nearest, 0.95) + 0.12, least, 0.7))


def _folds(photos: Sequence[Photo]) -> np.ndarray:
    """Dealt out in order of how much the photos hold, so that the folds are alike. Copies stay together."""
    fullest = list(dict.fromkeys(p.source for p in sorted(photos, key=lambda photo: -len(photo.marks))))
    return np.array([fullest.index(photo.source) % FOLDS for photo in photos])


def _unboxed(trials: Sequence[Trial]) -> dict[int, np.ndarray]:
    """By photo, what looks like the examples and has no box, where there is too much of it for chance."""
    matched = np.concatenate([t.log_odds[hits(t.boxes, t.view.boxes)] for t in trials])
    if not len(matched):
        return {}
    weak, typical = np.quantile(matched, [0.05, 0.4])
    unboxed = {}
    for trial in trials:
        apart = overlaps(trial.boxes, trial.view.boxes)[0].max(1, initial=0) < 0.1
        convincing = (apart & (trial.log_odds > max(typical, 0))).sum()
        if convincing >= max(_FEWEST_UNBOXED, len(trial.view.boxes) / 2):
            unboxed[trial.view.photo] = trial.boxes[apart & (trial.log_odds > min(weak, 0))]
    return unboxed
