"""From an item to its pixels: image files, or a frame of a video."""

import os
from typing import Self

import numpy as np
import PIL.Image
from numpy.lib.stride_tricks import sliding_window_view

from ...engine.inputs import open_inputs
from ...values import Image
from ...values.loading.video import Clip, clock
from ..items import Inputs, Item

# Two frames are alike when no cell of a grid differs in any colour by more than noise and compression do.
# The largest difference counts, not the mean, so that one small figure in a still scene is a change.
_CELLS, _NOISE = 128, 12


class Reader:
    """Keeps a video open from one frame to the next."""

    def __init__(self) -> None:
        self._clip: Clip | None = None
        self._last_run: tuple[Item, np.ndarray] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._clip:
            self._clip.close()
        self._clip = None

    def open(self, item: Item) -> dict[str, Image]:
        """The item's images by name, as `Engine.execute` takes them. Raises InputError for a bad file."""
        if item.time is None:
            return open_inputs(item.images)
        path = os.fspath(item.images[0])
        if not self._clip or self._clip.path != path:
            self.__exit__()
            self._clip = Clip(path)
        notes: list[str] = []
        pixels = self._clip.frame(item.time, notes)
        name = f"{os.path.basename(path)} at {clock(item.time)}".encode(errors="replace").decode()
        return open_inputs([Image(pixels, name, tuple(notes))])

    def unchanged(self, item: Item, inputs: Inputs) -> Item | None:
        """The earlier frame whose answer holds for this one too, if the picture has barely changed.

        That is the last frame that did change, not the one just before, so a slow drift is noticed.
        """
        if item.time is None:
            return None
        picture = inputs["image"].pil
        picture.thumbnail((_CELLS, _CELLS), PIL.Image.Resampling.BOX)
        cells = np.asarray(picture, np.int16)
        if self._last_run:
            earlier, before = self._last_run
            same_job = (earlier.images, earlier.question) == (item.images, item.question)
            if same_job and before.shape == cells.shape and _within(cells, before) and _within(before, cells):
                return earlier
        self._last_run = item, cells
        return None


def _within(cells: np.ndarray, others: np.ndarray) -> bool:
    """Whether each cell's colour is in the range of `others` around that place, which allows for a shake."""
    around = sliding_window_view(np.pad(others, ((1, 1), (1, 1), (0, 0)), "edge"), (3, 3), (0, 1))
    return max((cells - around.max((3, 4))).max(), (around.min((3, 4)) - cells).max()) <= _NOISE


def open_item(item: Item) -> dict[str, Image]:
    """`Reader.open` for one item alone."""
    with Reader() as reader:
        return reader.open(item)
