"""Reading the text in a picture."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import PIL.Image

from visprog import (
    INPUT,
    Context,
    Image,
    Object,
    Objects,
    Printed,
    Query,
    Reading,
    StepError,
    Uncertain,
    Unsure,
    canonical,
    module,
    printed,
    printed_in,
)

from .hiding import PLACE
from .perception.crops import with_margin
from .text import written
from .text.evidence import Choice, as_the_total, choose, lacks_form, share_said
from .text.page import CLEAR, Page, Span, bare

_ALTERNATIVES = 3
_SHOWN = 5  # candidates in the report
_WORTH_SHOWING = 0.01  # a candidate of another kind than the answer
_UNREAD = 0.3  # the weight of an answer that is not among the words
_MOST_CHARACTERS = 600  # of the text that the model is shown
_MUCH_UNREAD = 0.15  # of the writing; less is usually a logo, a rule or a bar code
_SETTLED = 0.9  # by the page alone, so that the VLM is not asked
_INSISTENT = 0.25  # a less likely answer of the VLM's does not stand against the words
_CONVINCING = 0.5  # a less likely answer is unsure
_FEW_LINES = 8  # more make a document, of which the VQA model can read nothing
_OTHER_LABEL = 0.5
_CLOSE_CALL = 0.25
_SCRIPT = "in a script that the reader lacks, such as Cyrillic, Arabic or Hangul"
_UNREADABLE = f"could not be read. It is unclear, or {_SCRIPT}."
_LOOK_ALIKES = f"These letters may only be Latin look-alikes of writing {_SCRIPT}."


@module(replay=True, kind="reading")
def read(target: Image | Object, context: Context) -> Uncertain[str]:
    """The text written on it.

    Rows come in reading order, joined by spaces. With no text the result is empty. Text that is one amount
    or date has that value.
    """
    view, page = _page(target, context)
    _show(view, page, context)
    if not page.lines:
        if page.unread:
            raise Unsure(f"There is writing, but it {_UNREADABLE}")
        context.note("No text was found.")
        return Uncertain.best({"": 1.0})
    lines = [cell.line for row in page.rows for cell in row.cells]
    context.tabulate("Lines", [{"text": line.text, "probability": round(line.score, 3)} for line in lines])
    text = printed(" ".join(line.text for line in lines)) if len(lines) == 1 else page.text.replace("\n", " ")
    chance = math.prod(line.score for line in lines) * (1 - page.share_unread)
    if page.may_be_foreign and chance < CLEAR:
        context.doubt(Object(view, view.box, written.TEXT), _LOOK_ALIKES)
    return Uncertain.best({_dated(text, context): chance})


@module(replay=True, kind="reading")
def read_off(target: Image | Object, question: str, context: Context) -> Uncertain[str]:
    """The answer, taken from the words, numbers, dates or prices written on it.

    It is given as printed. An amount or a date also has its value, so it can be compared and added. The
    label beside each candidate and the page's own arithmetic choose it, with the VLM if they leave a doubt.
    """
    view, page = _page(target, context)
    if page.share_unread > 0.5 and len(page.unread) > 2:  # a guess at such a page would end up in a sum
        raise Unsure(f"Most of the writing {_UNREADABLE}")
    asked, weight = [Query(view, question)], _UNREAD if page.lines or page.unread else 1.0
    if page.lines:
        result = _from_the_words(view, page, question, context)
    else:
        cause = f"The writing {_UNREADABLE} So" if page.unread else "No text was found, so"
        context.note(f"{cause} the answer comes from the picture alone.", caveat=True)
        result = _own_answer(context.vlm.answer(asked, _ALTERNATIVES)[0], weight)
    # A clock's hands or a small number in a scene are no text to the reader, but the VQA model may see them.
    if result.probability < _CONVINCING and len(page.lines) <= _FEW_LINES:
        seen = _own_answer(context.vqa.answer(asked, _ALTERNATIVES)[0], weight)
        if seen.value != result.value and seen.probability > result.probability:
            context.note("The answer is the VQA model's, which was surer than the VLM.", caveat=True)
            result = seen
    if lacks_form(question, result.value):
        result = result.scaled(_UNREAD)
    if result.probability < _CONVINCING:
        context.doubt(Object(view, view.box, written.TEXT), f"Nothing written answers “{question}” clearly.")
    return result


def _from_the_words(view: Image, page: Page, question: str, context: Context) -> Uncertain[str]:
    choices = choose(page, question, {})
    if choices[0].is_plain and choices[0].probability >= _SETTLED and context.effort != "thorough":
        return _chosen(choices, view, page, context)
    answers = ask_about(view, page, question, context)
    likeliest = max(answers, key=answers.__getitem__, default="")
    if canonical(likeliest) in ("yes", "no"):
        _show(view, page, context)  # a judgement of the text, not a part of it
        return Uncertain.best(answers)
    choices = choose(page, question, answers)
    if totals := as_the_total(page, question, likeliest, choices[0]):
        context.note("The question is taken to ask for the total.", caveat=True)
        return _chosen(totals, view, page, context)
    if len(choices) > 1 and choices[0].evidence.get("unwritten", 0.0) < max([_INSISTENT, *answers.values()]):
        return _chosen(choices, view, page, context)
    _show(view, page, context)
    context.note("The answer is the VLM's own: it is not among the words that were read.", caveat=True)
    return _own_answer(answers, _UNREAD * choices[0].probability)


@module(replay=True, says="{target} {value:says|does not say} {words!r}")
def says(target: Image | Object, words: str, context: Context) -> Uncertain[bool]:
    """Whether these words are written on it.

    Case, accents, spaces and marks do not count, and a long word may have a letter misread.
    """
    view, page = _page(target, context)
    finds = written.occurrences(page, _checked(words))
    _show(view, page, context, [span for spans, chance in finds if chance > 0.5 for span in spans])
    chance = max((chance for _, chance in finds), default=0.01)
    if chance <= 0.5 and page.share_unread > 0.5:
        raise Unsure(f"Most of the writing {_UNREADABLE}")
    if chance <= 0.5 and written.is_foreign(page, words):
        raise Unsure(f"“{words}” is in a script that the reader lacks, so it may have been misread.")
    return Uncertain.truth(max(chance, page.share_unread / 2))


@module(replay=True, says="word")
def find_word(words: str, image: Image = INPUT, *, context: Context) -> Objects:
    """Each place where these very words are written.

    They are matched as in `says`.
    """
    _, page = _page(image, context)
    found = _objects(image, page, written.occurrences(page, _checked(words)), "word", context)
    return replace(found, incomplete=written.is_foreign(page, words))


@module(replay=True, says={"": "piece of text", "text": "piece of text", "*": "{kind}"})
def find_text(kind: str = "", image: Image = INPUT, *, context: Context) -> Objects:
    """The lines of text, or only the text of one kind, such as phone number.

    Phone and card numbers, email and web addresses, dates, times, prices and numbers are known by their form.
    Any other kind is found by its label and by the VLM, which may leave some out.
    """
    _, page = _page(image, context)
    label = kind.strip() or written.TEXT
    if (finds := written.of_kind(page, kind)) is not None or not page.lines:
        return _objects(image, page, finds or [], label, context, written.is_any_text(kind))
    finds, question = list(written.labelled(page, kind)), f"What is the {kind}?"
    for choice in choose(page, question, ask_about(image, page, question, context))[:_ALTERNATIVES]:
        if choice.piece and not any(choice.piece.span.overlaps(spans[0]) for spans, _ in finds):
            finds.append((choice.piece.spans, choice.probability))
    return replace(_objects(image, page, finds, label, context), incomplete=True)


def ask_about(view: Image, page: Page, question: str, context: Context) -> dict[str, float]:
    """The VLM's answers, when it is shown the text row by row and the picture upright."""
    request = f"The text in the picture:\n{page.excerpt(question, _MOST_CHARACTERS)}\n\n{question}"
    # It sees few pixels, so the margins are cut off, though not beyond half the picture.
    text = (
        functools.reduce(operator.or_, (line.box for line in page.lines)).scaled(1.06).shifted(*view.offset)
    )
    view = view.crop(
        text.padded(max(view.width / 2 - text.width, 0) / 2, max(view.height / 2 - text.height, 0) / 2)
    )
    if abs(degrees := math.degrees(page.angle)) > 3:
        upright = view.thumbnail(2048).rotate(degrees, PIL.Image.Resampling.BICUBIC, True, fillcolor="white")
        view = Image(np.asarray(upright))
    return context.vlm.answer([Query(view, request)], _ALTERNATIVES)[0]


