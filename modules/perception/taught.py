"""Where concepts that a user has taught take the place of the pretrained models.

A concept, under its name in `context.concepts`, has the two methods that are called here.
"""

from collections.abc import Sequence

from visprog import Context, Image, Object, Objects


def find_taught(phrase: str, image: Image, context: Context) -> Objects | None:
    """None when nothing was taught under that name."""
    concept = context.concepts.get(phrase)
    return None if concept is None else concept.find(image, context)


def match_taught(items: Sequence[Object], phrase: str, context: Context) -> list[float] | None:
    """The probability that each object is one; None when nothing was taught under that name."""
    concept = context.concepts.get(phrase)
    return None if concept is None else concept.match(items, context)
