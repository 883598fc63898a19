"""The linear head on an open-vocabulary detector's looks, and more objects like a few boxes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..concepts.finders import Classifier, LookFinder, likeness, look_rows
from ..engine import Engine
from ..errors import InputError
from ..registry.roles import Look
from ..values import Box, Image, sigmoid
from ..values.geometry import overlaps
from .views import Tools

LEAST_OVERLAP = 0.2  # the detector's boxes on two objects seldom overlap more, and those on one object do
_EXAMPLE, _BACKGROUND = 0.45, 0.3  # the IoUs from which a box is an example, and below which it is none
# Before any example is fitted, the logit is the name's own, plus this many units from background to examples.
_TOWARDS_EXAMPLES, _EVEN_LOGIT, _LENIENCE = 6.0, -2.5, 0.7
_FREEDOM, _NAME_FREEDOM, _BIAS_FREEDOM = 0.3, 0.7, 2.0  # how far each weight is expected to move from there
_STEPS, _CURVED = 20, 300  # of Newton's method, and the rows whose curvature it heeds
_MAY_BE_ALIKE, LEAST_SUGGESTED = 0.3, 0.1


def examples_in(look: Look, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of a look's boxes show one of the objects in `boxes`, and which show none of them."""
    ious = overlaps(look.xyxy, boxes)[0]
    nearest = ious.max(1, initial=0)
    best = (ious >= ious.max(0, initial=_BACKGROUND)).any(1)  # an object's best box counts, if a loose one
    return best | (nearest >= _EXAMPLE), nearest < _BACKGROUND


def fit_head(
    rows: np.ndarray, examples: Iterable[tuple[np.ndarray, np.ndarray]], names: Iterable[np.ndarray]
) -> Classifier:
    """A logit for each kind, from `look_rows`, each kind's yes and no among them, and its name's vector."""
    kinds = zip(examples, names, strict=True)
    fits = np.transpose([_fit(rows[yes | no], yes[yes | no], name) for (yes, no), name in kinds])
    return Classifier(fits[:-1], fits[-1])


def _fit(rows: np.ndarray, yes: np.ndarray, name: np.ndarray) -> np.ndarray:
    """The weights and then the bias, by logistic regression drawn towards the name's vector."""
    name = np.append(name, [1.0])
    examples, others = (side @ rows / max(side.sum(), 1) for side in (yes, ~yes))
    towards = (examples - others)[:-1] * yes.any()
    towards = np.append(towards * _TOWARDS_EXAMPLES / (towards @ towards + 1e-6), [0.0])
    start, bias = name + towards, -_EVEN_LOGIT - examples @ towards
    by_name = (rows @ name - _EVEN_LOGIT) * _NAME_FREEDOM
    x = np.column_stack([rows[:, :-1] * _FREEDOM, by_name, np.full(len(rows), _BIAS_FREEDOM)])
    moved = logistic(x, rows @ start + bias, yes)
    trust = moved[-2] * _NAME_FREEDOM
    bias += moved[-1] * _BIAS_FREEDOM - trust * _EVEN_LOGIT + _LENIENCE
    return np.append(start + np.append(moved[:-2] * _FREEDOM, [0.0]) + trust * name, [bias]).astype(
        np.float32
    )


def logistic(x: np.ndarray, offset: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The weights for `x` that best correct the logits in `offset`, with a ridge of 1."""
    x, offset = x.astype(np.float32), offset.astype(np.float32)

    def loss(weights: np.ndarray) -> float:
        logits = x @ weights + offset
        return float((np.logaddexp(0, logits) - target * logits).sum() + weights @ weights / 2)

    weights = np.zeros(x.shape[1], np.float32)
    for _ in range(_STEPS):
        p = sigmoid(x @ weights + offset)
        gradient, most = x.T @ (p - target) + weights, np.argsort(p * (p - 1))[:_CURVED]
        root = x[most] * np.sqrt(p * (1 - p))[most, None]
        inner = root @ root.T + np.eye(len(most), dtype=np.float32)
        step = gradient - root.T @ np.linalg.solve(inner, root @ gradient)
        if gradient @ step < 0.02:
            break
        weights = min((weights - share * step for share in (1, 0.5, 0.2, 0.05)), key=loss)
    return weights


def more_like(image: Image, boxes: Sequence[Sequence[float]], engine: Engine) -> list[tuple[Box, float]]:
    """Other boxes in the same photo, most alike first. A likeness runs up to 1 and is no probability."""
    given = np.array([image.local(Box(*box) & image.box) for box in boxes]).reshape(-1, 4)
    finder, look = _finder_like(image, given, engine)
    found, log_odds, _ = finder.search(look)
    new = (sigmoid(log_odds) >= LEAST_SUGGESTED) & (overlaps(found, given)[1].max(1) < 0.5)
    pairs = zip(found[new].tolist(), sigmoid(log_odds[new]).tolist(), strict=True)
    return [(Box(*box).shifted(*image.offset), score) for box, score in pairs]


def likeness_to(image: Image, boxes: Sequence[Box], engine: Engine) -> Callable[[Image], float]:
    """Gives another photo's best likeness to the boxes. An indexed photo is not decoded for it."""
    finder, _ = _finder_like(image, np.array([image.local(box & image.box) for box in boxes]), engine)

    def best(other: Image) -> float:
        (look,) = Tools(engine).open_detector.look([other])
        return float(sigmoid(finder.search(look)[1]).max(initial=0.0)) if look else 0.0

    return best


def _finder_like(image: Image, given: np.ndarray, engine: Engine) -> tuple[LookFinder, Look]:
    for whole in (False, True):  # the stored look may have left out what the person drew
        (look,) = Tools(engine).open_detector.look([image], whole)
        if look and examples_in(look, given)[0].any():
            break
    else:
        raise InputError("The open_detector gives no box like those. Draw one round a clearer example.")
    yes, no = examples_in(look, given)
    # What resembles the examples may be one of those sought, so it is not taught as background.
    no &= likeness(look.vectors, yes * 1.0) < _MAY_BE_ALIKE
    head = fit_head(look_rows(look), [(yes, no)], [np.zeros(look.vectors.shape[1])])
    return LookFinder(LEAST_OVERLAP, head), look
