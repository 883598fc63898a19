"""VisProg's modules, under their own names and arguments."""

import re

from visprog import Box, Context, Expression, Image, Module, Objects, Uncertain, Value, module

from . import describe, edit, faces, knowledge, naming, panoptic, sets
from .perception import search

_HALVES = ("TOP", "BOTTOM", "LEFT", "RIGHT")
_LIES = {None: "around", "LEFT": "left of", "RIGHT": "right of", "TOP": "above", "BOTTOM": "below"}
_CROP_GROWTH = 1.5
_PANOPTIC_SUFFIX = re.compile(r"(-(merged|other|stuff))+$")  # VisProg's categories, such as sky-other-merged


@module(
    replay=True, kind="search", says={"*": "{object}"} | {half: f"{half.lower()} half" for half in _HALVES}
)
def LOC(image: Image, object: str, context: Context) -> Objects:
    """Boxes for a phrase, best first. 'TOP', 'BOTTOM', 'LEFT' and 'RIGHT' mean that half of the image."""
    if object in _HALVES:
        half = image.local(_side(image.box, object, *image.box.center))
        return Objects.from_boxes(image, [half], f"{object.lower()} half")
    return search(object, image, context)


@module(replay=True, kind="search", says="face")
def FACEDET(image: Image, context: Context) -> Objects:
    """People's faces."""
    return faces.faces(image, context=context)


@module(replay=True, kind="search", step="outline and name everything in {image}")
def SEG(image: Image, context: Context) -> Objects:
    """Labelled masks for everything, including stuff such as sky and grass."""
    return panoptic.everything(image, context=context)


@module(replay=True, kind="naming", step="of {object}, select {query!r}")
def SELECT(
    image: Image, object: Objects, query: str, category: str | None = None, *, context: Context
) -> Objects:
    """For each comma-separated query, all objects with that label, or else the best match.

    `category` first narrows the objects to those with that label, if there are any.
    """
    edit.check_same_picture(object, image)
    if category and len(object):
        narrowed = [item for name in _classes(category) for item in naming.labelled(object, name)]
        if narrowed:
            object = object.with_candidates(dict.fromkeys(narrowed))
        else:
            context.note(f"Nothing is labelled '{category}', so every object was considered.")
    return naming.selected(object, _classes(query), context)


@module(replay=True, kind="naming", step="give each name in a list to the best fit among {object}")
def CLASSIFY(image: Image, object: Objects, categories: list[str] | str, context: Context) -> Objects:
    """Labels objects from a list, or from comma-separated names. Each label keeps its best object."""
    edit.check_same_picture(object, image)
    names = categories.split(",") if isinstance(categories, str) else categories
    return naming.best_of_each(object, names, context)


@module(says=knowledge.list_of.meaning.says, step=knowledge.list_of.meaning.step)
def LIST(query: str, max: int | None = None, *, context: Context) -> list[str]:
    """A list from the LLM's knowledge."""
    return knowledge.list_of(query, knowledge.DEFAULT_LENGTH if max is None else max, context=context)


@module(replay=True, kind="question")
def VQA(image: Image, question: str, context: Context) -> Uncertain[str]:
    """A short answer about an image."""
    return describe.ask(image, question, context)


@module(replay=True, kind="count")
def COUNT(box: Objects) -> Uncertain[int]:
    """How many boxes there are."""
    return sets.count(box)


@module(replay=True, kind="passing", step="evaluate the expression")
def EVAL(expr: Expression) -> Value:  # type: ignore[type-var]  # the checker infers it from the formula
    """The value of an expression with {NAME} slots and `xor`."""
    return expr


@module(replay=True, kind="passing", step="give the result")
def RESULT(var: Value) -> Value:
    """Names the program's result."""
    return var


def _crop(name: str, side: str | None, doc: str) -> Module:
    def crop(image: Image, box: Objects, context: Context) -> Image:
        edit.check_same_picture(box, image)
        best = next((item.box for item in box if (item.box & image.box).area), None)
        if best is None:
            part = f"{side.lower()} half of the" if side else "whole"
            context.note(f"No {box.description} was found, so the {part} image is used.")
        if side:
            return image.crop(_side(image.box, side, *(best or image.box).center))
        return image.crop(best.scaled(_CROP_GROWTH)) if best else image

    crop.__doc__ = doc
    return module(name=name, replay=True, kind="crop", says=_LIES[side])(crop)


CROP = _crop("CROP", None, "The best box grown 1.5 times; the whole image when there is none.")
CROP_LEFTOF = _crop("CROP_LEFTOF", "LEFT", "What is left of the best box's centre, or else the left half.")
CROP_RIGHTOF = _crop(
    "CROP_RIGHTOF", "RIGHT", "What is right of the best box's centre, or else the right half."
)
CROP_ABOVE = _crop("CROP_ABOVE", "TOP", "What is above the best box's centre, or else the top half.")
CROP_BELOW = _crop("CROP_BELOW", "BOTTOM", "What is below the best box's centre, or else the bottom half.")
CROP_FRONTOF = _crop("CROP_FRONTOF", None, "The same as CROP.")
CROP_INFRONT = _crop("CROP_INFRONT", None, "The same as CROP.")
CROP_INFRONTOF = _crop("CROP_INFRONTOF", None, "The same as CROP.")
CROP_BEHIND = _crop("CROP_BEHIND", None, "The same as CROP.")
CROP_AHEAD = _crop("CROP_AHEAD", None, "The same as CROP.")


@module(says="{object} {is} labelled", step="label {object} on the picture")
def TAG(image: Image, object: Objects, context: Context) -> Image:
    """Draws the objects' boxes and labels."""
    return edit.tag(object, image, context=context)


@module(says="everything but {object} is turned grey", step="turn everything but {object} grey")
def COLORPOP(image: Image, object: Objects, context: Context) -> Image:
    """Turns everything but the objects gray."""
    return edit.colorpop(object, image, context=context)


@module(says="everything but {object} is blurred", step="blur everything but {object}")
def BGBLUR(image: Image, object: Objects, context: Context) -> Image:
    """Blurs everything but the objects."""
    return edit.blur_background(object, image, context=context)


@module(says="{object} {is} covered with the emoji {emoji!r}", step="cover {object} with the emoji {emoji!r}")
def EMOJI(image: Image, object: Objects, emoji: str, context: Context) -> Image:
    """Covers the objects with an emoji, such as smiling_face."""
    return edit.emoji(object, emoji, image, context=context)


@module(says="{object} {is} replaced with {prompt!r}", step="replace {object} with {prompt!r}")
def REPLACE(image: Image, object: Objects, prompt: str, context: Context) -> Image:
    """Paints the prompt in the objects' place. It needs an inpainter."""
    return edit.replace(object, prompt, image, inpainter=context.inpainter, context=context)


def _side(frame: Box, side: str, x: float, y: float) -> Box:
    """The part of `frame` on one side of a point."""
    return frame._replace(
        **{"LEFT": {"x1": x}, "RIGHT": {"x0": x}, "TOP": {"y1": y}, "BOTTOM": {"y0": y}}[side]
    )


def _classes(text: str) -> list[str]:
    return [_PANOPTIC_SUFFIX.sub("", name.strip()) for name in text.split(",")]
