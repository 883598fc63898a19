"""Boxes with their labels, in the font that Pillow carries."""

import math
import textwrap
from collections.abc import Sequence

import PIL.Image
import PIL.ImageColor
import PIL.ImageDraw
import PIL.ImageFont

from visprog import Box, Image, InputError, Object, choices_hint

from .canvas import Canvas

# Each is dark enough to carry white text.
_COLOURS = ((0, 98, 204), (196, 48, 28), (0, 122, 72), (134, 52, 178), (166, 90, 0), (0, 116, 134))
_LARGEST_FONT = 96  # larger text is this, enlarged
_LONGEST_LABEL = 48
_LIGHT = 140  # a grey level above which white text is hard to read

Colour = tuple[int, int, int]


def read_colour(name: str) -> Colour:
    try:
        red, green, blue, *_ = PIL.ImageColor.getrgb(name.replace(" ", ""))
    except ValueError:
        hint = choices_hint(name, PIL.ImageColor.colormap)
        raise InputError(f"There is no color '{name[:80]}'. {hint}") from None
    return red, green, blue


def captioned(image: Image, items: Sequence[Object], ink: Colour | None = None) -> Image:
    """Without `ink`, each label has a colour of its own."""
    canvas, scale = Canvas(image), math.sqrt(image.box.area)
    line = max(round(scale / 280), 1)
    names = list(dict.fromkeys(item.label for item in items))
    colours = [ink or _COLOURS[names.index(item.label) % len(_COLOURS)] for item in items]
    boxes = [Box(*(item.box & image.box).pixels()) for item in items]
    for (x0, y0, x1, y1), colour in zip(boxes, colours, strict=True):
        sides = (
            (x0, y0, x1, y0 + line),
            (x0, y1 - line, x1, y1),
            (x0, y0, x0 + line, y1),
            (x1 - line, y0, x1, y1),
        )
        for side in sides:
            canvas.stamp(PIL.Image.new("RGBA", (1, 1), colour), Box(*side))
    taken: list[Box] = []
    font_size = max(round(scale / 36), 11)
    for item, box, colour in zip(items, boxes, colours, strict=True):
        plate = _plate(item.label, min(font_size, _LARGEST_FONT), colour)
        zoom = min(max(font_size / _LARGEST_FONT, 1), image.width / plate.width)
        taken.append(_place(plate.width * zoom, plate.height * zoom, box, image.box, taken))
        canvas.stamp(plate, taken[-1])
    return canvas.current()


def _plate(label: str, size: int, colour: Colour) -> PIL.Image.Image:
    from anyascii import anyascii

    # The font has only the basic Latin letters.
    text = textwrap.shorten(anyascii(label), _LONGEST_LABEL, placeholder="...") or "?"
    font = PIL.ImageFont.load_default(size)
    plate = PIL.Image.new("RGBA", (round(font.getlength(text) + size * 0.6), round(size * 1.4)), colour)
    writing = "black" if 0.3 * colour[0] + 0.6 * colour[1] + 0.1 * colour[2] > _LIGHT else "white"
    PIL.ImageDraw.Draw(plate).text((plate.width / 2, plate.height / 2), text, writing, font, "mm")
    return plate


def _place(width: float, height: float, box: Box, frame: Box, taken: Sequence[Box]) -> Box:
    """The spot at a corner of `box`, within the picture, that hides the least of the other labels."""
    spots = [
        Box(0, 0, width, height).shifted(
            round(max(min(x, frame.x1 - width), frame.x0)), round(max(min(y, frame.y1 - height), frame.y0))
        )
        for x in (box.x0, box.x1 - width)
        for y in (box.y0 - height, box.y0, box.y1, box.y1 - height)
    ]
    return min(spots, key=lambda spot: sum((spot & other).area for other in taken))
