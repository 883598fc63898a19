"""Reading the text in a picture."""

import functools
import math
import operator
from collections import defaultdict
from dataclasses import replace

from visprog import Context, Image, Object, Query, Reading, Uncertain, canonical, module

from .perception.crops import with_margin
from .text_layout import Run, excerpt, nearest_run, rows

_ALTERNATIVES = 3
_LEAST_LIKENESS = 0.7  # of the model's answer to written words, for them to take its place
_UNREAD = 0.3  # the weight of an answer that is not among the words
_MOST_CHARACTERS = 1000  # of the text that the model is shown


@module(replay=True, kind="reading")
def read(target: Image | Object, context: Context) -> Uncertain[str]:
    """The text written on it.

    Lines come in reading order, joined by spaces. With no text the result is empty.
    """
    view, lines = _lines(target, context)
    if not lines:
        context.note("No text was found.")
        return Uncertain.best({"": 1.0})
    context.words(view, lines)
    context.tabulate("Lines", [{"text": line.text, "probability": round(line.score, 3)} for line in lines])
    return Uncertain.best({" ".join(line.text for line in lines): math.prod(line.score for line in lines)})


@module(replay=True, kind="reading")
def read_off(target: Image | Object, question: str, context: Context) -> Uncertain[str]:
    """The answer, taken from the words, numbers, dates or prices written on it.

    The VLM sees the picture and its text row by row. The words most like its answer are given, as written.
    """
    view, lines = _lines(target, context)
    if not lines:
        context.note("No text was found, so the VLM answered from the picture alone.", caveat=True)
        return Uncertain.best(context.vlm.answer([Query(view, question)], _ALTERNATIVES)[0] or {"": 0.0})
    layout = rows(lines)
    request = f"The text in the picture:\n{excerpt(layout, question, _MOST_CHARACTERS)}\n\n{question}"
    (answers,) = context.vlm.answer([Query(_closer(view, lines), request)], _ALTERNATIVES)
    weights: dict[str, float] = defaultdict(float)
    runs: dict[str, Run] = {}
    for answer, probability in answers.items():
        if canonical(answer) in ("yes", "no"):  # a judgement of the text, not a part of it
            weights[answer] += probability
        elif (run := nearest_run(answer, layout)) and run.likeness >= _LEAST_LIKENESS:
            weights[run.text] += probability * run.likeness * min(part.score for part in run.parts)
            runs.setdefault(run.text, run)
        else:
            weights[answer] += probability * _UNREAD
    result = Uncertain.best(weights or {"": 0.0})
    used = runs[result.value].parts if result.value in runs else ()
    if not used and canonical(result.value) not in ("yes", "no"):
        context.note("The answer is the VLM's own: it is not among the words that were read.", caveat=True)
    context.words(view, [*lines, *(part for part in used if part not in lines)], used)
    return result


def _lines(target: Image | Object, context: Context) -> tuple[Image, list[Reading]]:
    view = target if isinstance(target, Image) else with_margin(target)
    (lines,) = context.ocr.read([view])
    # A lone surrogate can be neither printed nor stored.
    return view, [replace(line, text=line.text.encode(errors="replace").decode()) for line in lines]


def _closer(view: Image, lines: list[Reading]) -> Image:
    """Without the margins round the text, as the model sees few pixels, but at least half as large."""
    text = functools.reduce(operator.or_, (line.box for line in lines)).scaled(1.06).shifted(*view.offset)
    return view.crop(
        text.padded(max(view.width / 2 - text.width, 0) / 2, max(view.height / 2 - text.height, 0) / 2)
    )
