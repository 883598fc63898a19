"""A labelled photo, as every reader gives it."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import PIL.ExifTags
import PIL.Image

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
    outlined: bool = False  # the box is round a polygon or a mask


@dataclass(frozen=True)
class Photo:
    path: Path
    marks: tuple[Mark, ...]
    size: tuple[float, float] | None = None  # the width and height that the boxes were drawn on, if known
    sought: frozenset[str] | None = None  # the names that were looked for in it; None for all of them
    time: float | None = None  # of a video's frame
    as_stored: bool = False  # the labels say that the boxes ignore its EXIF orientation

    @property
    def labelled(self) -> bool:
        return bool(self.marks) or self.sought != frozenset()

    @property
    def source(self) -> tuple[str, float | None]:
        """What its copies share: Roboflow names each altered copy of a photo NAME.rf.HASH."""
        return str(self.path).partition(".rf.")[0], self.time

    @property
    def orientation(self) -> int:
        """EXIF's: 1 is upright, and from 5 on the pixels are stored sideways."""
        with contextlib.suppress(OSError, ValueError, TypeError), PIL.Image.open(self.path) as image:
            return int(image.getexif().get(PIL.ExifTags.Base.Orientation, 1))
        return 1

    @property
    def has_stored_size(self) -> bool:
        """Whether it is stored sideways, and its labels give the size from before it is turned upright."""
        if self.size in (None, SHARES) or self.orientation < 5:
            return False
        with PIL.Image.open(self.path) as image:
            return same_shape(self.size or SHARES, image.size) and not same_shape(image.size, SHARES)

    def open(self) -> Image:
        return open_item(Item(self.path.name, (self.path,), time=self.time))["image"]


def same_shape(a: tuple[float, float], b: tuple[float, float]) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < 0.03
