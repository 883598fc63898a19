"""Lines of text as they lie on a page: in rows that follow the text's own direction, and in spans."""

import bisect
import difflib
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from visprog import Box, Printed, Reading, printed

# A number or date is one word, even where no space parts it from its label, as in "Total:RM9.50".
WORD = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d_]+")
CLEAR = 0.9  # the score of a line in ordinary print is higher
_TWINS = re.compile(r"[ABCEHKMOPTXYaceopxy]+|(?=.{4}).*[\u0391-\u03c9].*")  # or Greek, but no unit such as μg
_MOST_WORDS = 16
_LEVEL = 0.3  # of two lines' heights together: their middles are no further apart if they share a row
_CLOSE = 0.8  # of a line's height: a wider gap parts two columns
_NEAR = 6  # in lines' heights: how far up and down the page a line's slant holds


@dataclass(frozen=True, eq=False)
class Cell:
    """A line, where it lies on the straightened page, and where it starts in its row's text."""

    line: Reading
    box: Box
    start: int = 0

    @property
    def stop(self) -> int:
        return self.start + len(self.line.text)


@dataclass(frozen=True, eq=False)
class Row:
    """The lines that lie side by side, such as a label and its amount."""

    number: int
    cells: tuple[Cell, ...]
    text: str

    def spans(self, pattern: re.Pattern[str] = WORD, without: Sequence["Span"] = ()) -> list["Span"]:
        """Where a pattern matches. No match reaches across a gap between columns."""
        text = self.text
        for span in without:
            text = text[: span.start] + "\n" * len(span.text) + text[span.stop :]
        return [Span(self, *m.span()) for part in self.stretches for m in pattern.finditer(text, *part)]

    @cached_property
    def stretches(self) -> list[tuple[int, int]]:
        """Where each run of lines that lie close together starts and stops."""
        found: list[tuple[int, int]] = []
        for n, cell in enumerate(self.cells):
            is_close = n and cell.box.x0 - self.cells[n - 1].box.x1 < _CLOSE * cell.box.height
            found.append((found.pop()[0] if is_close else cell.start, cell.stop))
        return found


@dataclass(frozen=True)
class Span:
    """A stretch of a row."""

    row: Row
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.row.text[self.start : self.stop]

    @property
    def cells(self) -> list[Cell]:
        return [cell for cell in self.row.cells if cell.start < self.stop and self.start < cell.stop]

    @property
    def parts(self) -> list[Reading]:
        """Its part of each line that it touches, where that lies in the picture."""
        return [part_of(cell.line, self.start - cell.start, self.stop - cell.start) for cell in self.cells]

    @property
    def box(self) -> Box:
        """On the straightened page."""
        first, last = self.cells[0], self.cells[-1]
        x0 = first.box.x0 + first.box.width * _edge(first.line, self.start - first.start)
        x1 = last.box.x0 + last.box.width * _edge(last.line, self.stop - last.start)
        return first.box._replace(x0=x0, x1=x1)

    @property
    def score(self) -> float:
        return min(part.score for part in self.parts)

    def overlaps(self, other: "Span") -> bool:
        return self.row is other.row and self.start < other.stop and other.start < self.stop

    def trimmed(self) -> "Span":
        """Without stray marks at either end, but with a bracket that it would leave open."""
        text, inner = self.row.text, re.search(r"[^\W_](?:.*[^\W_])?", self.text)
        if not inner:
            return self
        start, stop = self.start + inner.start(), self.start + inner.end()
        excess = inner[0].count("(") - inner[0].count(")")
        return Span(
            self.row,
            start - (excess < 0 and text[:start].endswith("(")),
            stop + (excess > 0 and text[stop:].startswith(")")),
        )


