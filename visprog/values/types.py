"""The types of the language."""

from enum import StrEnum
from typing import Any

from .groups import Answers, Images, Items
from .image import Image
from .objects import Objects
from .uncertain import plain


class Type(StrEnum):
    IMAGE = "image"
    OBJECTS = "objects"
    TEXT = "text"
    NUMBER = "number"
    TRUTH = "truth"
    LIST = "list"
    NONE = "none"
    IMAGES = "images"
    RECORD = "record"

    @property
    def noun(self) -> str:
        """As a message names it."""
        return _NOUNS.get(self, self.value)


_NOUNS = {
    Type.IMAGE: "an image",
    Type.NUMBER: "a number",
    Type.TRUTH: "a truth value",
    Type.LIST: "a list",
    Type.RECORD: "a record",
    Type.NONE: "None",
}
SCALARS = frozenset({Type.TEXT, Type.NUMBER, Type.TRUTH})

PYTHON_TYPES: dict[Any, Type] = {
    Image: Type.IMAGE,
    Objects: Type.OBJECTS,
    str: Type.TEXT,
    bool: Type.TRUTH,  # before int, of which it is a subclass
    int: Type.NUMBER,
    float: Type.NUMBER,
    list: Type.LIST,
    tuple: Type.LIST,
    Items: Type.LIST,
    Images: Type.IMAGES,
    dict: Type.RECORD,
    Answers: Type.RECORD,
    type(None): Type.NONE,
}


def type_of(value: Any) -> Type | None:
    """The language's type for a Python value; None for one that it cannot hold."""
    return next((kind for cls, kind in PYTHON_TYPES.items() if isinstance(plain(value), cls)), None)
