"""Learns to find one family of objects with two models, and cross-validates them by photo."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..concepts import grids
from ..concepts.finders import Candidates, GridFinder, LookFinder, Part, look_rows, side_by_side
from ..values import Box
from ..values.geometry import overlaps
from .classifier import fit_classifier
from .labels.photos import Mark, Photo
from .linear import LEAST_OVERLAP, examples_in, fit_head
from .network import Samples, first_samples, mistakes, train
from .trials import Attempt, Learned, Tally, Trial, better, hits, trial_of, tuned
from .views import Labels, Tools, cells_for, labels_of, make_views, relative_sizes, view_of

log = logging.getLogger("visprog")

FOLDS = 4
STEPS = 600
_GOOD_ENOUGH = 0.3  # the F1 below which the networks are tried, even when the learning should be quick
_SHAPE_STEP = 1.7  # between the sizes of window
_LEAST_GRID_OVERLAP = 0.35
_FEWEST_UNBOXED = 3

# From the labelled photos to a model, and what was found in each photo by one that had not learned from it.
Learner = Callable[[Sequence[Photo]], tuple[Part, list[Candidates]]]


def learn_finder(
    photos: Sequence[Photo], names: Sequence[str], tools: Tools, quick: bool
) -> tuple[Attempt, list[Tally]]:
    """The better attempt, and a tally by kind, in which each fold has what the other folds would choose."""
    folds, every = _folds(photos), set(range(len(photos)))
    parts: list[Part] = []
    findings: list[list[Candidates]] = []
    tried: list[Learned] = []

    def trials(found: Sequence[Candidates]) -> list[Trial]:
        return [trial_of(labels_of(photos, n, names), each) for n, each in enumerate(found)]

    for prepare in (_on_looks, _on_grids):
        if not (learner := prepare(photos, names, folds, tools)):
            continue
        part, found = learner(photos)
        if (mended := _ignoring_unboxed(photos, trials(found))) != list(photos):
            part, found = learner(photos := mended)
        parts.append(part)
        findings.append(found)
        tried.append((tuple(parts), trials([side_by_side(each) for each in zip(*findings, strict=True)])))
        so_far = tuned(tried[-1], every)
        if max(tally.f1 for tally in so_far.tallies()) >= _GOOD_ENOUGH if quick else not so_far.wrong:
            break
    tested = [{n for n in every if folds[n] == fold} for fold in np.unique(folds)]
    tallies = [better(tried, every - fold).on(fold).tallies() for fold in tested]
    return better(tried, every), [Tally(*row) for row in np.sum(tallies, 0).tolist()]


def _on_looks(
    photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools
) -> Learner | None:
    """A linear head for each kind. None if the open-vocabulary detector gives no looks."""
    looks = [tools.open_detector.look([p.open(tools.models)])[0] for p in tools.steps("Looking", photos)]
    if not all(looks):
        return None
    vectors = tools.open_detector.embed_phrases(list(names))

    def fitted(some: Sequence[Labels], overlap: float) -> LookFinder:
        rows = np.vstack([look_rows(looks[each.photo]) for each in some])
        heeded = np.concatenate([~each.ignores(looks[each.photo].xyxy) for each in some])
        examples = (
            np.hstack([examples_in(looks[each.photo], each.boxes[each.kinds == kind]) for each in some])
            for kind in range(len(names))
        )
        return LookFinder(overlap, fit_head(rows, [(yes, no & heeded) for yes, no in examples], vectors))

    def learn(photos: Sequence[Photo]) -> tuple[Part, list[Candidates]]:
        labels = [labels_of(photos, n, names) for n in range(len(photos))]
        overlap = _overlap(labels, LEAST_OVERLAP)
        without = {f: fitted([e for e in labels if folds[e.photo] != f], overlap) for f in np.unique(folds)}
        return fitted(labels, overlap), [without[folds[n]].search(look) for n, look in enumerate(looks)]

    return learn


def _on_grids(photos: Sequence[Photo], names: Sequence[str], folds: np.ndarray, tools: Tools) -> Learner:
    """The networks that are each tested on one fold are, together, the model."""
    sizes = relative_sizes(photos, names)
    cells = cells_for(sizes)
    every, centre, axes = make_views(photos, names, cells, tools)
    plain = {view.photo: view.grid for view in every[: len(photos)]}
    rows = np.vstack([grids.appearance(view.grid, view.boxes) for view in every])
    groups = np.concatenate([np.full(len(view.boxes), folds[view.photo]) for view in every])
    kinds, without = fit_classifier(rows, np.concatenate([view.kinds for view in every]), groups, len(names))
    overlap, shapes = _overlap(every, _LEAST_GRID_OVERLAP), _shapes(sizes * cells)
    model = GridFinder(overlap, kinds, cells, shapes, centre, axes)

    def learn(photos: Sequence[Photo]) -> tuple[Part, list[Candidates]]:
        views = [view_of(photos, view.photo, names, view.grid, view.mirrored) for view in every]
        samples = first_samples(views, shapes)
        first = train(samples, np.arange(len(samples.fit)), STEPS // 3, seed=FOLDS)
        samples = Samples.joined([samples, mistakes(replace(model, networks=(first,)), views)])
        networks = tuple(  # a fold with no photos learns from all of them
            train(samples, np.flatnonzero(folds[samples.photo] != fold), STEPS, seed=fold)
            for fold in tools.steps("Learning", range(FOLDS))
        )
        alone = [replace(model, networks=(networks[f],), kinds=without.get(f, kinds)) for f in range(FOLDS)]
        found = [alone[folds[n]].search(plain[n], photo.size) for n, photo in enumerate(photos)]
        return replace(model, networks=networks), found

    return learn


def _shapes(sizes: np.ndarray) -> np.ndarray:
    """Windows from the smallest examples' size to the largest's, in their usual proportions."""
    low, high = np.quantile(np.sqrt(sizes.prod(1)), [0.05, 0.95]) * [0.9, 1.1]
    count = int(np.ceil(np.log(high / low) / np.log(_SHAPE_STEP))) + 1
    stretch = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1]))
    return np.outer(np.geomspace(max(low, 1), max(high, 1), count), [stretch, 1 / stretch]).astype(np.float32)


def _overlap(labels: Sequence[Labels], least: float) -> float:
    """More than usual where the examples' own boxes overlap, as those of slanted neighbours do."""
    others = (overlaps(each.boxes, each.boxes)[0] - np.eye(len(each.boxes)) for each in labels)
    nearest = np.concatenate([ious.max(1, initial=0) for ious in others])
    return float(np.clip(np.quantile(nearest, 0.95) + 0.12, least, 0.7))