class Page:
    def __init__(self, lines: Sequence[Reading]) -> None:
        self.lines = [replace(line, text=_mended(line.text)) for line in lines if line.text]
        self.unread = [line for line in lines if not line.text]
        self.angle = _direction(self.lines)
        self.rows = [
            _row(n, cells) for n, cells in enumerate(_in_rows(_straightened(self.lines, self.angle)))
        ]

    @cached_property
    def text(self) -> str:
        return "\n".join(row.text for row in self.rows)

    @cached_property
    def stretches(self) -> list[Span]:
        """The rows, parted where a gap lies between columns."""
        return [Span(row, *ends) for row in self.rows for ends in row.stretches]

    @cached_property
    def width(self) -> float:
        """Of the text, without the margins."""
        return max(row.cells[-1].box.x1 - row.cells[0].box.x0 for row in self.rows)

    @property
    def share_unread(self) -> float:
        """Of all the writing, by length."""
        unread, read = (
            sum(max(x.box.width, x.box.height) for x in part) for part in (self.unread, self.lines)
        )
        return unread / (unread + read) if unread else 0.0

    @property
    def may_be_foreign(self) -> bool:
        """A letter that the reader lacks comes out clearly as its Latin twin, or unclearly as a likeness."""
        letters = [("".join(filter(str.isalpha, line.text)), line.score) for line in self.lines]
        suspect = sum(len(own) for own, score in letters if score < CLEAR or _TWINS.fullmatch(own))
        return suspect >= max(0.8 * sum(len(own) for own, _ in letters), 5)

    def spans(self, pattern: re.Pattern[str] = WORD) -> list[Span]:
        return [span for row in self.rows for span in row.spans(pattern)]

    def nearest(self, wanted: str, least: float) -> Span | None:
        """The run of words in a row that is most like `wanted`, ignoring case, spaces and marks."""
        matcher, best = difflib.SequenceMatcher(None, b=bare(wanted), autojunk=False), None
        for row in self.rows:
            words = row.spans()
            for n, first in enumerate(words):
                for span in (Span(row, first.start, last.stop) for last in words[n : n + _MOST_WORDS]):
                    matcher.set_seq1(bare(span.text))
                    if matcher.real_quick_ratio() > least and matcher.quick_ratio() > least < matcher.ratio():
                        best, least = span, matcher.ratio()
        return best

    def above(self, span: Span) -> Cell | None:
        """The line over it, as a column's heading is."""
        box = span.box
        for row in self.rows[max(span.row.number - 2, 0) : span.row.number][::-1]:
            over = [c for c in row.cells if min(c.box.x1, box.x1) > max(c.box.x0, box.x0)]
            if over and box.y0 - over[0].box.y1 < 1.5 * box.height:
                return min(over, key=lambda cell: abs(cell.box.center[0] - box.center[0]))
        return None

    def below(self, span: Span) -> Span | None:
        """The stretch that follows it in a block of text: close under it, and flush or centred with it."""
        box = span.box
        for row in self.rows[span.row.number + 1 : span.row.number + 3]:
            for other in (Span(row, *ends) for ends in row.stretches):
                shift = min(abs(other.box.x0 - box.x0), abs(other.box.center[0] - box.center[0]))
                if shift < 1.5 * box.height and other.box.y0 - box.y1 < box.height:
                    return other
        return None

    def column(self, span: Span, most: int) -> list[Span]:
        """It and the stretches that follow it, one below the other."""
        under = self.below(span) if most > 1 else None
        return [span, *(self.column(under, most - 1) if under else ())]

    def label(self, span: Span) -> str:
        """The words before it in its row, back to the value before those."""
        text = span.row.text[: span.start]
        # In "Name: Ann Lee   Due: 4 May", a column with a colon of its own starts a new label.
        start = max((a for a, b in span.row.stretches if re.search(r"[^\W\d_]\W*:", text[a:b])), default=0)
        before = re.sub(r"(?i)[\d.,]+ ?%|\b\d+ items?\b", "", text[start:])
        return next((part for part in re.split(r"\d", before)[::-1] if re.search(r"[^\W\d_]{2}", part)), "")

    def excerpt(self, question: str, most: int) -> str:
        """The rows as text. Past `most` characters, those nearest to a rare word of the question are kept."""
        texts = [row.text[:most] for row in self.rows]
        asked = set(WORD.findall(question.casefold()))
        shared = [asked.intersection(WORD.findall(text.casefold())) for text in texts]
        frequency = Counter(word for words in shared for word in words)
        fits = [sum(len(word) / frequency[word] for word in words) for words in shared]
        # The heading counts too, so that it stays when nothing else stands out.
        hits = [(0, max([*fits, 2.0]) / 2), *((n, fit) for n, fit in enumerate(fits) if fit)]
        ranked = sorted(range(len(texts)), key=lambda n: -max(fit / (1 + abs(n - m)) for m, fit in hits))
        lengths = itertools.accumulate(len(texts[n]) for n in ranked)
        kept = [n for n, length in zip(ranked, lengths, strict=True) if length <= most]
        return "\n".join(texts[n] for n in sorted(kept))


def bare(text: str) -> str:
    """Without case, spaces or marks."""
    return "".join(WORD.findall(text.casefold()))


def _mended(text: str) -> str:
    """Without a letter O or a colon that spoils a value, or lone surrogates, which cannot be stored."""

    def value(word: re.Match[str]) -> str:
        zeroed = word[0].replace("O", "0")
        if isinstance(pointed := printed(zeroed.replace(":", ".")), Printed) and pointed.unit:
            return pointed if not zeroed[0].isdigit() else zeroed  # "5:30h" is a time
        return zeroed if isinstance(printed(zeroed), Printed) else word[0]

    text = text.encode(errors="replace").decode().replace("\N{FULLWIDTH COLON}", ":")
    return str(re.sub(r"\S*(?:\d[.,/]?O|O[.,/]\d|\d:\d\d)\S*", value, text))


