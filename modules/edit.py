"""Editing a picture where objects are. The size is kept, and so is every pixel outside the edit."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from visprog import (
    INPUT,
    BackendError,
    Box,
    Context,
    Image,
    Inpainter,
    Mask,
    Object,
    Objects,
    StepError,
    module,
)

from .faces import is_face
from .hiding import to_hide
from .painting import effects, emojis
from .painting.canvas import Canvas
from .painting.captions import captioned, read_colour
from .painting.shapes import face_cover, solid, without
from .perception.outlines import outlined
from .text.written import is_text

_FOR_TEXT = 3.5
_INPAINTER_SIDE = 1024
_NO_INPAINTER = (
    'Replacing needs an inpainting model. In the visprog checkout, run: pip install ".[inpaint]" and add '
    "--model inpainter=diffusers. Or set OPENAI_API_KEY and add --model inpainter=openai."
)


@module(says="{objects} {is} labelled", step="label {objects} on the picture")
def tag(
    objects: Objects, image: Image = INPUT, label: str = "", color: str = "", *, context: Context
) -> Image:
    """Draws their boxes and labels.

    `label` replaces their own names, which in a video are numbered. `color` is a name such as "red", or a
    code such as "#ff8800".
    """
    ink = read_colour(color) if color.strip() else None
    items = [
        dataclasses.replace(item, label=label or f"{item.label} {item.number or ''}".strip())
        for item in _shown(objects, image, context)
    ]
    return captioned(image, items, ink) if items else image


@module(says="everything but {objects} is turned grey", step="turn everything but {objects} grey")
def colorpop(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Turns all else gray."""
    return _edit(effects.greyed_outside, objects, image, context)


@module(says="{objects} {is} blurred", step="blur {objects}", hides=True)
def blur(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Blurs them.

    A face is covered whole, whatever its outline. Blurring is no guarantee of anonymity.
    """
    return _hide(partial(effects.blurred, strength=_strength(objects)), objects, image, context)


@module(says="{objects} {is} pixelated", step="pixelate {objects}", hides=True)
def pixelate(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Covers them with coarse squares.

    A face is covered whole. Like blurring, it is no guarantee of anonymity.
    """
    return _hide(partial(effects.pixelated, strength=_strength(objects)), objects, image, context)


@module(says="{objects} {is} blacked out", step="black out {objects}", hides=True)
def black_out(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Covers each with a black box.

    That over text follows its slant.
    """
    items = _shown(objects, image, context, hiding=True)
    return effects.blackened(image, [_bar(item) for item in items]) if items else image


@module(
    says="everything but {objects} is blurred",
    step="blur everything but {objects}",
    hides=True,
    video="frames",
)
def blur_background(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Blurs all else.

    With none in the picture, all of it is blurred.
    """
    check_same_picture(objects, image)
    if not any((item.box & image.box).area for item in objects):
        context.note(f"No {objects.description} was found, so the whole picture was blurred.", caveat=True)
        return effects.blurred_outside(image, [])
    return _edit(effects.blurred_outside, objects, image, context)


@module(says="{objects} {is} erased", step="erase {objects}", hides=True)
def erase(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Removes them.

    The hole is filled from its edges, which suits plain backgrounds, or by the inpainter if there is one.
    """
    if context.has("inpainter"):
        return replace(objects, "empty background", image, inpainter=context.inpainter, context=context)
    return _hide(effects.filled, objects, image, context)


@module(says="{objects} {is} cut out", step="cut out {objects}")
def cutout(objects: Objects, image: Image = INPUT, *, context: Context) -> Image:
    """Makes all else transparent."""
    return _edit(effects.transparent_outside, objects, image, context)


@module(
    says="{objects} {is} covered with the emoji {name!r}",
    step="cover {objects} with the emoji {name!r}",
    hides=True,
)
def emoji(objects: Objects, name: str, image: Image = INPUT, *, context: Context) -> Image:
    """Covers them with an emoji.

    The name is one such as smiling_face, grinning_face, winking_face, crying_face or face_with_tongue.
    """
    face = emojis.drawn(name)
    items = _shown(objects, image, context, hiding=True)
    if not items:
        return image
    canvas = Canvas(image)
    for item in sorted(items, key=lambda item: item.box.area):  # the nearest face goes on top
        radius = math.hypot(item.box.width, item.box.height) / 2 + 2  # the disc holds the whole box
        canvas.stamp(face, Box(*item.box.center, *item.box.center).padded(radius, radius))
    return canvas.current()


@module(says="{objects} {is} replaced with {prompt!r}", step="replace {objects} with {prompt!r}", hides=True)
def replace(
    objects: Objects, prompt: str, image: Image = INPUT, *, inpainter: Inpainter, context: Context
) -> Image:
    """Paints the prompt in their place.

    It needs a model for the role `inpainter`.
    """
    if not context.has("inpainter"):
        raise BackendError(_NO_INPAINTER)
    if not prompt.strip():
        raise StepError("The prompt is empty. Say what should take the object's place.")

    def paint(view: Image, hole: Mask) -> np.ndarray:
        return inpainter.inpaint(view, hole, prompt)

    return _hide(partial(effects.filled, filler=paint, longest=_INPAINTER_SIDE), objects, image, context)


def check_same_picture(objects: Objects, image: Image) -> None:
    for item in objects:
        if item.image.frame != image.frame:
            raise StepError(
                f"The {item.label} was found in another picture ({item.image.slot}, {item.image.name}). "
                "Use the picture that it was found in, or a crop or an edit of that."
            )


def _bar(item: Object) -> Mask:
    if is_text(item) and item.mask:
        return item.mask
    return solid(face_cover(item.box).box if is_face(item) else item.box.padded(1, 1))


def _strength(objects: Objects) -> float:
    """Letters stay legible through what is enough to hide a face."""
    return _FOR_TEXT if any(map(is_text, objects.candidates)) else 1.0


def _shown(objects: Objects, image: Image, context: Context, hiding: bool = False) -> list[Object]:
    """Those that lie in the picture, which may be a crop."""
    check_same_picture(objects, image)
    items = to_hide(objects, image, context) if hiding else [o for o in objects if (o.box & image.box).area]
    if not items:
        context.note(f"No {objects.description} was found, so there was nothing to edit.")
    spared = [item.mask for item in objects.spared if is_text(item) and item.mask and not item.doubt]
    return [  # a few words may be spared out of a line
        dataclasses.replace(item, mask=without(item.mask, spared))
        if spared and is_text(item) and item.mask
        else item
        for item in items
    ]


def _edit(
    effect: Callable[[Image, Sequence[Mask]], Image],
    objects: Objects,
    image: Image,
    context: Context,
    hiding: bool = False,
) -> Image:
    """When `hiding`, no part of a face is left to the segmenter's judgement."""
    items = _shown(objects, image, context, hiding)
    if not items:
        return image
    masks = [face_cover(item.box) for item in items if hiding and is_face(item)]
    for item in outlined([item for item in items if not (hiding and is_face(item))], context.segmenter):
        if item.mask is None:
            context.note(f"The segmenter found no outline for the {item.label}, so its box stands in.")
        masks.append(item.mask or solid(item.box))
    return effect(image, masks)


_hide = partial(_edit, hiding=True)
