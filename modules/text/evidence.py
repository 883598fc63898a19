"""Choosing the answer among a page's words: what speaks for each candidate, and its fitted weight.

The judges are the VLM's answers, the label beside each candidate, and the page's own arithmetic. All the
candidates share one softmax, and one more stands for "it is not among the words".
"""

import difflib
import functools
import itertools
import math
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visprog import Box, Printed, Reading, printed_in

from .forms import Piece, pieces
from .page import WORD, Page, Span, bare

WEIGHTS = Path(__file__).with_name("weights.toml")

_LEAST_LIKENESS = 0.7  # of the VLM's answer to written words, for it to be taken as meaning them
_GUESSING = 0.1  # answers that are no likelier than this together count for half
_NEARBY = 6  # rows, within which amounts are expected to add up
_IDLE = re.compile(
    r"an?|and|are|at|be|by|did|do|does|for|from|give|has|have|how|i|in|is|its?|me|much|my|of|on|or|please|s|"
    r"tell|that|the|there|this|to|was|we|were|what|when|where|which|who|with|you"
)
_PROSE = r"[^\s\d:]+(?: [^\s\d:]+)*(?![^\s:])"  # words with no digit or colon
_PHRASES = re.compile(rf"(?<![^\s:]){_PROSE}"), re.compile(rf"^\d{{1,3}}[ -]{_PROSE}$")  # as in "7-Day Store"
_SENTENCE = re.compile(r"\b(?:to|is|are|with|your?|we|please)\b", re.IGNORECASE)  # so no name or title
_YES_OR_NO = re.compile(r"\W*(?:is|are|was|were|do|does|did|has|have)\b", re.IGNORECASE)
_DIGITS = "digits"
_KINSHIP = {(_DIGITS, "amount"): 0.5, ("amount", _DIGITS): 0.25}  # the VLM drops a unit, or adds one

Evidence = dict[str, float]


@dataclass(frozen=True)
class Choice:
    """One answer, however often it is written. `piece` is its best place, or None if it is not written."""

    piece: Piece | None
    probability: float
    evidence: Evidence

    @property
    def adds_up(self) -> bool:
        return any(self.evidence.get(name) for name in ("sum", "difference", "unlabelled_sum"))


def choose(page: Page, question: str, answers: Mapping[str, float]) -> list[Choice]:
    """Best first. `answers` are the VLM's."""
    candidates, evidence = gather(page, question, answers)
    weights = _weights()
    scores = np.array([sum(weights[name] * value for name, value in each.items()) for each in evidence])
    chances = np.exp(scores - np.logaddexp.reduce(scores))
    alike: dict[object, list[int]] = defaultdict(list)
    for n in np.argsort(-chances, kind="stable"):
        alike[(piece := candidates[n]) and identity(piece.text)].append(n)
    choices = [Choice(candidates[ns[0]], float(chances[ns].sum()), evidence[ns[0]]) for ns in alike.values()]
    return sorted(choices, key=lambda choice: -choice.probability)


def identity(text: str) -> object:
    """Equal for two ways of writing one answer."""
    return text.means if isinstance(text, Printed) else bare(text)


