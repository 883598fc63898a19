"""Facts about the photo itself, which need no model."""

import math

import numpy as np

from visprog import INPUT, Context, Image, Uncertain, Unsure, module

from .perception.layout import likelihood

_VIEW = 640  # sharpness is judged at about the size of a page, where a large photo's grain no longer shows
_REBLUR = 1.5
_SOFT = 1.25  # pixels of that view: the deviation of an edge that looks out of focus
_STRONGEST = 99.9  # a percentile: a sharp subject before a soft background is a sharp photo
_FLAT = 1.0  # grey levels a pixel
_DARK, _LIT_PART = 60.0, 80  # a photo is dark when this percentile of its grey levels is below that level


@module(replay=True, cache=False, kind="measure", says="date of {image}")
def taken(image: Image = INPUT) -> str:
    """The date and time at which it was taken, as the camera wrote them in the file."""
    if image.original.taken is None:
        raise Unsure(f"The file {image.original.name} does not record when it was taken.")
    return f"{image.original.taken:%Y-%m-%d %H:%M}"


@module(replay=True, kind="measure", says="size of {image}", unit="pixels")
def dimensions(image: Image = INPUT) -> str:
    """Its width and height in pixels."""
    return f"{image.width} x {image.height}"


@module(replay=True, kind="test", says="blurry")
def blurry(image: Image = INPUT, *, context: Context) -> Uncertain[bool]:
    """Whether it is out of focus or shaken.

    Even its sharpest edges are soft, in at least one direction.
    """
    widths = _edge_widths(np.asarray(image.thumbnail(_VIEW).convert("L"), np.float32))
    if not widths:
        context.note("The picture has no edges by which to judge its sharpness.")
        return Uncertain.truth(0.5)
    return Uncertain.truth(likelihood(7 * math.log(max(widths) / _SOFT)))


@module(replay=True, kind="test", says="dark")
def dark(image: Image = INPUT) -> Uncertain[bool]:
    """Whether it is dark.

    Four fifths of it are below a quarter of full brightness.
    """
    level = float(np.percentile(np.asarray(image.thumbnail(_VIEW).convert("L")), _LIT_PART))
    return Uncertain.truth(likelihood((_DARK - level) / 8))


def _edge_widths(grey: np.ndarray) -> list[float]:
    """The deviation of the sharpest edges in each direction that has any.

    A known blur flattens a sharp edge much and a soft one little, whatever its contrast.
    """
    import cv2

    softened, widths = cv2.GaussianBlur(grey, (0, 0), _REBLUR), []
    for axis in (0, 1) if min(grey.shape) > 1 else ():
        before, after = (np.percentile(np.abs(np.diff(g, axis=axis)), _STRONGEST) for g in (grey, softened))
        if after > _FLAT / 2:
            widths.append(_REBLUR / math.sqrt(max((before / after) ** 2 - 1, 0.01)))
    return widths
