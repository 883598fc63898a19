"""Learns to find one family of objects in two ways, cross-validates both by photo, and picks one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..concepts import grids
from ..concepts.finders import GridFinder, LookFinder, look_rows
from ..values.geometry import overlaps
from .classifier import fit_classifier
from .labels.photos import Photo
from .linear import LEAST_OVERLAP, examples_in, fit_head
from .network import Samples, first_samples, mistakes, train
from .trials import Attempt, Tally, Trial, better, hits, trial_of
from .views import Tools, View, cells_for, labels_of, make_views, relative_sizes

log = logging.getLogger("visprog")

FOLDS = 4
STEPS = 600
_GOOD_ENOUGH = 0.3  # the F1 below which the networks are tried, even when the learning should be quick
_SHAPE_STEP = 1.7  # between the sizes of window
_LEAST_GRID_OVERLAP = 0.35
_FEWEST_UNBOXED = 3
Learner = tuple[list[View], Callable[[list[View]], Attempt]]  # what it learns from, and how


def learn_finder(
    photos: Sequence[Photo], names: Sequence[str], tools: Tools, quick: bool
) -> tuple[Attempt, list[Tally]]:
    """The better attempt, and a tally by kind, in which each fold has what the other folds would choose."""
    folds, every, warned = _folds(photos), set(range(len(photos))), set[int]()

    def careful(views: list[View], attempt: Callable[[list[View]], Attempt]) -> Attempt:
        """It starts again if some photos turn out to be partly labelled."""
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

    attempts = [careful(*learner)] if (learner := _on_looks(photos, names, folds, tools)) else []
    head = attempts[0].tuned(every) if attempts else None
    if not head or (max(tally.f1 for tally in head.tallies()) < _GOOD_ENOUGH if quick else head.wrong):
        attempts.append(careful(*_on_grids(photos, names, folds, tools)))
    tested = [{n for n in every if folds[n] == fold} for fold in np.unique(folds)]
    tallies = [better(attempts, every - fold).on(fold).tallies() for fold in tested]
    return better(attempts, every), [Tally(*row) for row in np.sum(tallies, 0).tolist()]


def _on_looks(
    photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools
) -> Learner | None:
    """A linear head for each kind. None if the open-vocabulary detector gives no looks."""
    looks = [tools.open_detector.look([p.open(tools.models)])[0] for p in tools.steps("Looking", photos)]
    if not all(looks):
        return None
    vectors = tools.open_detector.embed_phrases(list(names))

    def fitted(views: Sequence[View], overlap: float) -> LookFinder:
        rows = np.vstack([view.grid for view in views])
        heeded = np.concatenate([~view.ignores(looks[view.photo].xyxy) for view in views])
        examples = (
            np.hstack([examples_in(looks[view.photo], view.boxes[view.kinds == kind]) for view in views])
            for kind in range(len(names))
        )
        return LookFinder(overlap, fit_head(rows, [(yes, no & heeded) for yes, no in examples], vectors))

    def attempt(views: list[View]) -> Attempt:
        overlap = _overlap(views, LEAST_OVERLAP)
        without = {f: fitted([v for v in views if folds[v.photo] != f], overlap) for f in np.unique(folds)}
        trials = [trial_of(view, without[folds[view.photo]].search(looks[view.photo])) for view in views]
        return Attempt(fitted(views, overlap), trials)

    labels = (labels_of(photo, names, np.tile(photo.size, 2)) for photo in photos)
    return [View(n, True, look_rows(looks[n]), *own) for n, own in enumerate(labels)], attempt


def _on_grids(photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools) -> Learner:
    """The networks that are each tested on one fold are, together, the finder."""
    sizes = relative_sizes(photos, names)
    cells = cells_for(sizes)
    every, centre, axes = make_views(photos, names, cells, tools)
    rows = np.vstack([grids.appearance(view.grid, view.boxes) for view in every])
    groups = np.concatenate([np.full(len(view.boxes), folds[view.photo]) for view in every])
    kinds, without = fit_classifier(rows, np.concatenate([view.kinds for view in every]), groups, len(names))
    overlap, shapes = _overlap(every, _LEAST_GRID_OVERLAP), _shapes(sizes * cells)
    finder = GridFinder(overlap, kinds, cells, shapes, centre, axes, odds=np.array([1, 0], np.float32))

    def attempt(views: list[View]) -> Attempt:
        samples = first_samples(views, shapes)
        first = train(samples, np.arange(len(samples.fit)), STEPS // 3, seed=FOLDS)
        samples = Samples.joined([samples, mistakes(replace(finder, networks=(first,)), views)])
        networks, trials = [], list[Trial]()
        for fold in tools.steps("Learning", range(FOLDS)):  # one with no photos learns from all of them
            networks.append(train(samples, np.flatnonzero(folds[samples.photo] != fold), STEPS, seed=fold))
            alone = replace(finder, networks=(networks[-1],), kinds=without.get(fold, kinds))
            trials += (trial_of(v, alone.search(v.grid)) for v in views if v.plain and folds[v.photo] == fold)
        return Attempt(replace(finder, networks=tuple(networks)), trials)

    return every, attempt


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
    matched = np.concatenate([found.log_odds[hits(found.boxes, view.boxes)] for view, found in trials])
    weak, typical = np.quantile(matched, [0.05, 0.4]) if len(matched) else (np.inf, np.inf)
    unboxed = {}
    for view, (boxes, log_odds, _) in trials:
        apart = overlaps(boxes, view.boxes)[0].max(1, initial=0) < 0.1
        if (apart & (log_odds > max(typical, 0))).sum() >= max(_FEWEST_UNBOXED, len(view.boxes) / 2):
            unboxed[view.photo] = boxes[apart & (log_odds > min(weak, 0))]
    return unboxed
