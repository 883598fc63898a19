"""Finding objects, outlining them and cutting out their part of the picture."""

from dataclasses import replace

import numpy as np

from visprog import INPUT, Context, Image, Object, Objects, Segmenter, module

from .hiding import suspected
from .perception import search
from .perception.crops import with_margin
from .perception.outlines import outlined


@module(replay=True)
def find(phrase: str, image: Image = INPUT, *, context: Context) -> Objects:
    """Every match, best first; "thing" matches any object.

    The phrase is a noun with any adjectives. Something absent gives an empty set.
    """
    return suspected(search(phrase, image, context), context)


@module(replay=True, kind="passing", step="outline {objects}")
def segment(objects: Objects, segmenter: Segmenter) -> Objects:
    """The same objects, with exact outlines.

    That of a cup, a table or the like includes what it holds.
    """
    return objects.with_candidates([*outlined(list(objects), segmenter), *objects.rejected])


@module(replay=True, kind="crop", says="around")
def crop(target: Object, image: Image | None = None) -> Image:
    """The part of the picture around an object.

    With an `image`, such as an edit of that picture, the same part of it.
    """
    return with_margin(target if image is None else replace(target, image=image))


@module(
    planned=False, replay=True, kind="view", says="pair of images", step="put the two images side by side"
)
def side_by_side(first: Image, second: Image) -> Image:
    """Two images as one, at the same height."""
    height = min(first.height, second.height, 1024)
    parts = [
        image.thumbnail(4096).resize((min(max(round(image.width * height / image.height), 1), 4096), height))
        for image in (first, second)
    ]
    return Image(np.hstack([np.asarray(part) for part in parts]), f"{first.name} and {second.name}")