def _page(target: Image | Object, context: Context) -> tuple[Image, Page]:
    if isinstance(target, Object) and written.is_text(target):
        return target.image, written.within(Page(context.ocr.read([target.image])[0]), target)
    view = target if isinstance(target, Image) else with_margin(target)
    page = Page(context.ocr.read([view])[0])
    if page.may_be_foreign:
        context.note(_LOOK_ALIKES, caveat=True)
    elif page.unread and page.lines:
        context.note(f"Some of the writing {_UNREADABLE}", caveat=page.share_unread >= _MUCH_UNREAD)
    return view, page


def _show(
    view: Image, page: Page, context: Context, used: Sequence[Span] = (), runner_up: Sequence[Span] = ()
) -> None:
    """Word by word, with a chosen value parted from its label, so that a person can click the right ones."""

    def parts(spans: Sequence[Span]) -> list[Reading]:
        return [part for word in words if any(map(word.overlaps, spans)) for part in word.parts]

    words: list[Span] = []
    for row in page.rows:
        cuts = {edge for span in (*used, *runner_up) if span.row is row for edge in (span.start, span.stop)}
        cuts |= {
            edge
            for at, value in printed_in(row.text)
            if not value.isdigit()
            for edge in (at, at + len(value))
        }
        cuts |= {edge for word in re.finditer(r"\S+", row.text) for edge in word.span()}
        words += [span for a, b in itertools.pairwise(sorted(cuts)) if (span := Span(row, a, b)).text.strip()]
    context.words(view, [part for word in words for part in word.parts], parts(used), parts(runner_up))


