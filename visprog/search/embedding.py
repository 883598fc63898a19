"""Fills the index, decoding the next photos while the matcher works on these."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..batch.inputs.reading import Reader
from ..batch.items import Item
from ..batch.stamps import stamp
from ..errors import VisprogError
from ..registry.roles import Matcher
from ..values import Image
from .index import STILL, Index, Key, Stored

_CHUNK = 16
_LONGEST = 1024  # more than a matcher looks at, and small enough to hold two chunks in memory


class _Decoded(NamedTuple):
    item: Item
    stamp: str
    scene: float
    image: Image | None  # None for a frame that barely differs from its scene's first


def key_of(item: Item) -> Key:
    return str(item.images[0]), STILL if item.time is None else item.time


def embed(
    items: Sequence[Item], matcher: Matcher, index: Index
) -> Iterator[tuple[Item, Stored | VisprogError]]:
    """Each item with its entry, or with why it cannot be read. What was stored survives an interruption."""
    remaining, last = iter(items), np.empty(0)
    with Reader() as reader, ThreadPoolExecutor(1, "visprog-decode") as pool:

        def next_chunk() -> list[tuple[Item, _Decoded | VisprogError]]:
            return [(item, _decode(item, reader)) for item in itertools.islice(remaining, _CHUNK)]

        ahead = pool.submit(next_chunk)
        while chunk := ahead.result():
            ahead = pool.submit(next_chunk)
            good = [each for _, each in chunk if isinstance(each, _Decoded)]
            images = [each.image for each in good if each.image]
            vectors, entries = iter(matcher.embed_images(images) if images else ()), []
            for each in good:
                vector = next(vectors) if each.image else last
                last = last if each.item.time is None else vector
                entries.append((key_of(each.item), each.stamp, each.scene, vector))
            added = index.add(entries)
            for item, read in chunk:
                yield item, read if isinstance(read, VisprogError) else added[key_of(item)]


def _decode(item: Item, reader: Reader) -> _Decoded | VisprogError:
    before = None  # stamped first, so that a file that changes meanwhile is embedded again next time
    with contextlib.suppress(OSError):  # opening it says why
        before = stamp(item.images[0])
    try:
        inputs = reader.open(item)
    except VisprogError as error:
        return error
    earlier, image = reader.unchanged(item, inputs), inputs["image"]
    if max(image.width, image.height) > _LONGEST:
        image = Image(np.asarray(image.thumbnail(_LONGEST)))
    return _Decoded(item, before or "unknown", key_of(earlier or item)[1], None if earlier else image)