def gather(
    page: Page, question: str, answers: Mapping[str, float]
) -> tuple[list[Piece | None], list[Evidence]]:
    """The candidates, and the evidence for each. The last is None, for an answer that is not written."""
    formed = pieces(page)
    phrases = [_trimmed(span) for form in _PHRASES for span in page.spans(form) if bare(span.text)]
    quoted = [found[0] for answer in answers if (found := page.nearest(answer, _LEAST_LIKENESS))]
    worded = [span for span in map(_trimmed, quoted) if _is_prose(span, formed)]
    candidates = [*formed, *(Piece(span, "words", span.text) for span in dict.fromkeys(phrases + worded))]
    asked = _asked(question)
    labels = _labels(page, candidates, asked)
    said, unwritten = _said(candidates, answers, page)
    sums = _arithmetic(candidates, labels)
    titles = [
        span
        for span in phrases
        if len(bare(span.text)) > 3 and not _is_label(span) and not _SENTENCE.search(span.text)
    ]
    headings = sorted({span.row.number for span in titles})[:3]
    given = {piece.span: own["sure"] for piece, own in zip(candidates, said, strict=True) if own["sure"]}
    usual_height = float(np.median([cell.box.height for row in page.rows for cell in row.cells]))
    evidence = []
    for n, piece in enumerate(candidates):
        own = said[n] | labels[n] | sums.get(n, {})
        own |= {
            "certainty": math.log(max(piece.span.score, 0.05)),
            "named": float(piece.kind in asked - {"number", "words"}),
        }
        if not answers:  # with no VLM to say what kind of answer is wanted, the question must
            own["kind"] = float(is_all_asked(question, piece, page))
        if piece.kind == "words":
            words = set(WORD.findall(piece.text.casefold()))
            elsewhere = max((p for span, p in given.items() if not span.overlaps(piece.span)), default=0.0)
            is_heading = piece.span in titles and piece.span.row.number in headings and not own["other_label"]
            own |= {
                "words": 1.0,
                "fragment": float(piece.span not in phrases),
                "sentence": float(bool(_SENTENCE.search(piece.text))),
                "heading": (1 - elsewhere) / (1 + headings.index(piece.span.row.number))
                if is_heading
                else 0.0,
                "tall": float(np.clip(math.log(piece.span.box.height / usual_height), -0.5, 0.5)),
                "echo": max(len(words & asked) / max(len(words), 1), _is_label(piece.span)),
            }
        evidence.append(own)
    unlabelled = float(bool(asked) and not any(each["label"] for each in labels))
    return [*candidates, None], [
        *evidence,
        {"none": 1.0, "unwritten": unwritten, "unlabelled": unlabelled},
    ]


def is_all_asked(question: str, piece: Piece, page: Page) -> bool:
    """Whether a value's label and kind leave no word of the question over, so that no model need read it."""
    if piece.kind not in ("amount", "date") or _YES_OR_NO.match(question):
        return False
    known = [piece.kind, *WORD.findall(page.label(piece.span).casefold())]
    asked = _asked(re.sub(r" on the \w+\W*$", "", question))
    return bool(asked) and all(any(_is_same_word(own, word) for word in known) for own in asked)


def _asked(question: str) -> set[str]:
    """The words that a label might have. Those for the page itself, as in "this receipt", are not."""
    words = WORD.findall(
        re.sub(r"(?<=\w )(?:on|of|in|from|for|\w+ed) (?:this|each) \w+", "", question.casefold())
    )
    return {word for word in words if not _IDLE.fullmatch(word)}


def share_said(evidence: Evidence) -> float:
    """The share of the VLM's answers that mean this candidate."""
    return sum(evidence[name] for name in ("said", "within", "around", "alike"))


@functools.cache
def _weights() -> dict[str, float]:
    return tomllib.loads(WEIGHTS.read_text(encoding="utf-8"))


def _trimmed(span: Span) -> Span:
    """Without stray marks at either end, but with a bracket that it leaves open."""
    text, start, stop = span.row.text, span.start, span.stop
    while start < stop - 1 and not text[start].isalnum():
        start += 1
    while start < stop - 1 and not text[stop - 1].isalnum():
        stop -= 1
    excess = text[start:stop].count("(") - text[start:stop].count(")")
    return Span(
        span.row,
        start - (excess < 0 and text[:start].endswith("(")),
        stop + (excess > 0 and text[stop:].startswith(")")),
    )


def _is_label(span: Span) -> bool:
    return bool(re.match(r"[ .#)]*:", span.row.text[span.stop :]))


def _is_prose(span: Span, formed: Sequence[Piece]) -> bool:
    """A run that holds an amount or a date is never an answer: the value alone is."""
    valued = (piece for piece in formed if piece.kind in ("amount", "date"))
    return (
        any(map(str.isalpha, span.text))
        and not any(piece.span.overlaps(span) for piece in valued)
        and all(piece.span != span for piece in formed)
    )


