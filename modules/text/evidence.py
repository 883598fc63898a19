"""Choosing the answer among a page's words: what speaks for each candidate, and its fitted weight.

The judges are the VLM's answers, the label beside each candidate, and the page's own arithmetic. All the
candidates share one softmax, and one more stands for "it is not among the words".
"""

import difflib
import functools
import math
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visprog import Box, Printed, Reading, printed, printed_in

from .amounts import OF_ANY_BILL, amounts_among, arithmetic, as_totals
from .forms import Piece, passage, pieces
from .letterhead import addresses, companies
from .page import WORD, Page, Span, bare

WEIGHTS = Path(__file__).with_name("weights.toml")

_LEAST_LIKENESS = 0.7  # of the VLM's answer to written words, for it to be taken as meaning them
_NEARLY_ALL = 0.9  # the same, for words in several rows
_MOST_ROWS = 4
_GUESSING = 0.1  # answers that are no likelier than this together count for half
_IDLE = re.compile(
    r"an?|and|are|at|be|by|did|do|does|for|from|give|has|have|how|i|in|is|its?|me|much|my|of|on|or|please|s|"
    r"tell|that|the|there|this|to|was|we|were|what|when|where|which|who|with|you"
)
_PROSE = r"[^\s\d:]+(?: [^\s\d:]+)*(?![^\s:])"  # words with no digit or colon
_PHRASES = re.compile(rf"(?<![^\s:]){_PROSE}"), re.compile(rf"^\d{{1,3}}[ -]{_PROSE}$")  # as in "7-Day Store"
_SENTENCE = re.compile(r"\b(?:to|is|are|with|your?|we|please)\b", re.IGNORECASE)  # so no name or title
_YES_OR_NO = re.compile(r"\W*(?:is|are|was|were|do|does|did|has|have)\b", re.IGNORECASE)
_OTHER_KIND = re.compile(r"\b(?:when|where|who|why|how(?! much))\b", re.IGNORECASE)  # than its label's
_ISSUER = re.compile(r"company|business|firm|shop|store|restaurant|seller|vendor|merchant|issued")
_ABOUT_ISSUER = {"name", "called", "come", "printed", "receipt", "invoice", "bill", "document", "letter"}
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

    @property
    def is_plain(self) -> bool:
        """For a choice made without the VLM: whether the page answers the whole question, and no other."""
        if not (self.piece and self.evidence["kind"]):
            return False
        return self.piece.kind != "amount" or self.evidence["exact_label"] == 1 or self.adds_up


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
    formed, asked = pieces(page), _asked(question)
    phrases = [span.trimmed() for form in _PHRASES for span in page.spans(form) if bare(span.text)]
    quoted = [found.trimmed() for answer in answers if (found := page.nearest(answer, _LEAST_LIKENESS))]
    worded = [passage([span]) for span in phrases + [span for span in quoted if _is_prose(span, formed)]]
    laid_out = _laid_out(page, formed, question)
    candidates = list(dict.fromkeys([*formed, *worded, *_passages(page, answers), *laid_out]))
    labels = [_label(piece, page) for piece in candidates]
    amounts = amounts_among(candidates, labels)
    if "total" in asked:
        totals = as_totals(amounts, asked)
        labels = [totals.get(n, label) for n, label in enumerate(labels)]
    fits = _fits(page, candidates, labels, asked)
    said, unwritten = _said(candidates, answers, page)
    sums = arithmetic(amounts, fits)
    titles = [
        span
        for span in phrases
        if len(bare(span.text)) > 3 and not _is_label(span) and not _SENTENCE.search(span.text)
    ]
    headings = sorted({span.row.number for span in titles})[:3]
    given = {piece.span: own["sure"] for piece, own in zip(candidates, said, strict=True) if own["sure"]}
    usual_height = float(np.median([cell.box.height for row in page.rows for cell in row.cells]))
    units, evidence = Counter(getattr(piece.text, "unit", "") for piece in formed), []
    for n, piece in enumerate(candidates):
        own = said[n] | fits[n] | sums.get(n, {}) | laid_out.get(piece, {})
        own |= {
            "certainty": math.log(max(piece.span.score, 0.05)),
            "named": float(piece.kind in asked - {"number", "words"} or piece in laid_out),
        }
        # A total is known by its sum in any language, and a page's only dose or weight by its unit.
        unit = getattr(piece.text, "unit", "")
        if (own.get("unlabelled_sum") and "total" in asked) or (unit.islower() and units[unit] == 1):
            own["other_label"] = 0.0
        if not answers:  # with no VLM to say what kind of answer is wanted, the question must
            own["kind"] = float(_is_all_asked(question, piece, labels[n]))
        if piece.kind == "words":
            words = set(WORD.findall(piece.text.casefold()))
            elsewhere = max((p for span, p in given.items() if not span.overlaps(piece.span)), default=0.0)
            is_heading = piece.span in titles and piece.span.row.number in headings and not own["other_label"]
            own |= {
                "words": 1.0,
                "fragment": float(piece.span not in phrases and not piece.rest),
                "sentence": float(bool(_SENTENCE.search(piece.text))),
                "heading": (1 - elsewhere) / (1 + headings.index(piece.span.row.number))
                if is_heading
                else 0.0,
                "tall": float(np.clip(math.log(piece.span.box.height / usual_height), -0.5, 0.5)),
                "echo": max(len(words & asked) / max(len(words), 1), _is_label(piece.span)),
            }
        evidence.append(own)
    unlabelled = float(bool(asked) and not any(each["label"] for each in fits))
    return [*candidates, None], [
        *evidence,
        {"none": 1.0, "unwritten": unwritten, "unlabelled": unlabelled},
    ]


