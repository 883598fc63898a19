"""What objects wear, carry or have."""

from dataclasses import replace

from visprog import Context, Object, Objects, StepError, module

from .perception import worth_judging
from .perception.belongings import CANNOT_TELL, possession
from .perception.vocabulary import tidy

_WELL_FOUND = 0.8
_BORDER = 0.01  # of the picture


@module(replay=True, says="with {part:a}")
def having(objects: Objects, part: str, context: Context) -> Objects:
    """Those that wear, carry or have it.

    The thing is found and given to the likeliest owner, and the VQA model looks at each owner left in doubt.
    One that is too small or hidden to judge is left out, here and by `lacking`, and the answer is
    unsure if it depends on that one.
    """
    return _judged(objects, part, context, wanted=True)


@module(replay=True, says="without {part:a}")
def lacking(objects: Objects, part: str, context: Context) -> Objects:
    """Those that do not wear, carry or have it."""
    return _judged(objects, part, context, wanted=False)


def _judged(objects: Objects, part: str, context: Context, wanted: bool) -> Objects:
    part = tidy(part)
    if not any(character.isalnum() for character in part):
        raise StepError('There is nothing to look for. Name the part, as in having(find("person"), "hat").')
    objects = worth_judging(objects, context)
    if not len(objects):
        context.note(f"No {objects.description} was found, so none was checked for the {part}.", caveat=True)
    chances, strays = possession(objects, part, context)
    for item, p in zip(objects.candidates, chances, strict=True):
        if item.kept and p != CANNOT_TELL:
            context.observe(item, part, "yes" if p > 0.5 else "no", max(p, 1 - p))
        elif item.kept and _is_fragment(item):
            context.note(f"What may be part of a {item.label} at the edge was not checked.", caveat=True)
        elif item.kept:
            context.doubt(item, f"A {item.label} is too small or hidden to be checked for the {part}.")
    description = f"{objects.description} {'with' if wanted else 'without'} {part}"
    judged = objects.judged((p if wanted else 1 - p for p in chances), description)
    heads = [] if wanted else [replace(head, score=CANNOT_TELL, kept=False) for head in strays]
    for head in heads:
        context.doubt(head, f"A {head.label} with no {part} may show, of someone who was not found.")
    return replace(judged, candidates=(*judged.candidates, *heads), pooled=True)


def _is_fragment(item: Object) -> bool:
    """A doubtful find that the picture's border cuts off, such as a sleeve."""
    inner = item.image.original.box.scaled(1 - 2 * _BORDER)
    return item.score < _WELL_FOUND and item.box.share_inside(inner) < 0.999