def _said(
    candidates: Sequence[Piece], answers: Mapping[str, float], page: Page
) -> tuple[list[Evidence], float]:
    """How far the VLM gave each: as it is, within its answer, or in part. Also how far it gave none."""
    found = [dict.fromkeys(("said", "within", "around", "alike", "kind"), 0.0) for _ in candidates]
    sureness, unwritten = sum(answers.values()), 0.0
    for answer, probability in answers.items():
        share, key = probability / (sureness + _GUESSING), bare(answer)
        values = {_size(value) for _, value in printed_in(answer, page.text)}
        family, before = _family_of_answer(answer), sum(map(share_said, found))
        for piece, own in zip(candidates, found, strict=True):
            text, is_value = bare(piece.text), isinstance(piece.text, Printed) and piece.kind != "number"
            own["kind"] += (
                probability
                / (sureness or 1)
                * _KINSHIP.get((family, _family(piece)), family == _family(piece))
            )
            likeness = _likeness(key, text)
            if key == text or (is_value and values == {_size(piece.text)}):
                own["said"] += share
            elif _size(piece.text) in values if is_value else _quotes(answer, piece.text):
                own["within"] += share * (1 if is_value else len(text) / len(key))
            elif piece.kind not in ("amount", "number") and len(key) > 2 and key in text:
                own["around"] += share
            elif likeness >= _LEAST_LIKENESS:
                own["alike"] += share * likeness
        unwritten += probability * (sum(map(share_said, found)) == before)
    return [own | {"sure": own["said"] * sureness} for own in found], unwritten


def _size(text: str) -> object:
    """A value without its sign, which the VLM often drops."""
    means = getattr(text, "means", None)
    return abs(means) if isinstance(means, int | float) else means


def _quotes(answer: str, text: str) -> bool:
    return (
        bool(bare(text))
        and f" {' '.join(WORD.findall(text.casefold()))} " in f" {' '.join(WORD.findall(answer.casefold()))} "
    )


def _family(piece: Piece) -> str:
    """What kind of answer it would be."""
    if getattr(piece.text, "unit", "") == "%":
        return "percentage"
    return _DIGITS if piece.kind in ("number", "code", "phone", "card") else piece.kind


def _family_of_answer(answer: str) -> str:
    found = pieces(Page([Reading(answer, Box(0, 0, 1, 1), 1.0)]))
    families = map(_family, sorted(found, key=lambda piece: -len(piece.text)))
    is_prose = sum(map(str.isalpha, answer)) > len(answer) / 2
    return next((family for family in families if family != _DIGITS or not is_prose), "words")


def _likeness(a: str, b: str) -> float:
    matcher = difflib.SequenceMatcher(None, a, b, autojunk=False)
    return matcher.ratio() if matcher.real_quick_ratio() >= _LEAST_LIKENESS <= matcher.quick_ratio() else 0.0


def _labels(page: Page, candidates: Sequence[Piece], asked: set[str]) -> list[Evidence]:
    """How much of the question each one's label has, against its like's best, and how little else."""

    @functools.cache
    def matched(word: str) -> set[str]:
        return {own for own in asked if _is_same_word(own, word)}

    def fit(label: str) -> tuple[float, float]:
        words = [
            word for word in WORD.findall(label.casefold()) if not _IDLE.fullmatch(word) and len(word) > 1
        ]
        joined = [a + b for a, b in itertools.pairwise(words) if a + b in asked]  # "Sub total"
        hits = set().union(*map(matched, words + joined))
        exact = (sum(bool(matched(word)) for word in words) + 2 * len(joined)) / max(len(words), 1)
        return sum(rarity[word] for word in hits), min(exact, 1.0)

    rows = Counter(
        own for row in page.rows for own in set().union(*map(matched, WORD.findall(row.text.casefold())))
    )
    rarity = {word: 1 / (1 + 0.2 * math.log(rows[word] or 1)) for word in asked}
    amounts = Counter(piece.span.row for piece in candidates if _family(piece) == "amount")
    adjacent = [not re.search(r"\d\w*[^\w%]*$", p.span.row.text[: p.span.start]) for p in candidates]
    own = [
        page.label(p.span) if near or p.kind != "words" else ""
        for p, near in zip(candidates, adjacent, strict=True)
    ]
    beside = list(map(fit, own))
    over = [fit(cell.line.text) if (cell := page.above(piece.span)) else (0.0, 0.0) for piece in candidates]
    bests: dict[str, float] = defaultdict(float)
    for n, piece in enumerate(candidates):
        bests[_family(piece)] = max(bests[_family(piece)], beside[n][0], 0.0 if own[n] else over[n][0])
    found = []
    for n, piece in enumerate(candidates):
        (weight, exact), (above, exact_above), best = beside[n], over[n], bests[_family(piece)] or 1.0
        found.append(
            {
                "label": weight / best,
                "exact_label": weight / best * exact,
                "best_label": float(weight == best),
                "next_to_label": weight / best * adjacent[n],
                "label_above": above / best * exact_above * (not own[n]),
                "other_label": float(bool(own[n]) and not weight),
                "crowded": float(piece.kind == "amount" and amounts[piece.span.row] > 1),
            }
        )
    return found


