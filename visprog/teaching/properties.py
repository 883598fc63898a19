"""Learns a property from objects that are marked yes and no."""

from collections.abc import Callable, Sequence

import numpy as np

from ..concepts.concept import Patches, looks
from ..concepts.heads import Classifier
from ..values import Object
from .classifier import fit_classifier
from .labels.photos import Photo

_FOLDS = 5
_MOST_A_SIDE = 150

Example = tuple[int, int, bool]  # the photo, the mark in it, and yes or no


def examples_of(name: str, photos: Sequence[Photo]) -> list[Example]:
    """In the order of the photos. More than enough of one side are thinned evenly."""
    marks = (
        (p, m, dict(mark.properties)) for p, photo in enumerate(photos) for m, mark in enumerate(photo.marks)
    )
    every = [(p, m, properties[name]) for p, m, properties in marks if name in properties]
    sides = ([example for example in every if example[2] is side] for side in (False, True))
    return sorted(example for side in sides for example in side[:: len(side) // _MOST_A_SIDE + 1])


def learn_property(
    examples: Sequence[Example], photos: Sequence[Photo], features: Patches, done: Callable[[], object]
) -> tuple[Classifier, float]:
    """The classifier, and its balanced accuracy on examples that it was not fitted to."""
    parts = []
    for n in dict.fromkeys(example[0] for example in examples):
        image = photos[n].open()
        parts.append(
            looks([Object(image, photos[n].marks[m].box) for p, m, _ in examples if p == n], features)
        )
        done()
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
