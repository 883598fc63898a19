"""What a model is shown of an object."""

import math

import numpy as np
import PIL.Image

from visprog import Box, Image, Object

_GREY = 128
_LARGEST = 448


def with_margin(item: Object) -> Image:
    """The object with a little of what is around it, and more when it is small."""
    box, image = item.box, item.image
    margin = 0.1 * math.sqrt(box.area) + 0.01 * max(image.width, image.height)
    return image.crop(box.padded(margin, margin))


def squared(item: Object, grow: float = 1.15, isolate: bool = False) -> Image:
    """The object undistorted in a square. Grey fills what lies beyond its box, or with `isolate` its mask."""
    view = item.image.crop(item.box.scaled(grow))
    pixels = np.array(view.thumbnail(_LARGEST))
    height, width = pixels.shape[:2]
    if isolate and item.mask:
        shown = PIL.Image.fromarray(item.mask.render(view.box)).resize((width, height))
        pixels[~np.asarray(shown)] = _GREY
    side = max(width, height)
    canvas = np.full((side, side, 3), _GREY, np.uint8)
    x0, y0, x1, y1 = Box(0, 0, width, height).shifted((side - width) // 2, (side - height) // 2).pixels()
    canvas[y0:y1, x0:x1] = pixels
    return Image(canvas)
