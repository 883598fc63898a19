"""Words as objects: where some words are written, or text of some kind."""

import difflib
import functools
import math
import operator
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from visprog import Box, Image, Object, Reading, singular

from ..painting.shapes import polygons
from .forms import Piece, pieces
from .page import WORD, Page, Span, bare, corners_of, part_of

TEXT = "text"

_KINDS = {
    "email": "email|e mail",
    "link": "web|website|web site|link|url",
    "time": "time",
    "date": "date",
    "amount": "amount|price|sum|money|cost",
    "card": "card|credit card|debit card|bank card",
    "phone": "phone|telephone|mobile|cell|cell phone|fax|contact",
    "digits": "number|digit|figure",
    TEXT: "|text|word|writing|line|letter|lettering",
}
_PHONE_LABEL = re.compile(
    r"\b(?:t[eé]l|ph\b|h/?p\b|phone|mob|cell|fax|call|hotline|whatsapp|contact)", re.IGNORECASE
)
_OTHER_LABEL = re.compile(r"\b(?:inv|invoice|reg|tax|vat|gst)\W*(?:id|no|#)", re.IGNORECASE)
_IN_A_CODE = re.compile(r"\b[A-Z]{2}\n|\n-[A-Z]{1,2}\b")  # the line break stands for the number
_SCRIPTS = {"LATIN", "CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"}
_LOOK_ALIKES = str.maketrans("015i8", "olslb")
_SURE, _LIKELY, _DOUBTFUL, _UNLIKELY = 0.99, 0.7, 0.3, 0.02
_LONGEST_PHONE = 15  # digits
_LONG = 7  # letters: so long a word is seldom one slip away from another
_MARGIN = 0.2  # of a line's height: where a letter ends is known no better

Find = tuple[Sequence[Span], float]
"""Some text, which may go on from one row to the next, and the probability that it is what was sought."""


def occurrences(page: Page, wanted: str) -> list[Find]:
    """Where the words are written, whatever their case, accents, spaces and marks."""
    key, words = _folded(wanted), page.spans()
    keys = [_folded(word.text) for word in words]
    found: list[Find] = []
    for first in range(len(words)):
        text = ""
        for last in range(first, len(words)):
            if len(text := text + keys[last]) > len(key) + 2:
                break
            if chance := _chance(key, text, words[first : last + 1]):
                found.append((words[first : last + 1], chance))
    for word, text in zip(words, keys, strict=True):  # a space was lost, or the script has none
        if key in text and (len(key) > 3 or _is_unspaced(key)):
            is_own_word = key.isalpha() and len(key) >= _LONG and len(text) - len(key) > 2
            found.append(([word], _SURE if _is_unspaced(key) else _LIKELY if is_own_word else _DOUBTFUL))
    best: list[Find] = []
    for spans, chance in sorted(found, key=lambda find: -find[1]):
        if not any(span in taken for taken, _ in best for span in spans):
            best.append((spans, chance))
    return best


def _chance(key: str, text: str, spans: Sequence[Span]) -> float:
    """A long word may have a letter misread. A short one may instead be another word, and a number is."""
    if key == text:
        return _SURE
    if len(key) > 2 and _blurred(key) == _blurred(text):
        return (_SURE + _LIKELY) / 2
    matcher = difflib.SequenceMatcher(None, key, text, autojunk=False)
    if len(key) < 4 or matcher.quick_ratio() < 0.7:
        return 0.0
    slips = [(key[a:b], text[c:d]) for tag, a, b, c, d in matcher.get_opcodes() if tag != "equal"]
    if sum(max(map(len, slip)) for slip in slips) > 1 + (len(key) >= 12):
        return 0.0
    is_other = any(map(str.isdigit, "".join(own for own, _ in slips)))
    is_unclear = min(span.score for span in spans) <= 0.9
    return _LIKELY if not is_other and len(key) >= _LONG - 2 * is_unclear else _DOUBTFUL


def _folded(text: str) -> str:
    return bare("".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)))


def _blurred(text: str) -> str:
    return text.translate(_LOOK_ALIKES).replace("rn", "m").replace("vv", "w")


def is_foreign(page: Page, wanted: str) -> bool:
    """Whether the words are in a script that the reader may have taken for Latin letters, or passed over."""

    def scripts(text: str) -> set[str]:
        return {
            unicodedata.name(letter, "").partition(" ")[0] for letter in _folded(text) if letter.isalpha()
        }

    return bool(page.lines and scripts(wanted) - _SCRIPTS - (scripts(page.text) - {"GREEK"}))


