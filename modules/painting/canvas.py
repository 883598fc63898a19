"""Changing the masked pixels of a photo, a strip at a time, so that a huge one is copied only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image

from visprog import Box, Image, Mask

_STRIP_PIXELS = 1 << 20

Source = Callable[[Box], np.ndarray]
"""Gives new pixels for any whole-pixel window of the original."""


@dataclass(frozen=True)
class Patch:
    """A picture of bounded size, stretched over a box of the original. It is a `Source`."""

    picture: PIL.Image.Image
    box: Box
    resampling: PIL.Image.Resampling = PIL.Image.Resampling.BICUBIC

    def __call__(self, window: Box) -> np.ndarray:
        part = np.array(window.shifted(-self.box.x0, -self.box.y0)) * (self.picture.size * 2)
        part = part / ((self.box.width, self.box.height) * 2)
        size = round(window.width), round(window.height)
        return np.asarray(self.picture.resize(size, self.resampling, tuple(part)))


class Canvas:
    """A writable copy of an image, addressed in the original's coordinates."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._pixels = image.array.copy()
        self._alpha = None if image.alpha is None else image.alpha.copy()

    def view(self, window: Box) -> np.ndarray:
        return self._pixels[slices(window, self._image)]

    def current(self) -> Image:
        """The work so far. It shares the canvas's pixels."""
        return self._image.edited(self._pixels, self._alpha)

    def paint(self, source: Source, within: Box, masks: Sequence[Mask], outside: bool = False) -> None:
        """Take the pixels under the masks, or those `outside` them, from `source`."""
        for strip in strips(within & self._image.box):
            chosen = covered(masks, strip) ^ outside
            if chosen.any():
                np.copyto(self.view(strip), source(strip), where=chosen[..., None])

    def stamp(self, picture: PIL.Image.Image, box: Box) -> None:
        """Lay an RGBA picture over a box. It shows on the transparent parts of a cutout too."""
        patch = Patch(picture, Box(*box.pixels()))
        for strip in strips(patch.box & self._image.box):
            layer, below = PIL.Image.fromarray(patch(strip)), PIL.Image.fromarray(self.view(strip))
            below.paste(layer, mask=layer)
            self.view(strip)[:] = np.asarray(below)
            if self._alpha is not None:
                alpha = self._alpha[slices(strip, self._image)]
                np.maximum(alpha, np.asarray(layer)[..., 3], out=alpha)


def slices(window: Box, image: Image) -> tuple[slice, slice]:
    """The rows and columns of `image` that a window of the original covers."""
    x0, y0, x1, y1 = (round(edge) for edge in image.local(window & image.box))
    return slice(y0, y1), slice(x0, x1)


def strips(window: Box) -> Iterator[Box]:
    if window.area:
        x0, y0, x1, y1 = window.pixels()
        step = max(1, _STRIP_PIXELS // (x1 - x0))
        yield from (Box(x0, top, x1, min(top + step, y1)) for top in range(y0, y1, step))


def covered(masks: Sequence[Mask], window: Box) -> np.ndarray:
    """For each pixel of `window`, whether any of the masks holds it."""
    x0, y0, x1, y1 = window.pixels()
    union = np.zeros((y1 - y0, x1 - x0), bool)
    for mask in masks:
        if (Box(*mask.box.pixels()) & window).area:
            union |= mask.render(window)
    return union
