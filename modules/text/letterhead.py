"""The name of a business and an address: known by how they are set out, in one row or several."""

import re
from collections.abc import Iterator

from .forms import Piece, passage
from .page import Page, Span

_LEGAL_FORM = re.compile(
    r"(?:sdn\W*bhd|\b(?:bhd|berhad|s/b|plt|co|corp|corporation|inc|llc|llp|ltd|ltda|limited|plc|pte|pty|"
    r"gmbh|ag|[bn]\.?v|sarl|srl|s\.(?:p\.)?[al]|oy|a/s|k\.k)\b)\W*",
    re.IGNORECASE,
)
_ENDS_LEGALLY = re.compile(rf"{_LEGAL_FORM.pattern}$", re.IGNORECASE)
# A name, without a greeting before it or a registration number after it.
_NAME = re.compile(r"(?:\W*welcome to)?\W*(.*?)\W*?(?: ?\([^()]*\d{3}.*| \S*\d{5}\S*)?", re.IGNORECASE)
_NO_NAME = re.compile(
    r":|\d{4}|\d[.,]\d|\d,|,$|\b(?:tax ?invoice|invoice|receipt|bill|copy|order|welcome|thanks?|total)\b",
    re.IGNORECASE,
)
# A label, or the number of a phone, a registration, an amount or a date.
_NO_ADDRESS = re.compile(
    r"(?<!no)(?<!no ):|@|^\(|\(\d{4}|\d{7}|\d{3}[ -]\d{4}\b|\d[.,]\d\d\b|\d/\d+/\d", re.IGNORECASE
)
_POSTCODE = re.compile(r"\d{4}|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b")
_REGION = re.compile(r"(?!tax|invoice|receipt)(?:[^\d,]+,[^\d,]+|[^\d ]+)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{3,}")
_MOST_NAMES = 3
_MOST_ROWS = 5


def companies(page: Page) -> dict[Piece, dict[str, float]]:
    """The first few names on the page, and what speaks for each as that of the business that issued it."""
    found: dict[Piece, dict[str, float]] = {}
    is_open = True  # until the particulars begin: an address, a registration or a phone number
    for stretch in page.stretches:
        if len(found) == _MOST_NAMES:
            break
        if not (name := _name(stretch)):
            is_open &= not (found and re.search(r"\d", stretch.text) and _WORD.search(stretch.text))
            continue
        if any(name in piece.spans for piece in found):
            continue
        spans, under = [name], page.below(stretch)
        if under and (rest := _name(under)) and _runs_on(stretch, rest, page):
            spans, under = [name, rest], page.below(under)
        piece = passage(spans, "company")
        is_registered = bool(_ENDS_LEGALLY.search(piece.text))
        if found and re.search(r"\d| [a-z]{4}", piece.text) and not is_registered:
            continue  # a street or a slogan
        # A logo's words or a scribbled note may come first, but the name is what the particulars follow.
        following = stretch.text[name.stop - stretch.start :] + (under.text if under else "")
        leads = is_open and bool(re.search(r"\d", following) and re.search(r"[^\W\d]", following))
        found[piece] = {
            "company": 1.0,
            "early": 1 / (1 + len(found)),
            "legal_form": float(is_registered),
            "over_particulars": float(leads),
        }
        is_open &= not leads
    return found


def _name(stretch: Span) -> Span | None:
    found = _NAME.fullmatch(stretch.text)
    if not found or not _WORD.search(found[1]) or _NO_NAME.search(found[1]) or stretch.text[-1] in ":,":
        return None
    return Span(stretch.row, stretch.start + found.start(1), stretch.start + found.end(1)).trimmed()


def _runs_on(first: Span, second: Span, page: Page) -> bool:
    """Whether two rows are one name that was broken for lack of room, and not a brand over its owner."""
    if _ENDS_LEGALLY.search(first.text):
        return False
    if _LEGAL_FORM.match(second.text) or re.search(r"(?:&|\band)$", first.text, re.IGNORECASE):
        return True
    next_word = second.box.width * (len(second.text.split()[0]) + 1) / len(second.text)
    heights = sorted((first.box.height, second.box.height))
    same_type = first.text.isupper() == second.text.isupper() and heights[1] < 1.25 * heights[0]
    is_full = first.box.width + next_word > 0.95 * page.width
    return same_type and is_full and bool(_ENDS_LEGALLY.search(second.text))


def addresses(page: Page) -> Iterator[Piece]:
    """Each starts with a number and a word, and ends at its postcode or at the region under that."""
    taken: set[Span] = set()
    for stretch in page.stretches:
        label = re.match(r"[^\d:]*(?<!no)(?<!no ):\s*", stretch.text, re.IGNORECASE)
        first = Span(stretch.row, stretch.start + (label.end() if label else 0), stretch.stop)
        if stretch in taken or not (re.search(r"\d", first.text) and _WORD.search(first.text)):
            continue
        rows: list[Span] = []
        for row in [first, *page.column(stretch, _MOST_ROWS)[1:]]:
            if _NO_ADDRESS.search(row.text) or _ENDS_LEGALLY.search(row.text):
                break
            rows.append(row)
        # The first row's number is the house's, unless more stands before it.
        coded = [n for n, row in enumerate(rows) if _POSTCODE.search(row.text, 0 if n else 10)]
        if coded and sum(len(_WORD.findall(row.text)) for row in rows[: coded[-1] + 1]) > 2:
            end = coded[-1] + 1
            end += end < len(rows) and bool(_REGION.fullmatch(rows[end].text))
            taken.update(rows[:end])
            yield passage(rows[:end], "address")
