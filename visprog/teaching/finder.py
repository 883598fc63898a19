"""Learns to find one family of objects, and cross-validates it by photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..concepts import grids
from ..concepts.concept import Finder, Patches
from ..concepts.heads import Classifier, Layout, Network, search
from .calibration import SAME_OBJECT, Tally, Trial, choose_threshold, fit_odds, hits, tally, unseen_share
from .classifier import fit_classifier
from .labels.photos import Photo
from .network import Samples, first_samples, is_ignored, mistakes, train
from .views import View, cells_for, make_views, plan_views, relative_sizes

FOLDS = 4
STEPS = 600
_SHAPE_STEP = 1.7  # between the sizes of window
_FEWEST_UNBOXED = 3


@dataclass(frozen=True)
class Learned:
    finder: Finder
    thresholds: list[float]  # by kind
    unseen: list[float]  # by kind
    tallies: list[Tally]  # by kind, on held-out photos
    unboxed: dict[int, int]  # the photos that seem partly labelled, and how many objects lack a box
    errors: dict[int, int]  # by photo, how many held-out boxes disagree with its labels


def amount_of_work(photos: Sequence[Photo], names: Sequence[str]) -> int:
    """How often `learn_finder` calls `done`."""
    return len(plan_views(photos, cells_for(relative_sizes(photos, names)))) + FOLDS


def learn_finder(
    photos: Sequence[Photo], names: Sequence[str], features: Patches, done: Callable[[], object]
) -> Learned:
    """The networks that were each tested on one fold are, together, the finder."""
    sizes = relative_sizes(photos, names)
    cells = cells_for(sizes)
    views, centre, axes = make_views(photos, names, cells, features, done)
    layout, folds = Layout(_shapes(sizes * cells), _overlap(views)), _folds(views)
    kinds, kinds_without = _kinds(views, folds, len(names))
    networks, trials = _cross_validate(views, layout, folds, kinds_without, done)
    if unboxed := _unboxed(trials):
        views = [_ignoring(view, unboxed[view.photo]) if view.photo in unboxed else view for view in views]
        views = [view for view in views if view.plain or view.photo not in unboxed]
        networks, trials = _cross_validate(views, layout, folds, kinds_without, lambda: None)
    odds = fit_odds(trials)
    thresholds = [choose_threshold(trials, odds, kind) for kind in range(len(names))]

    def tallies(chosen: Sequence[Trial], iou: float) -> list[Tally]:
        return [tally(chosen, odds, kind, threshold, iou) for kind, threshold in enumerate(thresholds)]

    return Learned(
        Finder(cells, layout, centre, axes, tuple(networks), odds, kinds),
        thresholds,
        [unseen_share(trials, odds, kind) for kind in range(len(names))],
        [tally(trials, odds, kind, threshold) for kind, threshold in enumerate(thresholds)],
        {photo: len(boxes) for photo, boxes in unboxed.items()},
        {
            t.view.photo: sum(e.true + e.found - 2 * e.matched for e in tallies([t], SAME_OBJECT))
            for t in trials
        },
    )


def _shapes(sizes: np.ndarray) -> np.ndarray:
    """Windows from the smallest examples' size to the largest's, in their usual proportions."""
    low, high = np.quantile(np.sqrt(sizes.prod(1)), [0.05, 0.95]) * [0.9, 1.1]
    count = int(np.ceil(np.log(high / low) / np.log(_SHAPE_STEP))) + 1
    stretch = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1]))
    return np.outer(np.geomspace(max(low, 1), max(high, 1), count), [stretch, 1 / stretch]).astype(np.float32)


def _overlap(views: Sequence[View]) -> float:
    """More than usual where the examples' own boxes overlap, as those of slanted neighbours do."""
    others = (grids.ious(view.boxes, view.boxes) - np.eye(len(view.boxes)) for view in views)
    nearest = np.concatenate([ious.max(1, initial=0) for ious in others])
    return float(np.clip(np.quantile(nearest, 0.95) + 0.12, grids.USUAL_OVERLAP, 0.7))


def _folds(views: Sequence[View]) -> np.ndarray:
    """Each photo's fold. They are dealt out in order of how much they hold, so that the folds are alike."""
    plain = sorted((view for view in views if view.plain), key=lambda view: -len(view.boxes))
    folds = np.zeros(len(plain), int)
    folds[[view.photo for view in plain]] = np.arange(len(plain)) % FOLDS
    return folds


def _kinds(views: Sequence[View], folds: np.ndarray, count: int) -> tuple[Classifier, dict[int, Classifier]]:
    rows = np.vstack([grids.appearance(view.grid, view.boxes) for view in views])
    labels = np.concatenate([view.kinds for view in views])
    groups = np.concatenate([np.full(len(view.boxes), folds[view.photo]) for view in views])
    whole, without = fit_classifier(rows, labels, groups, count)
    return whole, {fold: without.get(fold, whole) for fold in range(FOLDS)}


def _cross_validate(
    views: Sequence[View],
    layout: Layout,
    folds: np.ndarray,
    kinds: dict[int, Classifier],
    done: Callable[[], object],
) -> tuple[list[Network], list[Trial]]:
    samples = first_samples(views, layout)
    first = train(samples, np.arange(len(samples.fit)), STEPS // 3, seed=FOLDS)
    samples = Samples.joined([samples, mistakes(first, views, layout)])
    networks, trials = [], []
    for fold in range(FOLDS):  # with fewer photos than folds, the last networks learn from all of them
        networks.append(train(samples, np.flatnonzero(folds[samples.photo] != fold), STEPS, seed=fold))
        for view in views:
            if view.plain and folds[view.photo] == fold:
                boxes, log_odds = search(networks[-1:], view.grid, layout)
                known = hits(boxes, view.boxes, SAME_OBJECT) | ~is_ignored(boxes, view)
                which = kinds[fold](grids.appearance(view.grid, boxes[known]))
                trials.append(Trial(view, boxes[known], log_odds[known], which))
        done()
    return networks, trials


def _unboxed(trials: Sequence[Trial]) -> dict[int, np.ndarray]:
    """By photo, what looks like the examples and has no box, where there is too much of it for chance."""
    matched = np.concatenate([t.log_odds[hits(t.boxes, t.view.boxes, SAME_OBJECT)] for t in trials])
    if not len(matched):
        return {}
    weak, typical = np.quantile(matched, [0.05, 0.4])
    unboxed = {}
    for trial in trials:
        apart = grids.ious(trial.boxes, trial.view.boxes).max(1, initial=0) < 0.1
        convincing = (apart & (trial.log_odds > max(typical, 0))).sum()
        if convincing >= max(_FEWEST_UNBOXED, len(trial.view.boxes) / 2):
            unboxed[trial.view.photo] = trial.boxes[apart & (trial.log_odds > min(weak, 0))]
    return unboxed


def _ignoring(view: View, boxes: np.ndarray) -> View:
    return replace(view, ignored=np.vstack([view.ignored, boxes]))
