"""A labelled photo, as every reader gives it."""

from dataclasses import dataclass
from pathlib import Path

from ...batch import Item
from ...batch.inputs.reading import open_item
from ...values import Box, Image

SHARES = (1.0, 1.0)  # the size of a photo whose boxes are in shares of its width and height


@dataclass(frozen=True)
class Mark:
    """A box round one object. One with no name only has properties."""

    name: str
    box: Box
    crowd: bool = False  # round many objects that have no boxes of their own
    properties: tuple[tuple[str, bool], ...] = ()  # such as ("damaged", True)


@dataclass(frozen=True)
class Photo:
    path: Path
    marks: tuple[Mark, ...]
    size: tuple[float, float] | None = None  # the width and height that the boxes were drawn on, if known
    sought: frozenset[str] | None = None  # the names that were looked for in it; None for all of them
    time: float | None = None  # of a video's frame

    @property
    def labelled(self) -> bool:
        return bool(self.marks) or self.sought != frozenset()

    def open(self) -> Image:
        return open_item(Item(self.path.name, (self.path,), time=self.time))["image"]
