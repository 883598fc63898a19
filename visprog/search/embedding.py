"""Passing photos before the models, with the next one decoded while they work on this one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..batch.inputs.reading import Reader
from ..batch.items import Item
from ..errors import VisprogError
from ..index import STILL, Embedding, Vectors
from ..runtime import Models
from ..values import Image

_LONGEST = 1024  # more than a matcher looks at


class Decoded(NamedTuple):
    image: Image
    content: str
    scene: float  # the time of the frame that it barely differs from, or else its own


def path_of(item: Item) -> str:
    return str(item.images[0])


def time_of(item: Item) -> float:
    return STILL if item.time is None else item.time


def vectors_of(models: Models) -> Vectors:
    return Vectors(models.index.database, models.index_key("matcher"))


def decoded(items: Iterable[Item], models: Models) -> Iterator[tuple[Item, Decoded | VisprogError]]:
    """Each item with its pixels, or with why they cannot be read."""

    def decode(item: Item) -> tuple[Item, Decoded | VisprogError]:
        content = models.index.content(path_of(item)) or ""
        try:
            inputs = reader.open(item)
            _ = inputs["image"].array  # read in this thread, which has the time
            return item, Decoded(inputs["image"], content, time_of(reader.unchanged(item, inputs) or item))
        except VisprogError as error:
            return item, error

    with Reader(models) as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:
        ahead = None
        for item in items:
            ahead, ready = pool.submit(decode, item), ahead
            if ready:
                yield ready.result()
        if ahead:
            yield ahead.result()


class Embedder:
    """Frames that barely differ share one vector, so they must come in order."""

    def __init__(self, models: Models) -> None:
        self._models, self._scene = models, np.empty(0)

    def __call__(self, item: Item, photo: Decoded) -> Embedding:
        if photo.scene != time_of(item):
            return Embedding(photo.content, time_of(item), photo.scene, self._scene)
        image = photo.image
        if max(image.width, image.height) > _LONGEST:
            image = Image(np.asarray(image.thumbnail(_LONGEST)))
        (vector,) = self._models.compute("matcher", "embed_images", [image])  # or it would be stored twice
        self._scene = self._scene if item.time is None else vector
        return Embedding(photo.content, time_of(item), photo.scene, vector)