def _is_unspaced(text: str) -> bool:
    return unicodedata.east_asian_width(text[0]) == "W"


def of_kind(page: Page, kind: str) -> list[Find] | None:
    """All the text of a kind that is known by its form; None for any other kind."""
    form = _form(kind)
    if form == TEXT:
        return [([Span(row, cell.start, cell.stop)], _SURE) for row in page.rows for cell in row.cells]
    if form == "digits":
        return [([span], _SURE) for span in page.spans(re.compile(r"[-+]?\.?\d+(?:[.,:/-]\d+)*"))]
    return None if form is None else [([p.span], _is_really(p, page)) for p in pieces(page) if p.kind == form]


def is_any_text(kind: str) -> bool:
    return _form(kind) == TEXT


def _form(kind: str) -> str | None:
    name = " ".join(singular(word) for word in WORD.findall(kind.casefold()))
    names = (name, re.sub(r" (?:number|address)$", "", name))
    return next((form for form, known in _KINDS.items() if any(re.fullmatch(known, n) for n in names)), None)


def _is_really(piece: Piece, page: Page) -> float:
    """Many other numbers look like those of phones and cards."""
    if piece.kind == "phone":
        if _PHONE_LABEL.search(page.label(piece.span)) or re.match(r"\(?\+|\(\d{1,5}\)", piece.text):
            return _SURE
        span, digits = piece.span, sum(map(str.isdigit, piece.text))
        if digits < 7 or re.match(r"[1-9]\d{12}", piece.text):  # too short, or a bar code
            return _UNLIKELY
        if re.search(r"\d[ .-]\d{2}", piece.text):
            return _LIKELY if digits <= _LONGEST_PHONE else _DOUBTFUL
        is_code = digits < 9 and _IN_A_CODE.search(
            f"{span.row.text[: span.start]}\n{span.row.text[span.stop :]}"
        )
        return _UNLIKELY if is_code or _OTHER_LABEL.search(page.label(span)) else _DOUBTFUL
    if piece.kind == "card" and not re.search(r"[^\d -]|^\d{4}[ -]", piece.text):
        doubled = (
            sum(divmod(int(d) * (1 + n % 2), 10)) for n, d in enumerate(re.findall(r"\d", piece.text)[::-1])
        )
        return _DOUBTFUL if sum(doubled) % 10 else _LIKELY  # Luhn's check
    return _SURE


def labelled(page: Page, kind: str) -> Iterator[Find]:
    """What follows the kind's name as a label, up to the next column."""
    for spans, chance in occurrences(page, kind):
        row, end = spans[-1].row, spans[-1].stop
        if value := WORD.search(row.text, end):
            stop = next(stop for _, stop in row.stretches if stop > value.start())
            yield [Span(row, value.start(), stop)], chance * _LIKELY


def as_object(image: Image, lines: Sequence[Reading], label: str, score: float, doubt: str = "") -> Object:
    """Its label is not its text, which an edit may be about to hide. Its mask follows the text's slant."""
    outlines = []
    for a, b, c, d in map(corners_of, lines):
        along = (b - a) / (sum((b - a) ** 2) ** 0.5 or 1) * sum((d - a) ** 2) ** 0.5 * _MARGIN
        outlines.append([point + image.offset for point in (a - along, b + along, c + along, d - along)])
    mask = polygons(outlines)
    box = functools.reduce(operator.or_, (line.box for line in lines)).shifted(*image.offset)
    item = Object(image, box, label, score, score > 0.5, mask, doubt=doubt)
    return replace(item, id=f"{TEXT}-{item.id}")


def is_text(item: Object) -> bool:
    return item.id.startswith(f"{TEXT}-")


def within(page: Page, item: Object) -> Page:
    """Only the letters that one of these objects covers."""
    assert item.mask
    window = Box(*item.mask.box.pixels())
    covered, (x, y) = item.mask.render(window), item.image.local(window)[:2]

    def is_covered(line: Reading) -> bool:
        column, row = (math.floor(at) for at in np.subtract(line.box.center, (x, y)))
        return 0 <= row < covered.shape[0] and 0 <= column < covered.shape[1] and covered[row, column]

    lines = [line for line in page.unread if is_covered(line)]
    for line in page.lines:
        if (line.box & item.image.local(item.box)).area:
            letters = [
                n
                for n in range(len(line.text))
                if is_covered(part := part_of(line, n, n + 1))
                and part.box.share_inside(item.image.local(item.box)) > 0.9
            ]
            lines += [part_of(line, letters[0], letters[-1] + 1)] if letters else []
    return Page(lines)
