"""Pieces of text that are known by their form: amounts, dates, times, phone numbers and the like."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from visprog import Printed, printed, printed_in

from .page import Page, Row, Span

_PATTERNS = {
    "email": r"[\w.+-]+ ?@ ?[\w-]+(?:\. ?[\w-]+)*\.[^\W\d_]{2,}",
    "link": r"(?:https?://|www\.)\S+[\w/]|(?<![\w@.-])[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|gov|edu|io)\b[\w./-]*",
    "time": r"(?<![\d:])[012]?\d:[0-5]\d(?::[0-5]\d)?(?!\d)(?: ?[ap]\.?m\b)?",
    "card": r"(?<![\w+])(?:[\dx*•] ?-?){9,15}\d{4}(?!\d)",
    "phone": r"\b1-\d{3}-[\d-]*[a-z][\w-]{3,}(?: ?\(\d+\))?"  # spelled out, as in 1-800-FLOWERS
    r"|(?<!\d)(?<!\d\.)(?:\(?\+ ?)?\(?\d(?:[ ().-]{0,3}\d){5,}(?![.:]?\d)(?:/\d{1,4}(?![ -]?\d))*",
    "code": r"\w+(?:[/-]\w+)*",
}
_FORMS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _PATTERNS.items()}
_IDENTIFIER = re.compile(r"(?:\b(?:no|nr|number|id|code|ref)\b|#)\W*$", re.IGNORECASE)
_LONGEST_WHOLE = 6  # digits with no mark among them: a longer number names something, and measures nothing


class Piece(NamedTuple):
    span: Span
    kind: str  # date, amount, number, words, company, address, or a key of the patterns
    text: str  # a Printed, if it has a value
    rest: tuple[Span, ...] = ()  # where it goes on, in the rows below

    @property
    def spans(self) -> tuple[Span, ...]:
        return self.span, *self.rest


def passage(spans: Sequence[Span], kind: str = "words") -> Piece:
    """Words in one row, or in several that follow one another."""
    return Piece(spans[0], kind, " ".join(span.text for span in spans), tuple(spans[1:]))


def pieces(page: Page) -> list[Piece]:
    """Every piece with a form. They overlap where the same letters can be taken in two ways."""
    return [piece for row in page.rows for piece in _in_row(row, page)]


def _in_row(row: Row, page: Page) -> list[Piece]:
    found = list(_values(row, page))
    # A row of prices is no phone number, though a phone number may have a point in it, as in 555.0102.
    plain = [p.span for p in found if p.kind == "date" or re.search(r"[.,]\d\d(?!\d)", p.text)]
    for kind, form in _FORMS.items():
        spans = row.spans(form, plain if kind in ("phone", "card", "time") else ())
        if kind == "code":
            spans = [s for s in spans if re.search(r"\d", s.text) and not any(_holds(p, s) for p in found)]
        found += [Piece(span, kind, span.text) for span in spans]
    return found


def _holds(piece: Piece, code: Span) -> bool:
    if piece.kind in ("date", "amount", "time"):
        return piece.span.overlaps(code)
    return piece.span.start <= code.start and code.stop <= piece.span.stop


def _values(row: Row, page: Page) -> Iterator[Piece]:
    """A value lies within one line, so that two columns are never joined into one number."""
    for cell in row.cells:
        for at, value in printed_in(cell.line.text, page.text):
            span = Span(row, cell.start + at, cell.start + at + len(value))
            before, after = cell.line.text[:at], cell.line.text[at + len(value) :]
            if value.is_date:
                yield Piece(span, "date", value)
            elif value.unit or not re.fullmatch(r"\W*\d+\W*", value):
                yield Piece(span, "amount", value)
                yield from _longer(span, before, page)
            elif not re.search(r"\w-?$", before) and not re.match(r"-?\w", after):
                names = len(value) > _LONGEST_WHOLE or _IDENTIFIER.search(page.label(span))
                yield Piece(span, "number", str(value) if names else value)


def _longer(span: Span, before: str, page: Page) -> Iterator[Piece]:
    """What precedes an amount may be part of it: the thousands in "1 234.50", or the sign in "Total-4.50"."""
    thousands = re.match(r"\d{3}[.,]", span.text) and re.search(r"-?(?<![\w.,])\d{1,3}( \d{3})* $", before)
    if part := thousands or re.search(r"(?<=[^\W\d_])-$", before):
        whole = Span(span.row, span.start - len(part[0]), span.stop)
        if isinstance(value := printed(whole.text.replace(" ", "\u202f"), page.text), Printed):
            yield Piece(whole, "amount", Printed(whole.text, value.means, value.unit))
