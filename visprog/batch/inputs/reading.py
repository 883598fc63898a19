"""From an item to its pixels: image files, or a frame of a video."""

import contextlib
import os
from functools import partial
from typing import Self

import PIL.Image
from PIL.ExifTags import Base

from ...engine import open_inputs
from ...runtime import Models
from ...values import Image
from ...values.loading.video import Clip, clock
from ...values.video.change import Glance
from ..items import Inputs, Item


class Reader:
    """Keeps a video open from one frame to the next."""

    def __init__(self, models: Models | None = None) -> None:
        """With `models`, a file that their index knows is decoded only when its pixels are needed."""
        self._models = models
        self._clip: Clip | None = None
        self._last_run: tuple[Item, Glance] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._clip:
            self._clip.close()
        self._clip = None

    def open(self, item: Item) -> dict[str, Image]:
        """The item's images by name, as `Engine.execute` takes them. Raises InputError for a bad file."""
        if item.time is None:
            models = None if item.is_video else self._models
            return open_inputs([*map(models.open, item.images)] if models else item.images)
        path = os.fspath(item.images[0])
        decode = partial(self._frame, path, item.time)
        return open_inputs([self._models.frame(path, item.time, decode) if self._models else decode()])

    def _frame(self, path: str, time: float) -> Image:
        if not self._clip or self._clip.path != path:
            self.__exit__()
            self._clip = Clip(path)
        name = f"{os.path.basename(path)} at {clock(time)}".encode(errors="replace").decode()
        return Image(self._clip.frame(time), name, () if time else tuple(self._clip.notes))

    def unchanged(self, item: Item, inputs: Inputs) -> Item | None:
        """The earlier frame whose answer holds for this one too, if the picture has barely changed.

        That is the last frame that did change, not the one just before, so a slow drift is noticed.
        """
        if item.time is None:
            return None
        glance = Glance(inputs["image"].array)
        if self._last_run:
            earlier, before = self._last_run
            if (earlier.images, earlier.question) == (item.images, item.question) and glance.same_as(before):
                return earlier
        self._last_run = item, glance
        return None


def open_item(item: Item, models: Models | None = None) -> dict[str, Image]:
    """`Reader.open` for one item alone."""
    with Reader(models) as reader:
        return reader.open(item)


def orientations(item: Item) -> list[int]:
    """The EXIF orientations of an item's files, if any is turned. Other formats' decoders turn them."""
    found = [1] * len(item.images)
    for n, path in enumerate(item.paths if item.time is None and not item.is_video else ()):
        # Pillow raises many kinds of error, and the loader reports a bad file.
        with contextlib.suppress(Exception), PIL.Image.open(path, formats=("JPEG", "PNG", "WEBP")) as picture:
            found[n] = picture.getexif().get(Base.Orientation, 1) if "exif" in picture.info else 1
    return found if any(each in range(2, 9) for each in found) else []