def corners_of(line: Reading) -> np.ndarray:
    x0, y0, x1, y1 = line.box
    return np.reshape(line.corners or (x0, y0, x1, y0, x1, y1, x0, y1), (4, 2)).astype(float)


def part_of(line: Reading, start: int, stop: int) -> Reading:
    """Some of a line's letters. It is as sure as the least sure of them."""
    start, stop = max(start, 0), min(stop, len(line.text))
    a, b, c, d = corners_of(line)
    first, last = _edge(line, start), _edge(line, stop)
    corners = np.array([a + first * (b - a), a + last * (b - a), d + last * (c - d), d + first * (c - d)])
    letters = zip(line.text[start:stop], line.certainties[start:stop], strict=False)
    score = min((sure for letter, sure in letters if letter.strip()), default=line.score)
    box = Box(*corners.min(0).tolist(), *corners.max(0).tolist())
    return Reading(line.text[start:stop], box, score, tuple(corners.ravel().tolist()))


def _edge(line: Reading, letter: int) -> float:
    """How far along the line a letter starts. If the reader does not say, letters are equally wide."""
    letter = min(max(letter, 0), len(line.text))
    return line.edges[letter] if line.edges else letter / len(line.text)


def _direction(lines: Sequence[Reading]) -> float:
    """The angle at which most of the text runs."""
    runs = np.array([complex(*(corners[1] - corners[0])) for corners in map(corners_of, lines)])
    if not len(runs):
        return 0.0
    alike = np.cos(np.angle(runs)[:, None] - np.angle(runs)) > 0.97
    most = runs[alike[(alike @ np.abs(runs)).argmax()]]
    return float(np.angle((most * np.abs(most)).sum()))


def _straightened(lines: Sequence[Reading], angle: float) -> list[Cell]:
    """The page is turned level. Paper bends, so each line is then moved by the slant of those around it."""
    if not lines:
        return []
    points = np.array([corners_of(line) @ (1, 1j) for line in lines]) * np.exp(-1j * angle)
    middles, runs = points.mean(1), points[:, 1] - points[:, 0]
    lengths, heights = np.abs(runs), np.maximum(np.abs(points[:, 3] - points[:, 0]), 1e-6)
    level = np.abs(np.angle(runs)) < math.radians(15)
    apart = (middles.imag[:, None] - middles.imag) / (_NEAR * np.median(heights))
    weights = np.exp(-(apart**2)) * level * lengths**2
    slants = weights @ np.angle(runs) / (weights.sum(1) + (2 * np.median(heights)) ** 2)
    ys = middles.imag - np.tan(slants) * (middles.real - np.median(middles.real))
    widths = np.ptp(points.real, axis=1)
    return [
        Cell(line, Box(x, y, x, y).padded(width / 2, height / 2))
        for line, x, y, width, height in zip(lines, middles.real, ys, widths, heights, strict=True)
    ]


def _in_rows(cells: list[Cell]) -> list[list[Cell]]:
    """The most nearly level lines are joined first, so that a stray one does not take another's place."""
    cells = sorted(cells, key=lambda cell: cell.box.center[1])
    rows = {cell: [cell] for cell in cells}
    middles = [cell.box.center[1] for cell in cells]
    pairs = [
        (a, b)
        for n, a in enumerate(cells)
        for b in cells[n + 1 : bisect.bisect(middles, a.box.y1 + a.box.height)]
        if _side_by_side(a.box, b.box)
    ]
    for a, b in sorted(pairs, key=lambda pair: pair[1].box.center[1] - pair[0].box.center[1]):
        if rows[a] is not rows[b] and all(_side_by_side(x.box, y.box) for x in rows[a] for y in rows[b]):
            joined = rows[a] + rows[b]
            rows |= dict.fromkeys(joined, joined)
    return list({id(row): row for row in rows.values()}.values())


def _side_by_side(a: Box, b: Box) -> bool:
    shared_width = min(a.x1, b.x1) - max(a.x0, b.x0)
    level = abs(a.center[1] - b.center[1]) < _LEVEL * (a.height + b.height)
    return level and shared_width < 0.5 * min(a.width, b.width)


def _row(number: int, cells: list[Cell]) -> Row:
    cells = sorted(cells, key=lambda cell: cell.box.x0)
    starts = itertools.accumulate((len(cell.line.text) + 1 for cell in cells), initial=0)
    placed = tuple(replace(cell, start=start) for cell, start in zip(cells, starts, strict=False))
    return Row(number, placed, " ".join(cell.line.text for cell in cells))