def _chosen(choices: Sequence[Choice], view: Image, page: Page, context: Context) -> Uncertain[str]:
    """The best of those that are written, with its rivals and the evidence on show."""
    (piece, best), *others = ((choice.piece, choice) for choice in choices if choice.piece)
    rivals = [(each, c) for each, c in others if each.kind == piece.kind or c.probability >= _WORTH_SHOWING]
    ranked = [(piece, best), *rivals][:_SHOWN]
    _show(view, page, context, piece.spans, rivals[0][0].spans if rivals else ())
    was_asked = any(share_said(choice.evidence) for _, choice in ranked)
    rows = [
        {
            "text": str(each.text),
            "label": page.label(each.span).strip(" :"),
            **({"VLM": f"{share_said(choice.evidence):.0%}"} if was_asked else {}),
            "adds up": "yes" if choice.adds_up else "",
            "probability": f"{choice.probability:.0%}",
        }
        for each, choice in ranked
    ]
    context.tabulate("Candidates", rows)
    if rivals and rivals[0][1].probability >= _CLOSE_CALL:
        context.note(f"It could also be “{rivals[0][0].text}”.", caveat=True)
    # Even with no rival its letters may be misread, unless the page bears them out.
    clear = (
        1.0 if best.adds_up or best.evidence.get("repeated") else math.sqrt(min(s.score for s in piece.spans))
    )
    if piece.kind == "amount" and best.evidence["other_label"]:
        # Asked for an amount that a page lacks, the VLM gives another one, and is sure of it.
        label = page.label(piece.span).strip(" :")
        context.note(f"It is labelled “{label}”, which may not be what was asked for.", caveat=True)
        clear *= _OTHER_LABEL
    chances = {each.text: choice.probability for each, choice in ranked[::-1]}
    return Uncertain(_dated(piece.text, context), chances).scaled(clear * (1 - page.share_unread))


def _own_answer(answers: dict[str, float], weight: float) -> Uncertain[str]:
    return Uncertain.best(answers or {"": 0.0}).scaled(weight).map(printed)


def _dated(text: str, context: Context) -> str:
    if isinstance(text, Printed) and text.or_means:
        taken, other = (
            f"{day.day} {day:%B}" for day in map(date.fromisoformat, (str(text.means), text.or_means))
        )
        context.note(
            f"Nothing shows whether the day or the month comes first. "
            f"It is taken as {taken}, but may be {other}.",
            caveat=True,
        )
    return text


def _checked(words: str) -> str:
    if not bare(words):
        raise StepError("There are no letters or digits to look for.")
    return words


def _objects(
    image: Image,
    page: Page,
    finds: Sequence[written.Find],
    label: str,
    context: Context,
    any_text: bool = False,
) -> Objects:
    """Writing that could not be read is still text, and may be anything else that was sought."""
    _show(image, page, context, [span for spans, chance in finds if chance > 0.5 for span in spans])
    items = [
        written.as_object(image, [p for span in spans for p in span.parts], label, chance)
        for spans, chance in finds
    ]
    score, doubt = (0.8, "") if any_text else (PLACE, "Some writing could not be read.")
    items += [written.as_object(image, [line], label, score, doubt) for line in page.unread]
    return Objects(image, tuple(items), label)
