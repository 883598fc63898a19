"""Fits a classifier of boxes, whose probabilities are set on examples that it was not fitted to."""

import itertools

import numpy as np

from ..concepts.heads import Classifier, softmax

_PENALTIES = (0.3, 3.0, 30.0)  # times the mean squared length of a row
_SHARPNESS = np.geomspace(1, 60, 16)
_PRIOR_WEIGHTS = (0.0, 0.5, 1.0)
_MOST_A_CLASS = 400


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
