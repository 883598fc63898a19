"""Values to bytes and back for the caches, with no pickle: a cache entry can only ever be data."""

import dataclasses
import hashlib
import inspect
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ... import values
from ...registry import roles
from ...trace.schema import FactRecord, TableRecord
from ...values import Image, Printed
from ..execution import Doubt, Record, Word

_KNOWN: tuple[Any, ...] = (*vars(values).values(), *vars(roles).values(), Doubt, Record, Word)
_FIELDS: dict[type, Sequence[str]] = {  # of each class that may be stored
    cls: list(inspect.signature(cls).parameters)
    for cls in _KNOWN
    if isinstance(cls, type) and not issubclass(cls, Image)
    if dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")
} | {cls: list(cls.model_fields) for cls in (FactRecord, TableRecord)}
_CLASSES = {cls.__name__: cls for cls in _FIELDS}
_PLAIN = {str, int, float, bool, type(None)}


class Unstorable(Exception):
    """The value holds something that the caches do not keep."""


def fingerprint(value: Any, placed: bool = False) -> str:
    """A hash of a value's content. `placed` also tells apart equal pixels from different places."""
    arrays: list[np.ndarray] = []
    tree = _encode(value, arrays, place if placed else lambda image: image.digest)
    digest = hashlib.sha256(json.dumps(tree).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def place(image: Image) -> str:
    return f"{image.frame} {image.offset} {image.key}"


def pack(value: Any, images: Sequence[Image] = ()) -> bytes:
    """Pixels are not stored: the value may refer only to `images`, which `unpack` is given again."""
    known = {place(image) for image in images}

    def refer(image: Image) -> str:
        if place(image) not in known:
            raise Unstorable
        return place(image)

    arrays: list[np.ndarray] = []
    header = json.dumps(_encode(value, arrays, refer)).encode()
    return zlib.compress(b"".join([header, b"\n", *(array.tobytes() for array in arrays)]), 1)


def unpack(data: bytes, images: Sequence[Image] = ()) -> Any:
    known = {place(image): image for image in images}
    position = 0

    def decode(node: Any) -> Any:
        nonlocal position
        if not isinstance(node, list):
            return node
        tag, *parts = node
        if tag == "image":
            return known[parts[0]]
        if tag == "array":
            array = np.frombuffer(body, parts[0], int(np.prod(parts[1])), position).reshape(parts[1])
            position += array.nbytes
            return array
        items = [decode(part) if type(part) is list else part for part in parts]
        if tag in _CLASSES:
            return _CLASSES[tag](**dict(zip(_FIELDS[_CLASSES[tag]], items, strict=False)))
        if tag == "printed":
            return Printed(*items)
        return {"list": list, "tuple": tuple, "dict": dict}[tag](items)

    try:
        header, _, body = zlib.decompress(data).partition(b"\n")
        return decode(json.loads(header))
    except (zlib.error, ValueError, KeyError, TypeError, IndexError) as error:
        raise Unstorable from error


def _encode(value: Any, arrays: list[np.ndarray], refer: Callable[[Image], str]) -> Any:
    def encode(item: Any) -> Any:
        if (kind := type(item)) in _PLAIN:
            return item
        if kind in _FIELDS:
            return [kind.__name__, *[encode(getattr(item, name)) for name in _FIELDS[kind]]]
        if isinstance(item, Printed):
            return ["printed", str(item), item.means, item.unit, item.or_means]
        if isinstance(item, str | int | float):
            return item
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, Image):
            return ["image", refer(item)]
        if isinstance(item, np.ndarray) and item.dtype != object:
            arrays.append(item)
            return ["array", item.dtype.str, item.shape]
        if isinstance(item, Mapping):
            return ["dict", *map(encode, item.items())]
        if isinstance(item, list | tuple):
            return ["list" if isinstance(item, list) else "tuple", *map(encode, item)]
        raise Unstorable

    return encode(value)
