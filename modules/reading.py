"""Reading the text in a picture."""

import math

from visprog import Context, Image, Object, Query, Uncertain, module

from .perception.crops import with_margin


@module(replay=True, kind="reading")
def read(target: Image | Object, context: Context) -> Uncertain[str]:
    """The text written on it.

    Lines come in reading order, joined by spaces. With no text the result is empty.
    """
    (lines,) = context.ocr.read([target if isinstance(target, Image) else with_margin(target)])
    if not lines:
        context.note("No text was found.")
        return Uncertain.best({"": 1.0})
    context.tabulate("Lines", [{"text": line.text, "probability": round(line.score, 3)} for line in lines])
    return Uncertain.best({" ".join(line.text for line in lines): math.prod(line.score for line in lines)})


@module(replay=True, kind="reading")
def read_off(target: Image | Object, question: str, context: Context) -> Uncertain[str]:
    """The answer, taken from the words, numbers, dates or prices written on it."""
    view = target if isinstance(target, Image) else with_margin(target)
    (lines,) = context.ocr.read([view])
    if not lines:
        context.note("No text was found, so the vision model answered from the picture.")
        return Uncertain.best(context.vqa.answer([Query(view, question)])[0] or {"": 0.0})
    options = tuple(dict.fromkeys(line.text for line in lines))
    return Uncertain.best(context.vqa.choose([Query(view, question)], options)[0])
