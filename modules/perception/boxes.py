"""From a detector's raw candidates to objects, without duplicates and with honest probabilities."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from visprog import Box, Context, Detections, Image, Look, Object, logit, overlaps, sigmoid, suppress

from .weighing import Evidence, weigh

_FLOOR = 0.003
_MOST_REJECTED = 30
_DUPLICATE_IOU, _LOOK_IOU = 0.7, 0.5
_TINY = 0.004  # of the picture: a box needs more evidence as it shrinks to half of this
_HOPELESS = 3.3  # a box that is this far below a look's threshold, in log odds, is no candidate
_OPEN_SLOPE = 1.5


def detected(
    found: Detections, image: Image, classes: Collection[str] | None, model: str, closed: bool = True
) -> list[Object]:
    """The candidates for any of `classes` (None: any at all), each labelled with its best class."""
    items, evidence = distinct_boxes(found, image, classes, closed)
    return scored(items, weigh("boxes", evidence, model))


def scored(items: list[Object], chances: np.ndarray) -> list[Object]:
    """Best first: those that are more likely real than not, and the best of the rest."""
    order = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances > 0.5) + _MOST_REJECTED]
    return [replace(items[n], score=chances[n], kept=chances[n] > 0.5) for n in order]


def distinct_boxes(
    found: Detections, image: Image, classes: Collection[str] | None, closed: bool = True
) -> tuple[list[Object], Evidence]:
    """Objects, and the evidence for each that the table `boxes` weighs."""
    columns = [n for n, label in enumerate(found.labels) if classes is None or label in classes]
    scores = found.scores[:, columns]
    raw = np.minimum(scores.sum(1), 1.0)
    if not closed:  # such a detector's score is no probability
        raw = sigmoid(_OPEN_SLOPE * (logit(scores.max(1, initial=0)) - logit(found.threshold)))
    areas = (found.xyxy[:, 2:] - found.xyxy[:, :2]).clip(0).prod(1)
    rows = np.flatnonzero((raw >= _FLOOR) & (areas > 0))
    rows = rows[suppress(found.xyxy[rows], raw[rows], _DUPLICATE_IOU)]
    items = [
        Object(
            image,
            Box(*found.xyxy[row]).shifted(*image.offset) & image.box,
            found.labels[columns[int(scores[row].argmax())]],
            mask=mask.shifted(*image.offset) if (mask := found.masks and found.masks[row]) else None,
        )
        for row in rows
    ]
    return items, {
        "slope": logit(raw[rows]).clip(-7, 7),
        "overlap": np.tril(overlaps(found.xyxy[rows], found.xyxy[rows])[0] * raw[rows], -1).max(1, initial=0),
        "tiny": np.log2(_TINY * image.box.area / areas[rows]).clip(0, 1),
    }


@dataclass(frozen=True)
class Proposals:
    """The boxes of a look that may show a phrase, best first."""

    items: list[Object]
    xyxy: np.ndarray
    own: np.ndarray  # log odds, less those of the model's threshold
    margin: np.ndarray  # over the everyday name that fits the box best
    vectors: np.ndarray
    wanted: np.ndarray  # the phrase's vector

    @classmethod
    def of(cls, look: Look, view: Image, phrase: str, context: Context) -> "Proposals":
        (wanted,) = context.open_detector.embed_phrases([phrase])
        logits = look.logits(wanted)
        own = logits - logit(look.threshold)
        rows = np.flatnonzero(own > -_HOPELESS)
        rows = rows[suppress(look.xyxy[rows], own[rows], _LOOK_IOU)]
        items = [Object(view, Box(*box).shifted(*view.offset), phrase) for box in look.xyxy[rows]]
        margin = logits - look.salience
        return cls(items, look.xyxy[rows], own[rows], margin[rows], look.vectors[rows], wanted)

    def presence(self) -> Evidence:
        """A clear box scores well for any phrase. Its cosine with the phrase does not."""
        cosine = float(self.vectors[0] @ self.wanted)
        return {"best": self.own[0], "rival": min(self.margin[0], 0.0), "cosine": 10 * cosine - 3}

    def instances(self, surest: "Proposals") -> Evidence:
        """A look's scores depend on the phrase, so each box is judged against the best ones of `surest`."""
        iou, inside = overlaps(self.xyxy, self.xyxy)
        typical = np.exp(2 * (surest.own - surest.own[0])) @ surest.vectors
        return {
            "own": self.own,
            "behind": (surest.own[0] - self.own).clip(0),
            "overlap": np.tril(iou, -1).max(1),
            "inside": np.tril(inside, -1).max(1),
            "around": np.tril(inside.T, -1).max(1),
            "alike": 10 * (self.vectors @ typical / np.linalg.norm(typical) - 1),
            "lead": self.margin.clip(0, 1),
        }


def named_boxes(look: Look, image: Image) -> list[Object]:
    """Whatever a look has an everyday name for."""
    chances = sigmoid(_OPEN_SLOPE * (look.salience - logit(look.threshold)))
    rows = [row for row in suppress(look.xyxy, look.salience, _LOOK_IOU) if look.names[row]]
    items = [Object(image, Box(*look.xyxy[row]).shifted(*image.offset), look.names[row]) for row in rows]
    return scored(items, chances[rows])