def _folds(photos: Sequence[Photo]) -> np.ndarray:
    """Dealt out in order of how much the photos hold, so that the folds are alike. Copies stay together."""
    fullest = list(dict.fromkeys(p.source for p in sorted(photos, key=lambda photo: -len(photo.marks))))
    return np.array([fullest.index(photo.source) % FOLDS for photo in photos])


def _ignoring_unboxed(photos: Sequence[Photo], trials: Sequence[Trial]) -> list[Photo]:
    """Where too much looks like the examples and has no box for that to be chance, it is no background."""
    matched = np.concatenate([found.log_odds[hits(found.boxes, labels.boxes)] for labels, found in trials])
    weak, typical = np.quantile(matched, [0.05, 0.4]) if len(matched) else (np.inf, np.inf)
    mended = []
    for photo, (labels, (boxes, log_odds, _)) in zip(photos, trials, strict=True):
        apart = overlaps(boxes, labels.boxes)[0].max(1, initial=0) < 0.1
        if (apart & (log_odds > max(typical, 0))).sum() >= max(_FEWEST_UNBOXED, len(labels.boxes) / 2):
            unboxed = [Mark("", Box(*box)) for box in boxes[apart & (log_odds > min(weak, 0))].tolist()]
            log.warning(
                "%s seems partly labelled: about %d more look like the examples. They were neither learned "
                "from nor scored. Box them, if they are real.",
                *(photo.path.name, len(unboxed)),
            )
            photo = replace(photo, marks=(*photo.marks, *unboxed))
        mended.append(photo)
    return mended
