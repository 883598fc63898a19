"""Memory of the last few images that a model encoded."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from visprog import Image

Encoding = TypeVar("Encoding")


class RecentImages(Generic[Encoding]):
    """`encode`, run once for the same pixels. It holds on to encodings, never to the images."""

    def __init__(self, encode: Callable[[Image], Encoding], capacity: int) -> None:
        self._encode, self._capacity = encode, capacity
        self._encodings: OrderedDict[str, Encoding] = OrderedDict()

    def __call__(self, image: Image) -> Encoding:
        if image.digest not in self._encodings:
            self._encodings[image.digest] = self._encode(image)
            if len(self._encodings) > self._capacity:
                self._encodings.popitem(last=False)
        self._encodings.move_to_end(image.digest)
        return self._encodings[image.digest]