def as_the_total(page: Page, question: str, answer: str, best: Choice) -> list[Choice]:
    """The page's total, if the VLM's `answer` is an amount and the question names none in particular.

    Asked "What do I owe?", the VLM sees that an amount is wanted, but often gives a wrong one.
    """
    asked, is_amount = _asked(question), _family_of_answer(answer) in ("amount", _DIGITS)
    is_own = asked == {"total"} or best.evidence.get("exact_label") == 1
    if not is_amount or is_own or not all(map(OF_ANY_BILL.fullmatch, asked)):
        return []
    totals = choose(page, "total", {})
    return totals if totals[0].is_plain or totals[0].adds_up else []


def lacks_form(question: str, answer: str) -> bool:
    """Whether a date or the total is asked for, and the answer is not one such value."""
    asked, value = _asked(question), printed(answer)
    if _YES_OR_NO.match(question) or not ("date" in asked or asked == {"total"}):
        return False
    return not isinstance(value, Printed) or value.is_date != ("date" in asked)


def _laid_out(page: Page, formed: Sequence[Piece], question: str) -> dict[Piece, Evidence]:
    """The businesses, addresses or dates on the page, if the question is after no special one."""
    words = {word for word in WORD.findall(question.casefold()) if not _IDLE.fullmatch(word)}
    if (rest := words - _ABOUT_ISSUER) and all(map(_ISSUER.fullmatch, rest)):
        return companies(page)
    if "address" in words and not words & {"email", "mail", "web", "ip"}:
        return {piece: {"early": 1 / n} for n, piece in enumerate(addresses(page), 1)}
    dates = [piece for piece in formed if piece.kind == "date" and rest == {"date"}]
    return {piece: {"early": 1 / n} for n, piece in enumerate(dates, 1)}


def _passages(page: Page, answers: Mapping[str, float]) -> list[Piece]:
    """The VLM's answers that are written over several rows."""
    blocks = (page.column(stretch, _MOST_ROWS) for stretch in page.stretches if answers)
    runs = (passage([s.trimmed() for s in block[:n]]) for block in blocks for n in range(2, len(block) + 1))
    return [
        piece
        for piece in runs
        if all(re.search(r"[^\W\d_]{3}", span.text) for span in piece.spans)
        and any(_likeness(bare(answer), bare(piece.text)) > _NEARLY_ALL for answer in answers)
    ]


def _is_all_asked(question: str, piece: Piece, label: str) -> bool:
    """Whether a candidate's label and kind leave no word of the question over."""
    if piece.kind not in ("amount", "date", "company") or _YES_OR_NO.match(question):
        return False
    known, asked = [piece.kind, *WORD.findall(label)], _asked(re.sub(r" on the \w+\W*$", "", question))
    is_covered = bool(asked) and all(any(_is_same_word(own, word) for word in known) for own in asked)
    return (is_covered and not _OTHER_KIND.search(question)) or piece.kind == "company"


def _asked(question: str) -> set[str]:
    """The words that a label might have. Those for the page itself, as in "this receipt", are not."""
    question = re.sub(r"(?<=\w )(?:on|of|in|from|for|\w+ed) (?:this|each) \w+", "", _spelled(question))
    return {word for word in WORD.findall(question) if not _IDLE.fullmatch(word)}


def _spelled(text: str) -> str:
    """In lower case, and with "sub total" as the one word that it is."""
    return re.sub(r"\bsub\W+", "sub", text.casefold())


def share_said(evidence: Evidence) -> float:
    """The share of the VLM's answers that mean this candidate."""
    return sum(evidence[name] for name in ("said", "within", "around", "alike"))


@functools.cache
def _weights() -> dict[str, float]:
    return tomllib.loads(WEIGHTS.read_text(encoding="utf-8"))


def _label(piece: Piece, page: Page) -> str:
    """Words that follow a number are its unit or the next column, so they have no label of their own."""
    follows_number = re.search(r"\d\w*[^\w%]*$", piece.span.row.text[: piece.span.start])
    return "" if piece.kind == "words" and follows_number else _spelled(page.label(piece.span))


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
    if piece.kind in ("company", "address"):
        return "words"
    return _DIGITS if piece.kind in ("number", "code", "phone", "card") else piece.kind


def _family_of_answer(answer: str) -> str:
    found = pieces(Page([Reading(answer, Box(0, 0, 1, 1), 1.0)]))
    families = map(_family, sorted(found, key=lambda piece: -len(piece.text)))
    is_prose = sum(map(str.isalpha, answer)) > len(answer) / 2
    return next((family for family in families if family != _DIGITS or not is_prose), "words")


def _likeness(a: str, b: str) -> float:
    matcher = difflib.SequenceMatcher(None, a, b, autojunk=False)
    return matcher.ratio() if matcher.real_quick_ratio() >= _LEAST_LIKENESS <= matcher.quick_ratio() else 0.0


def _fits(page: Page, candidates: Sequence[Piece], own: Sequence[str], asked: set[str]) -> list[Evidence]:
    """How much of the question each one's `own` label has, against its like's best, and how little else."""

    @functools.cache
    def matched(word: str) -> set[str]:
        return {each for each in asked if _is_same_word(each, word)}

    def fit(label: str) -> tuple[float, float]:
        words = [
            word for word in WORD.findall(_spelled(label)) if not _IDLE.fullmatch(word) and len(word) > 1
        ]
        hits = set().union(*map(matched, words))
        return sum(rarity[word] for word in hits), sum(bool(matched(w)) for w in words) / max(len(words), 1)

    rows = Counter(
        w for row in page.rows for w in set().union(*map(matched, WORD.findall(_spelled(row.text))))
    )
    rarity = {word: 1 / (1 + 0.2 * math.log(rows[word] or 1)) for word in asked}
    amounts = Counter(piece.span.row for piece in candidates if _family(piece) == "amount")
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
