"""Classifiers of boxes, by kind or by a property. Their probabilities are set on held-out examples."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..concepts.concept import appearances
from ..concepts.finders import Classifier
from ..values import Object, softmax
from .labels.photos import Photo
from .views import Tools

_PENALTIES = (0.3, 3.0, 30.0)  # times the mean squared length of a row
_SHARPNESS = np.geomspace(1, 60, 16)
_PRIOR_WEIGHTS = (0.0, 0.5, 1.0)
_MOST_A_CLASS, _MOST_A_SIDE, _FOLDS = 400, 150, 5

Example = tuple[int, int, bool]  # the photo, the mark in it, and yes or no


def fit_classifier(
    rows: np.ndarray, labels: np.ndarray, folds: np.ndarray, classes: int
) -> tuple[Classifier, dict[int, Classifier]]:
    """Ridge regression with the classes weighted alike: on all the rows, and without each fold."""
    rng = np.random.default_rng(0)
    counts = np.bincount(labels, minlength=classes)
    chosen = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == n))[:_MOST_A_CLASS] for n in range(classes)]
    )
    names, rows, labels, folds = np.unique(folds).tolist(), rows[chosen], labels[chosen], folds[chosen]
    prior = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
    # As in Platt's scaling, a few examples that are all told apart do not earn certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.eye(classes)[labels] * (1 - doubt * classes / 2) + doubt / 2

    trials = []
    for penalty in _PENALTIES:
        without = {n: _ridge(rows[folds != n], labels[folds != n], classes, penalty) for n in names}
        scores = np.zeros((len(rows), classes))
        for n, (weights, bias) in without.items():
            scores[folds == n] = rows[folds == n] @ weights + bias
        for sharpness, weight in itertools.product(_SHARPNESS.tolist(), _PRIOR_WEIGHTS):
            loss = -(targets * np.log(softmax(sharpness * scores + weight * prior) + 1e-12)).sum()
            trials.append((loss, penalty, sharpness, weight, without))
    _, penalty, sharpness, weight, without = min(trials, key=lambda trial: trial[0])

    def scaled(weights: np.ndarray, bias: np.ndarray) -> Classifier:
        return Classifier(sharpness * weights, sharpness * bias + weight * prior)

    return scaled(*_ridge(rows, labels, classes, penalty)), {n: scaled(*fit) for n, fit in without.items()}


def _ridge(
    rows: np.ndarray, labels: np.ndarray, classes: int, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    if not len(rows):
        return np.zeros((rows.shape[1], classes), np.float32), np.zeros(classes, np.float32)
    share = 1 / np.bincount(labels)[labels]
    share = (share / share.sum()).astype(np.float32)
    targets = np.eye(classes, dtype=np.float32)[labels]
    centre, mean, root = share @ rows, share @ targets, np.sqrt(share * len(rows))[:, None]
    x, y = (rows - centre) * root, (targets - mean) * root
    penalty = penalty * float((x * x).sum(1).mean()) + 1e-6
    if len(x) < x.shape[1]:  # the same solution, from the smaller system
        weights = x.T @ np.linalg.solve(x @ x.T + penalty * np.eye(len(x), dtype=np.float32), y)
    else:
        weights = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1], dtype=np.float32), x.T @ y)
    return weights, mean - centre @ weights


def examples_of(name: str, photos: Sequence[Photo]) -> list[Example]:
    """In the order of the photos. More than enough of one side are thinned evenly."""
    marks = (
        (p, m, dict(mark.properties)) for p, photo in enumerate(photos) for m, mark in enumerate(photo.marks)
    )
    every = [(p, m, properties[name]) for p, m, properties in marks if name in properties]
    sides = ([example for example in every if example[2] is side] for side in (False, True))
    return sorted(example for side in sides for example in side[:: len(side) // _MOST_A_SIDE + 1])


def learn_property(
    examples: Sequence[Example], photos: Sequence[Photo], tools: Tools
) -> tuple[Classifier, float]:
    """The classifier, and its balanced accuracy on examples that it was not fitted to."""
    parts = []
    for n in tools.steps("Reading features", sorted({example[0] for example in examples})):
        image, marks = photos[n].open(), photos[n].marks
        parts.append(appearances([Object(image, marks[m].box) for p, m, _ in examples if p == n], tools))
    rows, labels = np.vstack(parts), np.array([example[2] for example in examples], int)
    folds = _folds(np.array([example[0] for example in examples]), labels)
    judge, without = fit_classifier(rows, labels, folds, 2)
    right = np.array([without[n](row).argmax() for n, row in zip(folds, rows, strict=True)]) == labels
    return judge, float(right[labels == 0].mean() + right[labels == 1].mean()) / 2


def _folds(photos: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whole photos are held out, unless all of one side are in a single photo."""
    spread = min(len(set(photos[labels == side])) for side in (0, 1)) > 1
    groups = photos if spread else np.arange(len(labels))
    # Those with only noes, with both and with only yeses come in turn, so that each side is in several folds.
    order = sorted(set(groups), key=lambda group: (labels[groups == group].mean(), group))
    return np.array([order.index(group) % _FOLDS for group in groups])
