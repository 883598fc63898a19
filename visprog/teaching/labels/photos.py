"""A labelled photo, as every reader gives it."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import PIL.ExifTags
import PIL.Image

from ...batch import Item
from ...batch.inputs.reading import open_item
from ...errors import InputError
from ...runtime import Models
from ...values import Box, Image

log = logging.getLogger("visprog")

_LEAST_INSIDE, _SAME_BOX = 0.25, 0.9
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
    marks: tuple[Mark, ...] = ()
    size: tuple[float, ...] = ()  # the width and height that the boxes were drawn on, if known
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
        if self.size in ((), SHARES) or self.orientation < 5:
            return False
        with PIL.Image.open(self.path) as image:
            return _same_shape(self.size, image.size) and not _same_shape(image.size, SHARES)

    def open(self, models: Models | None = None) -> Image:
        """Through `models`, a photo keeps its looks, and is decoded only if its pixels are needed."""
        return open_item(Item(self.path.name, (self.path,), time=self.time), models)["image"]


def _same_shape(a: Sequence[float], b: Sequence[float]) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < 0.03


def checked(photos: Sequence[Photo], models: Models | None = None) -> list[Photo]:
    """Puts every box into the pixels of its upright photo, and says what had to be left out."""
    sizes, problems = {}, []
    for photo in photos:
        try:
            image = photo.open(models)
            sizes[photo] = (float(image.width), float(image.height))
        except InputError as error:
            problems.append(str(error))
    if not sizes:
        raise InputError(f"No labelled photo can be read. {problems[0]} Give their folder with --images.")
    if problems:
        log.warning("Left out %d of %d photos. %s", len(problems), len(photos), problems[0])

    # A tool that ignored the orientation of one photo did so for all, even where the size cannot show it.
    as_stored = next((photo for photo in sizes if photo.as_stored or photo.has_stored_size), None)
    if as_stored:
        log.info("The labels ignore EXIF orientation, as in %s, so boxes are turned.", as_stored.path.name)
    upright = {photo: _upright(photo, size, bool(as_stored)) for photo, size in sizes.items()}
    if misfits := [photo for photo, result in upright.items() if result is None]:
        drawn, actual = ("{:g}x{:g}".format(*size) for size in (misfits[0].size, sizes[misfits[0]]))
        message = f"{misfits[0].path.name} is {actual}, but was labelled as {drawn}."
        if len(misfits) == len(upright):
            raise InputError(f"{message} Give the photos that the boxes were drawn on, with --images.")
        log.warning("Left out %d photos of another shape than their labels say. %s", len(misfits), message)
    return _inside([photo for photo in upright.values() if photo])


def _upright(photo: Photo, size: tuple[float, float], as_stored: bool) -> Photo | None:
    """None when the boxes were drawn on a picture of another shape."""
    drawn, orientation = photo.size or size, photo.orientation
    turned = as_stored and _same_shape(drawn, size[::-1] if orientation > 4 else size)
    if not (turned or drawn == SHARES or _same_shape(drawn, size)):
        return None

    def moved(mark: Mark) -> Mark:
        xs, ys = [x / drawn[0] for x in mark.box[::2]], [y / drawn[1] for y in mark.box[1::2]]
        if turned:
            xs, ys = (ys, xs) if orientation > 4 else (xs, ys)
            xs = [1 - x for x in xs] if orientation in (2, 3, 6, 7) else xs
            ys = [1 - y for y in ys] if orientation in (3, 4, 7, 8) else ys
        width, height = size
        return replace(mark, box=Box(min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height))

    return replace(photo, marks=tuple(map(moved, photo.marks)), size=size)


def _inside(photos: Sequence[Photo]) -> list[Photo]:
    """Boxes are clipped to their photo, and one that was drawn twice counts once."""
    kept, outside = [], []
    for photo in photos:
        whole = Box(0, 0, *photo.size)
        marks: list[Mark] = []
        for mark in photo.marks:
            clipped = replace(mark, box=mark.box & whole)
            if min(clipped.box.width, clipped.box.height) < 1 or mark.box.share_inside(whole) < _LEAST_INSIDE:
                outside.append(photo.path.name)
            elif not any(_repeats(clipped, other) for other in marks):
                marks.append(clipped)
        if marks or not photo.marks:  # one that lost all its boxes is no example of an empty photo
            kept.append(replace(photo, marks=tuple(marks)))
    total = sum(len(photo.marks) for photo in photos)
    if not outside:
        return kept
    message = f"{len(outside)} of {total} boxes are empty or lie outside their photo, as in {outside[0]}."
    if len(outside) > total / 2:
        raise InputError(
            f"{message} COCO takes x, y, width and height in pixels; YOLO, the centre and size from 0 to 1."
        )
    log.warning("%s They are left out.", message)
    return kept


def _repeats(a: Mark, b: Mark) -> bool:
    return (a.name, a.properties) == (b.name, b.properties) and a.box.iou(b.box) > _SAME_BOX
