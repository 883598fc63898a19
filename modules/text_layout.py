"""Lines of text as they lie on a page: in rows, and in runs of words."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from visprog import Box, Reading

# A number or date is one word, even where no space parts it from its label, as in "Total:RM9.50".
_WORD = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d_]+")
_MOST_WORDS = 16


class Run(NamedTuple):
    """Words that follow one another in a row."""

    text: str
    parts: tuple[Reading, ...]  # its part of each line that it touches
    likeness: float  # to what was looked for, from 0 to 1


def rows(lines: Sequence[Reading]) -> list[list[Reading]]:
    """The lines that lie side by side, such as a label and its amount, from the top and from the left."""
    found: list[list[Reading]] = []
    for line in sorted(lines, key=lambda line: line.box.center[1]):
        if found and all(_side_by_side(line.box, other.box) for other in found[-1]):
            found[-1].append(line)
        else:
            found.append([line])
    return [sorted(row, key=lambda line: line.box.x0) for row in found]


def joined(row: Sequence[Reading]) -> str:
    return " ".join(line.text for line in row)


def excerpt(layout: Sequence[Sequence[Reading]], question: str, most: int) -> str:
    """The rows as text. Past `most` characters, those nearest to a rare word of the question are kept."""
    texts = [joined(row)[:most] for row in layout]
    asked = set(_WORD.findall(question.casefold()))
    shared = [asked.intersection(_WORD.findall(text.casefold())) for text in texts]
    frequency = Counter(word for words in shared for word in words)
    fits = [sum(len(word) / frequency[word] for word in words) for words in shared]
    # The heading counts for a little, so that it stays when nothing else stands out.
    hits = [(0, 1.0), *((n, fit) for n, fit in enumerate(fits) if fit)]
    ranked = sorted(range(len(texts)), key=lambda n: -max(fit / (1 + abs(n - m)) for m, fit in hits))
    lengths = itertools.accumulate(len(texts[n]) for n in ranked)
    kept = [n for n, length in zip(ranked, lengths, strict=True) if length <= most]
    return "\n".join(texts[n] for n in sorted(kept))


def _side_by_side(a: Box, b: Box) -> bool:
    shared_width = min(a.x1, b.x1) - max(a.x0, b.x0)
    level = abs(a.center[1] - b.center[1]) < 0.3 * (a.height + b.height)
    return level and shared_width < 0.5 * min(a.width, b.width)


def nearest_run(wanted: str, layout: Sequence[Sequence[Reading]]) -> Run | None:
    """The run that is most like `wanted`, ignoring case, spaces and marks. Of equals, the first."""
    key, best = _plain(wanted), None
    matcher = difflib.SequenceMatcher(None, b=key, autojunk=False)
    for row in layout:
        text = joined(row)
        words = list(_WORD.finditer(text))
        for n, first in enumerate(words):
            for last in words[n : n + _MOST_WORDS]:
                matcher.set_seq1(_plain(text[first.start() : last.end()]))
                floor = best[0] if best else 0.0
                if matcher.real_quick_ratio() > floor and matcher.quick_ratio() > floor < matcher.ratio():
                    best = matcher.ratio(), row, first.start(), last.end()
    return best and _run(*best)


def _plain(text: str) -> str:
    return "".join(_WORD.findall(text.casefold()))


def _run(likeness: float, row: Sequence[Reading], start: int, stop: int) -> Run:
    text = joined(row)
    while start and _belongs(text[start - 1], text[start:stop], "(", ")"):
        start -= 1
    while stop < len(text) and _belongs(text[stop], text[start:stop], ")", "("):
        stop += 1
    parts, at = [], 0
    for line in row:
        first, last = max(start - at, 0), min(stop - at, len(line.text))
        if first < last:  # letters are taken to be equally wide
            x0, x1 = (line.box.x0 + line.box.width * n / len(line.text) for n in (first, last))
            parts.append(Reading(line.text[first:last], Box(x0, line.box.y0, x1, line.box.y1), line.score))
        at += len(line.text) + 1
    return Run(text[start:stop], tuple(parts), likeness)


def _belongs(mark: str, run: str, bracket: str, partner: str) -> bool:
    """Whether a mark next to a run is a part of it: its currency, or a bracket that it leaves open."""
    if mark == bracket:
        return run.count(partner) > run.count(bracket)
    return mark == "%" or unicodedata.category(mark) == "Sc"