def _is_same_word(a: str, b: str) -> bool:
    """Allowing for an ending, an abbreviation or a misread letter."""
    short, long = sorted((a, b), key=len)
    if len(short) < 3 or not short.isalpha():
        return a == b
    misread = len(a) == len(b) > 4 and sum(x != y for x, y in zip(a, b, strict=True)) == 1
    return misread or (long.startswith(short) and (short == b or len(long) - len(short) < 3))


def _arithmetic(candidates: Sequence[Piece], labels: Sequence[Evidence]) -> dict[int, Evidence]:
    """Whether each amount is what those above it come to, or what those below it leave."""
    amounts = sorted(
        (piece.span.row.number, piece.span.start, n, round(100 * float(piece.text.means)))
        for n, piece in enumerate(candidates)
        if _family(piece) == "amount" and isinstance(piece.text, Printed)
    )
    column = {row: cents for row, _, _, cents in amounts}  # the last amount of each row
    running = dict(zip(column, itertools.accumulate(column.values(), initial=0), strict=False))
    best = max((labels[n]["label"] for _, _, n, _ in amounts), default=0.0)
    rivals = [(row, cents) for row, _, n, cents in amounts if best and labels[n]["label"] >= 0.9 * best]
    counts, largest = Counter(cents for *_, cents in amounts), max((abs(c) for _, c in rivals), default=0)
    plainest = {
        cents for *_, n, cents in amounts if labels[n]["exact_label"] == 1 and not labels[n]["crowded"]
    }
    most = max(map(abs, counts), default=0)
    found = {}
    for row, _, n, cents in amounts:
        above = [column[r] for r in range(row - _NEARBY, row) if column.get(r)]
        below = [column[r] for r in range(row + 1, row + _NEARBY) if r in column]
        pairs = list(itertools.combinations(above, 2))
        sums = (
            {a + b for a, b in pairs}
            | {a - b for a, b in pairs}
            | set(map(sum, itertools.combinations(above, 3)))
        )
        sums |= {running[row] - running[r] for r in list(column)[: max(list(column).index(row) - 1, 0)]}
        signs = {
            "sum": cents in sums,
            "difference": any(a - abs(b) == cents for a, b in itertools.combinations(below, 2) if b),
            "repeated": math.log(counts[cents]),
            "part": any(cents + b == c for b, c in itertools.combinations(below, 2) if b),
        }
        footing = (labels[n]["label"] / best if best else 0.0) * bool(cents)
        found[n] = {name: value * footing for name, value in signs.items()} | {
            "unlabelled_sum": (not best and (signs["sum"] or signs["difference"]))
            * (abs(cents) / (most or 1)) ** 0.5,
            "largest": footing * min(abs(cents) / largest, 1) if largest else 0.0,
            "outdone": footing * (bool(plainest) and all(abs(c - cents) > 10 for c in plainest)),
            "amended": footing * any(r > row and 0 < abs(c - cents) <= 10 for r, c in rivals),
        }
    return found
