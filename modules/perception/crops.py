"""What a model is shown of an object, and how well the matcher finds it to fit a phrase."""

import math
from collections.abc import Sequence

import numpy as np
import PIL.Image

from visprog import Box, Context, Image, Object

from ..painting.canvas import slices

_CAPTION = "a photo of a {}."
_GREY = 128
_LARGEST = 448


def with_margin(item: Object) -> Image:
    """The object with a little of what is around it, and more when it is small."""
    box, image = item.box, item.image
    margin = 0.1 * math.sqrt(box.area) + 0.01 * max(image.width, image.height)
    return image.crop(box.padded(margin, margin))


def view_of(target: Image | Object) -> Image:
    return target if isinstance(target, Image) else with_margin(target)


def apart(item: Object, view: Image, neighbours: Sequence[Object]) -> Image:
    """A view of the object in which its neighbours are grey, as far as they lie outside its own box."""
    hidden = [other.box & view.box for other in neighbours if other.image.frame == item.image.frame]
    hidden = [box for box in hidden if box.area and box.share_inside(item.box) < 1]
    if not hidden:
        return view
    pixels, own = view.array.copy(), slices(item.box, view)
    for box in hidden:
        pixels[slices(box, view)] = _GREY
    pixels[own] = view.array[own]
    return view.edited(pixels)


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


def logits(
    crops: Sequence[Image], phrases: Sequence[str], context: Context, captions: Sequence[str] = (_CAPTION,)
) -> np.ndarray:
    """How well each crop (row) fits each phrase (column), averaged over the captions."""
    if not crops:
        return np.zeros((0, len(phrases)))
    texts = [caption.replace("{}", phrase) for phrase in phrases for caption in captions]
    words = np.array(context.matcher.embed_texts(texts)).reshape(len(phrases), len(captions), -1).mean(1)
    words /= np.linalg.norm(words, axis=1, keepdims=True) + 1e-9
    return np.array(context.matcher.embed_images(list(crops))) @ words.T * context.matcher.logit_scale()
