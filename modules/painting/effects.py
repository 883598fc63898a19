"""Greying, blurring, filling and cutting out. Smooth effects are computed small and then enlarged."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import PIL.Image
import PIL.ImageFilter

from visprog import Image, Mask

from .canvas import Canvas, Patch, covered, slices, strips
from .shapes import bitmap_of, with_rim

_OBJECT_BLUR = 1 / 5  # the deviation, as a share of the object's size; at 1/8 a face finder still sees heads
_BACKGROUND_BLUR = 1 / 80  # as a share of the photo's longer side
_SQUARES = 7  # across a pixelated object
_FILL_SIDE = 384  # classical inpainting has no detail to lose, and its time grows with the hole

Filler = Callable[[Image, Mask], np.ndarray]
"""Given a picture and a hole in its own pixels, gives the picture with the hole filled."""


def greyed_outside(image: Image, masks: Sequence[Mask]) -> Image:
    canvas = Canvas(image)
    canvas.paint(
        lambda strip: np.asarray(image.crop(strip).pil.convert("L"))[..., None],
        image.box,
        masks,
        outside=True,
    )
    return canvas.current()


def blurred(image: Image, masks: Sequence[Mask], strength: float = 1.0) -> Image:
    canvas = Canvas(image)
    for mask in masks:
        deviation = max(math.sqrt(mask.box.area) * _OBJECT_BLUR * strength, 2)
        around = canvas.current().crop(mask.box.padded(2 * deviation, 2 * deviation))
        small = around.thumbnail(256)
        small = small.filter(PIL.ImageFilter.GaussianBlur(deviation * small.width / around.width))
        canvas.paint(Patch(small, around.box), around.box, [mask])
    return canvas.current()


def pixelated(image: Image, masks: Sequence[Mask], strength: float = 1.0) -> Image:
    canvas = Canvas(image)
    for mask in masks:
        view = image.crop(mask.box)
        square = max(math.sqrt(mask.box.area) / _SQUARES * strength, 3)
        grid = max(round(view.width / square), 1), max(round(view.height / square), 1)
        coarse = view.thumbnail(1024).resize(grid, PIL.Image.Resampling.BOX)
        canvas.paint(Patch(coarse, view.box, PIL.Image.Resampling.NEAREST), view.box, [mask])
    return canvas.current()


def blackened(image: Image, masks: Sequence[Mask]) -> Image:
    canvas = Canvas(image)
    for mask in masks:
        canvas.paint(lambda _: np.zeros(3, np.uint8), mask.box, [mask])
    return canvas.current()


def blurred_outside(image: Image, masks: Sequence[Mask]) -> Image:
    import cv2

    small = image.thumbnail(1024)
    deviation = max(max(small.size) * _BACKGROUND_BLUR, 1)
    # The subject has next to no weight in the average, or its colours would make a halo around it.
    weight = np.where(bitmap_of(masks, image.box, small.size), 1e-3, 1).astype(np.float32)[..., None]
    sums = cv2.GaussianBlur(np.dstack([np.asarray(small) * weight, weight]), (0, 0), deviation)
    soft = PIL.Image.fromarray((sums[..., :3] / sums[..., 3:]).round().clip(0, 255).astype(np.uint8))
    canvas = Canvas(image)
    canvas.paint(Patch(soft, image.box), image.box, masks, outside=True)
    return canvas.current()


def _from_the_edges(image: Image, hole: Mask) -> np.ndarray:
    """Classical inpainting, by Telea's method."""
    import cv2

    return cv2.inpaint(image.array, hole.render(image.box).astype(np.uint8), 5, cv2.INPAINT_TELEA)


def filled(
    image: Image, masks: Sequence[Mask], filler: Filler = _from_the_edges, longest: int = _FILL_SIDE
) -> Image:
    """Each hole in turn, filled from a view of its surroundings that is at most `longest` across."""
    canvas, masks = Canvas(image), [with_rim(mask) for mask in masks]
    for position, mask in enumerate(masks):
        margin = max(mask.box.width, mask.box.height) / 2 + 8
        around = canvas.current().crop(mask.box.padded(margin, margin))
        small = Image(np.asarray(around.thumbnail(longest)))
        # Holes still to come are hidden too, so that one object is not used to fill in its neighbour.
        hole = bitmap_of(masks[position:], around.box, (small.width, small.height))
        patch = PIL.Image.fromarray(filler(small, Mask(small.box, hole)))
        canvas.paint(Patch(patch, around.box), around.box, [mask])
    return canvas.current()


def transparent_outside(image: Image, masks: Sequence[Mask]) -> Image:
    """What is cut away also turns white, so that it cannot be recovered from the file or seen by a model."""
    canvas, alpha = Canvas(image), np.zeros(image.array.shape[:2], np.uint8)
    for strip in strips(image.box):
        kept, part = covered(masks, strip), slices(strip, image)
        alpha[part] = kept * (np.uint8(255) if image.alpha is None else image.alpha[part])
        canvas.view(strip)[~kept] = 255
    return image.edited(canvas.current().array, alpha)
